package sched

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const maxSurveys = 10_000

// surveys is what the nodes have lately said of users' looks. It only saves asking: each job carries its own Sight.
type surveys struct {
	mu    sync.Mutex
	known map[surveyKey]survey
}

type surveyKey struct {
	user, userNode string
	look           api.Look
}

// survey is never changed once it is among the known.
type survey struct {
	views map[string]api.View
	asked map[string]time.Time
	print api.DirPrint
}

// question says whom to ask for a survey.
type question struct {
	peers *Peers
	user  api.User
	look  api.Look
	nodes []string
	// print is the directory's as a job recorded it. It serves until home answers, which it may never do to this scheduler.
	print api.DirPrint
	// stale reports whether a view of some age should be asked for again.
	stale func(view api.View, age time.Duration) bool
	limit time.Duration
}

// take asks the nodes whose view is unknown or stale, and reports whether it relied on any other.
func (s *surveys) take(ctx context.Context, q question) (found survey, remembered bool) {
	key := surveyKey{q.user.Name, q.user.Node, q.look}
	s.mu.Lock()
	found = s.known[key]
	s.mu.Unlock()
	due := slices.DeleteFunc(slices.Clone(q.nodes), func(node string) bool {
		at, asked := found.asked[node]
		fresh := asked && !q.stale(found.views[node], time.Since(at))
		remembered = remembered || fresh
		return fresh || !q.isAlive(node)
	})
	if len(due) == 0 {
		return found, remembered
	}
	found = q.ask(ctx, due, found)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) == maxSurveys {
		s.known = map[surveyKey]survey{}
	}
	s.known[key] = found
	return found, remembered
}

func (q *question) isAlive(node string) bool {
	m, _ := q.peers.Mesh.Member(node)
	return m.Alive
}

// ask returns a survey with the answers of some nodes added. Home goes first, since its print may spare the others asking it.
func (q *question) ask(ctx context.Context, nodes []string, old survey) survey {
	found := survey{views: map[string]api.View{}, asked: map[string]time.Time{}, print: cmp.Or(old.print, q.print)}
	maps.Copy(found.views, old.views)
	maps.Copy(found.asked, old.asked)
	rounds := [][]string{nodes}
	if at := slices.Index(nodes, q.look.Home); at >= 0 && q.look.Same != "" {
		rounds = [][]string{{q.look.Home}, slices.Delete(nodes, at, at+1)}
	}
	ctx, cancel := context.WithTimeout(ctx, q.limit)
	defer cancel()
	for _, round := range rounds {
		answers, _ := wire.Canvass(ctx, round, func(ctx context.Context, node string) (api.Inspected, error) {
			return api.Inspect.Call(ctx, wire.As{Client: q.peers.Client(node), User: q.user}, api.Inspection{Look: q.look, Print: found.print})
		})
		for _, node := range round {
			found.views[node], found.asked[node] = answers[node].View, time.Now()
		}
		if home, answered := answers[q.look.Home]; answered {
			found.print = home.Print
		}
	}
	return found
}
