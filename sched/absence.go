package sched

import (
	"time"

	"sitebox/sched/state"
)

// watchNodes ends the sessions of nodes that gossip misses, and gives up on those that stay away.
func (l *leader) watchNodes() {
	for {
		changed := l.Peers.Mesh.Changed()
		var nodes []string
		var timeout time.Duration
		l.read(func(s *state.State) { nodes, timeout = s.Unlost(), s.Config.Settings.NodeTimeout.Std() })
		for _, node := range nodes {
			if s := l.session(node); s != nil {
				if m, _ := l.Peers.Mesh.Member(node); !m.Alive && time.Since(s.began) > gossipLag {
					l.detach(s)
				}
			} else if away := l.away(node); away > timeout || away > gossipLag && l.downWithJobs(node) {
				l.Log.Warn("a node has stayed away, so its jobs count as lost", "node", node, "for", away.Round(time.Second))
				_ = l.lose(node) // if it fails, the next round or the next leader tries again
			}
		}
		select {
		case <-l.ctx.Done():
			return
		case <-changed:
		case <-time.After(time.Second):
		}
	}
}

// downWithJobs is for a node that was taken down before it was missed. Its jobs need not wait for node_timeout.
func (l *leader) downWithJobs(node string) (down bool) {
	l.read(func(s *state.State) { down = s.DownWithJobs(node) })
	return down
}

// lose gives a node up. One that has come back at that very moment is made to attach again, which undoes it.
func (l *leader) lose(node string) error {
	_, err := l.commit(state.Command{Lose: node})
	if s := l.session(node); s != nil {
		l.detach(s)
	}
	return err
}

// gossipLag is how long a node that has opened a session may still be missing from gossip.
const gossipLag = 5 * time.Second

// away returns how long a node has been without a session in this term.
func (l *leader) away(node string) time.Duration {
	l.sessionsMu.Lock()
	defer l.sessionsMu.Unlock()
	if last, ok := l.lastContact[node]; ok {
		return time.Since(last)
	}
	return time.Since(l.elected)
}
