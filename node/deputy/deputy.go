// Package deputy does the agent's work on a user's files, in a process that runs as that user.
//
// So no link or permission can lead the agent further than the user could go,
// a file server sees the user's own credentials, and a dead mount hangs nothing
// but the deputy. One is started when it is first needed, serves any number of
// calls at once, and goes when it has been idle a while, or with the agent.
package deputy

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/account"
	"sitebox/node/supervisor"
)

// linger is how long an idle deputy stays.
const linger = 20 * time.Second

// Pool is the deputies of one node.
type Pool struct {
	dir  sitedir.Dir
	node string

	mu       sync.Mutex
	deputies map[string]*deputy // by the account's numbers
	started  int
}

type deputy struct {
	client  wire.Client
	process *supervisor.Process
	socket  string
	// lifeline is its standard input, whose end is the end of it.
	lifeline *os.File

	// Guarded by the pool's lock.
	users int
	idle  *time.Timer
}

// Open returns the pool of the node in dir.
func Open(dir sitedir.Dir, node string) (*Pool, error) {
	p := &Pool{dir: dir, node: node, deputies: map[string]*deputy{}}
	if err := os.RemoveAll(p.sockets()); err != nil {
		return nil, err
	}
	return p, os.MkdirAll(p.sockets(), 0o700)
}

func (p *Pool) sockets() string { return p.dir.Private("deputies") }

// Close dismisses every deputy.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key := range p.deputies {
		p.dismiss(key)
	}
}

// Line leads to the deputy of one account. It is a wire.Caller and a wire.Streamer.
type Line struct {
	pool    *Pool
	account account.Account
}

// For returns the line of a user, or says why they have no account here.
func (p *Pool) For(user api.User) (Line, error) {
	found, err := account.Find(user, p.node)
	return p.As(found), err
}

// As returns the line of an account.
func (p *Pool) As(a account.Account) Line { return Line{p, a} }

// Call makes a call.
func (l Line) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	d, release, err := l.pool.engage(l.account)
	if err != nil {
		return nil, err
	}
	defer release()
	return d.client.Call(ctx, req)
}

// Stream opens a stream. The deputy stays until it is closed.
func (l Line) Stream(ctx context.Context, req wire.Request) (*wire.Conn, error) {
	d, release, err := l.pool.engage(l.account)
	if err != nil {
		return nil, err
	}
	conn, err := d.client.Stream(ctx, req)
	if err != nil {
		release()
		return nil, err
	}
	conn.Conn = held{conn.Conn, sync.OnceFunc(release)}
	return conn, nil
}

type held struct {
	net.Conn
	release func()
}

func (h held) Close() error {
	h.release()
	return h.Conn.Close()
}

// engage returns an account's deputy, which stays until release is called.
func (p *Pool) engage(a account.Account) (d *deputy, release func(), err error) {
	key := fmt.Sprint(a.UID, a.GID, a.Groups)
	p.mu.Lock()
	defer p.mu.Unlock()
	if d = p.deputies[key]; d != nil && d.gone() { // its user may kill it
		p.dismiss(key)
	}
	if d = p.deputies[key]; d == nil {
		if d, err = p.start(a); err != nil {
			return nil, nil, fmt.Errorf("start a process as %s: %w", a.Name, err)
		}
		p.deputies[key] = d
		d.idle = time.AfterFunc(linger, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.deputies[key] == d && d.users == 0 {
				p.dismiss(key)
			}
		})
	}
	d.users++
	return d, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		d.users--
		d.idle.Reset(linger)
	}, nil
}

func (d *deputy) gone() bool {
	select {
	case <-d.process.Done():
		return true
	default:
		return false
	}
}

// dismiss ends a deputy. The caller holds mu.
func (p *Pool) dismiss(key string) {
	d := p.deputies[key]
	delete(p.deputies, key)
	d.client.Close()
	d.lifeline.Close()
	d.process.SignalMain(syscall.SIGCONT) // its user may have stopped it
	_ = os.Remove(d.socket)               // at worst it goes when the agent next starts
}

// start gives a new deputy a socket that only the agent can reach. The caller holds mu.
func (p *Pool) start(a account.Account) (*deputy, error) {
	p.started++
	d := &deputy{socket: filepath.Join(p.sockets(), fmt.Sprint(p.started))}
	d.client.Dial = func(ctx context.Context) (net.Conn, error) { return sitedir.Dial(ctx, d.socket) }
	listener, err := sitedir.Listen(d.socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	d.lifeline = lifeline
	d.process, err = supervisor.Start(supervisor.Plan{
		Account: &a, Files: []*os.File{0: stdin, listenerFD: socket},
		Program: supervisor.Self, Argv: []string{"sitebox", Verb, string(p.dir)},
	}, "")
	if err != nil {
		lifeline.Close()
		return nil, err
	}
	return d, nil
}
