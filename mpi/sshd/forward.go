package sshd

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"

	"sitebox/internal/api"
	"sitebox/internal/duplex"
)

// loopback is the only address at which the server listens, whatever the client asks.
const loopback = "127.0.0.1"

type address struct {
	Host string
	Port uint32
}

func (a address) String() string { return net.JoinHostPort(a.Host, fmt.Sprint(a.Port)) }

// route is where a forwarded connection goes, and where it came from.
type route struct {
	Host     string
	Port     uint32
	FromHost string
	FromPort uint32
}

// dialFor connects a channel to the port or socket that it names: ssh -L and -D.
func dialFor(ctx context.Context, asked ssh.NewChannel) {
	var conn net.Conn
	dial := func(network, address string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	}
	err := errUnsupported
	switch asked.ChannelType() {
	case "direct-tcpip":
		err = decoded(asked.ExtraData(), func(r route) error { return dial("tcp", address{r.Host, r.Port}.String()) })
	case "direct-streamlocal@openssh.com":
		type socket struct {
			Path string
			Rest []byte `ssh:"rest"`
		}
		err = decoded(asked.ExtraData(), func(s socket) error { return dial("unix", s.Path) })
	}
	if err != nil {
		_ = asked.Reject(ssh.ConnectionFailed, err.Error()) // the client may have gone
		return
	}
	channel, requests, err := asked.Accept()
	join(conn, channel, requests, err)
}

// join runs a forwarded connection, given the outcome of opening its channel.
func join(conn net.Conn, channel ssh.Channel, requests <-chan *ssh.Request, err error) {
	if err != nil {
		conn.Close()
		return
	}
	go ssh.DiscardRequests(requests)
	duplex.Join(conn, channel)
}

// expose opens a channel to the client for each connection to a listener, until ctx ends. Then it removes the paths.
func (s *server) expose(ctx context.Context, listener net.Listener, kind string, payload []byte, paths ...string) {
	context.AfterFunc(ctx, func() { listener.Close() })
	s.working.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) {
				channel, requests, err := s.conn.OpenChannel(kind, payload)
				join(conn, channel, requests, err)
			}(conn)
		}
		for _, path := range paths {
			_ = os.RemoveAll(path) // at worst it goes with the job's TMPDIR
		}
	})
}

// answerRequests answers those that concern the whole connection.
func (s *server) answerRequests(ctx context.Context, requests <-chan *ssh.Request) {
	for request := range requests {
		var reply []byte
		err := errUnsupported
		switch request.Type {
		case "tcpip-forward":
			err = decoded(request.Payload, func(a address) (err error) {
				reply, err = s.forwardPort(ctx, a)
				return err
			})
		case "cancel-tcpip-forward":
			err = decoded(request.Payload, s.cancelPort)
		case api.ForwardDisplay:
			err = decoded(request.Payload, func(r api.DisplayRequest) error {
				variables, err := s.forwardDisplay(ctx, r)
				reply = []byte(strings.Join(variables, "\x00"))
				return err
			})
		}
		_ = request.Reply(err == nil, reply) // if the client has gone, so have its requests
	}
}

// forwardPort is ssh -R. If the client leaves the port to us, the reply names it.
func (s *server) forwardPort(ctx context.Context, asked address) (reply []byte, err error) {
	listener, err := net.Listen("tcp", address{loopback, asked.Port}.String())
	if err != nil {
		return nil, err
	}
	if asked.Port == 0 {
		asked.Port = uint32(listener.Addr().(*net.TCPAddr).Port)
		reply = binary.BigEndian.AppendUint32(nil, asked.Port)
	}
	s.forwards[asked.String()] = listener
	s.expose(ctx, listener, "forwarded-tcpip", ssh.Marshal(route{asked.Host, asked.Port, loopback, asked.Port}))
	return reply, nil
}

func (s *server) cancelPort(a address) error {
	listener := s.forwards[a.String()]
	if listener == nil {
		return errUnsupported
	}
	delete(s.forwards, a.String())
	return listener.Close()
}

// forwardAgent is ssh -A. It returns the variable that leads to the agent.
func (s *server) forwardAgent(ctx context.Context) ([]string, error) {
	dir, err := os.MkdirTemp(s.TmpDir, ".agent")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	s.expose(ctx, listener, "auth-agent@openssh.com", nil, dir)
	return []string{"SSH_AUTH_SOCK=" + listener.Addr().String()}, nil
}

// The numbers of forwarded displays leave the first ones to real screens. Each has a port of its own.
const (
	firstDisplay = 10
	lastDisplay  = 1000
	displayPorts = 6000
)

// forwardDisplay is ssh -X. It returns the variables that lead to the display. The client checks the cookie.
func (s *server) forwardDisplay(ctx context.Context, r api.DisplayRequest) ([]string, error) {
	cookie, err := hex.DecodeString(r.Cookie)
	if err != nil {
		return nil, err
	}
	listener, number, err := freeDisplay()
	if err != nil {
		return nil, err
	}
	authority, err := os.CreateTemp(s.TmpDir, ".Xauthority")
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.expose(ctx, listener, "x11", ssh.Marshal(address{Host: loopback}), authority.Name())
	_, err = authority.Write(authorityEntry(number, r.Protocol, cookie))
	return []string{fmt.Sprintf("DISPLAY=%s:%d.%d", loopback, number, r.Screen), "XAUTHORITY=" + authority.Name()}, errors.Join(err, authority.Close())
}

func freeDisplay() (listener net.Listener, number int, err error) {
	for number = firstDisplay; ; number++ {
		listener, err = net.Listen("tcp", fmt.Sprint(loopback, ":", displayPorts+number))
		if number == lastDisplay || !errors.Is(err, syscall.EADDRINUSE) {
			return listener, number, err
		}
	}
}

// authorityEntry is an entry of an Xauthority file that holds for any host name.
func authorityEntry(display int, protocol string, cookie []byte) []byte {
	entry := []byte{0xff, 0xff}
	for _, field := range []string{"", strconv.Itoa(display), protocol, string(cookie)} {
		entry = append(binary.BigEndian.AppendUint16(entry, uint16(len(field))), field...)
	}
	return entry
}
