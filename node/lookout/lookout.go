// Package lookout finds out whether a user has an account on this node, and sees here the directories that they see at home.
//
// All looking is done by the user's deputies, here and at home. Package sight has the rules.
package lookout

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
	"sitebox/node/deputy"
	"sitebox/scratch/sight"
)

const (
	// homeLimit is how long a home node may take to answer before it counts as off.
	homeLimit = 10 * time.Second
	// maxProven bounds what is remembered.
	maxProven = 4096
)

// ErrUnsure means that only the home node could tell, and it did not answer.
var ErrUnsure = errors.New("the directory's own machine does not answer")

// Peers reaches the agent of any node, this one too.
type Peers interface {
	Client(node string) *wire.Client
	// Alive reports whether gossip has heard from the node lately.
	Alive(node string) bool
}

// Lookout is one node's.
type Lookout struct {
	Node     string
	Deputies *deputy.Pool
	Peers    Peers

	mu sync.Mutex
	// proven holds the pairs of prints that a mark has shown to be of one directory.
	proven map[[2]api.DirPrint]bool
}

// Handle makes the cluster's mux answer the scheduler and the other lookouts.
func (l *Lookout) Handle(cluster *wire.Mux) {
	api.Inspect.Handle(cluster, l.inspect)
	deputy.Relay(l.Deputies, cluster, sight.Glance)
	deputy.RelayStream(l.Deputies, cluster, sight.Mark)
}

func (l *Lookout) inspect(ctx context.Context, req wire.Request, in api.Inspection) (out api.Inspected, err error) {
	line, err := l.Deputies.For(req.User)
	if err != nil {
		return api.Inspected{View: api.NoAccount}, nil
	}
	if out.View = api.InSight; in.Same != "" {
		if out, err = l.Check(ctx, req.User, line, in); err != nil {
			return out, err
		}
	}
	if out.View == api.InSight && in.Exists != "" {
		seen, err := sight.Glance.Call(ctx, line, sight.Target{Path: in.Exists})
		if err != nil {
			return out, err
		} else if seen.Path == "" {
			out.View = api.NoDir
		}
	}
	return out, nil
}

// Check finds whether in.Same is here what it is at home. With ErrUnsure, the view is Unseen.
func (l *Lookout) Check(ctx context.Context, user api.User, line deputy.Line, in api.Inspection) (api.Inspected, error) {
	here, err := sight.Glance.Call(ctx, line, sight.Target{Path: in.Same})
	if err != nil || here.Path == "" {
		return api.Inspected{View: api.NoDir}, err
	}
	same, sure := sight.Compare(here.Print, in.Print)
	if in.Home == l.Node || same && sure || l.isProven(here.Print, in.Print) {
		return api.Inspected{View: api.InSight, Print: here.Print}, nil
	}
	live, err := l.askHome(ctx, user, line, in.Home, sight.Target{Path: in.Same})
	switch {
	case ctx.Err() != nil:
		return api.Inspected{}, ctx.Err()
	case err == nil:
		same = live
	case in.Print == api.DirPrint{} || !same && !sure && here.Print.Remote:
		return api.Inspected{Print: here.Print}, ErrUnsure
	}
	if !same {
		return api.Inspected{View: api.OtherDir, Print: here.Print}, nil
	}
	return api.Inspected{View: api.InSight, Print: here.Print}, nil
}

// Shares reports whether a file that is made here in dir is sure to appear at home, even if dir has yet to be made.
func (l *Lookout) Shares(ctx context.Context, user api.User, line deputy.Line, home, dir string) (bool, error) {
	if home == l.Node {
		return true, nil
	}
	return l.askHome(ctx, user, line, home, sight.Target{Path: dir, Nearest: true})
}

// askHome compares what the two nodes see now.
func (l *Lookout) askHome(ctx context.Context, user api.User, line deputy.Line, home string, target sight.Target) (same bool, err error) {
	if !l.Peers.Alive(home) {
		return false, ErrUnsure
	}
	ctx, cancel := context.WithTimeout(ctx, homeLimit)
	defer cancel()
	far := wire.As{Client: l.Peers.Client(home), User: user}
	there, err := sight.Glance.Call(ctx, far, target)
	if err != nil {
		return false, err
	}
	here, err := sight.Glance.Call(ctx, line, target)
	if same, sure := sight.Compare(here.Print, there.Print); err != nil || here.Path != there.Path {
		return false, err
	} else if sure {
		return same, nil
	}
	if l.isProven(here.Print, there.Print) {
		return true, nil
	}
	if same, err = findMark(ctx, line, far, here, there); same {
		l.prove(here.Print, there.Print)
	}
	return same, err
}

// findMark settles what prints cannot.
func findMark(ctx context.Context, line deputy.Line, far wire.As, here, there sight.Seen) (bool, error) {
	conn, err := sight.Mark.Open(ctx, far, there.Path)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var name string
	if err := conn.Receive(&name); err != nil {
		return false, fmt.Errorf("mark %s: %w", there.Path, err)
	}
	if name == "" {
		return here.Print.Inode == there.Print.Inode && here.Changed == there.Changed, nil
	}
	return sight.Find.Call(ctx, line, jobenv.Resolve(here.Path, name))
}

func (l *Lookout) isProven(here, there api.DirPrint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.proven[[2]api.DirPrint{here, there}]
}

func (l *Lookout) prove(here, there api.DirPrint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.proven == nil || len(l.proven) == maxProven {
		l.proven = map[[2]api.DirPrint]bool{}
	}
	l.proven[[2]api.DirPrint{here, there}] = true
}

// Around asks some nodes how a user sees a directory of this one's. Those that cannot say before ctx ends are left out.
func (l *Lookout) Around(ctx context.Context, user api.User, dir string, nodes []string) map[string]api.View {
	views := map[string]api.View{}
	answers, _ := wire.Canvass(ctx, nodes, func(ctx context.Context, node string) (api.Inspected, error) {
		return api.Inspect.Call(ctx, wire.As{Client: l.Peers.Client(node), User: user}, api.Inspection{Look: api.Look{Home: l.Node, Same: dir}})
	})
	for node, answer := range answers {
		views[node] = answer.View
	}
	return views
}
