package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/account"
)

// socket is where the agent answers commands. Anyone may connect; the kernel says who they are.
type socket struct {
	*agent
	listener *net.UnixListener
	mux      *wire.Mux
	callers  callers
}

func (a *agent) openSocket() (*socket, error) {
	path := a.home.Socket()
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	listener, err := sitedir.Listen(path)
	if err != nil {
		return nil, err
	}
	s := &socket{agent: a, listener: listener, mux: &wire.Mux{}}
	s.mux.Otherwise = s.forward
	api.Status.Handle(s.mux, a.status)
	return s, os.Chmod(path, 0o666)
}

func (s *socket) serve(ctx context.Context) {
	wire.Host(ctx, s.listener, func(c net.Conn) wire.Guest {
		peer, err := peerOf(c.(*net.UnixConn))
		if err != nil {
			c.Close()
			return wire.Guest{}
		}
		share, allowed := s.callers.arrive(peer.Uid)
		if !allowed {
			c.Close()
		}
		caller := sync.OnceValue(func() api.User { return s.identify(peer) })
		handler := func(call context.Context, req wire.Request) (wire.Response, error) {
			done, err := share.awaitTurn(call, req.Method)
			if err != nil {
				return wire.Response{}, err
			}
			defer done()
			req.User, req.PID = caller(), int(peer.Pid)
			response, err := s.mux.Answer(call, req)
			if ctx.Err() != nil {
				c.Close() // no answer, so that the command asks the next agent
			}
			return response, err
		}
		return wire.Guest{Handler: handler, Ration: &share.ration, Gone: func() { s.callers.leave(peer.Uid) }}
	})
}

func peerOf(c *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(controlErr, err)
}

// identify names a caller. One without an account is known by number, and only here.
func (s *socket) identify(peer *unix.Ucred) api.User {
	uid, gid := strconv.Itoa(int(peer.Uid)), strconv.Itoa(int(peer.Gid))
	caller := api.User{
		Name: uid, UID: peer.Uid, Group: groupName(gid), GID: peer.Gid, Node: s.name, Local: true,
		Admin: peer.Uid == 0 || int(peer.Uid) == os.Geteuid(),
	}
	if u, err := user.LookupId(uid); err == nil {
		// A cluster that is one user's runs as that name everywhere, whatever kind of account it is.
		caller.Name, caller.Local = u.Username, account.System(peer.Uid) && int(peer.Uid) != os.Geteuid()
		ids, _ := u.GroupIds() // without them, the user is in no group but their own
		for _, id := range ids {
			caller.Groups = append(caller.Groups, groupName(id))
		}
	}
	return caller
}

func groupName(gid string) string {
	if g, err := user.LookupGroupId(gid); err == nil {
		return g.Name
	}
	return gid
}

// forward passes a request to the scheduler, which trusts the agent's word for who made it.
// So only the methods that authorise their callers are let through.
func (s *socket) forward(ctx context.Context, req wire.Request) (wire.Response, error) {
	if !slices.Contains(api.ForUsers(), req.Method) {
		return wire.Response{}, wire.UnknownMethod(req.Method)
	}
	if owner := os.Geteuid(); req.Method == string(api.Submit) && owner != 0 && int(req.User.UID) != owner {
		return wire.Response{}, api.Denied("this cluster was set up without root, and runs only the jobs of %s", ownerName())
	}
	if req.Key == "" {
		req.Key = rand.Text()
	}
	body, err := s.router.Call(ctx, req)
	return wire.Response{Body: body}, err
}

// ownerName names the user that this process runs as.
func ownerName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return fmt.Sprint(os.Geteuid())
}
