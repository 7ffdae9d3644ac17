package sched

import (
	"context"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"sitebox/gossip"
)

const (
	// electionTimeout gives a fail-over of about a second. A fifth of it brings needless elections on a busy machine.
	electionTimeout = 500 * time.Millisecond
	// transportTimeout bounds one exchange between replicas.
	transportTimeout = 5 * time.Second
)

func raftConfig(id string, log *slog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(id)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	c.CommitTimeout = 500 * time.Millisecond // only followers wait for it, and nothing waits for them
	c.BatchApplyCh, c.MaxAppendEntries = true, 256
	c.SnapshotInterval = 24 * time.Hour // the replica takes its own: see compact
	c.TrailingLogs = 0                  // a snapshot from the leader must replace every entry that it covers
	c.ShutdownOnRemove = false
	c.Logger = raftLogger(log)
	return c
}

// tune changes the settings of a running Raft.
func (r *replica) tune(change func(*raft.ReloadableConfig)) error {
	r.tuning.Lock()
	defer r.tuning.Unlock()
	config := r.raft.ReloadableConfig()
	change(&config)
	return r.raft.ReloadConfig(config)
}

// keepPulse slows the heartbeats while nothing happens, since they are then most of what the scheduler does.
// Raft sends five to ten in each of the leader's own time-outs, so a follower still gets two in each of its.
func (l *leader) keepPulse() {
	const restAfter, restingTimeout = 5 * time.Second, 5 * electionTimeout / 2
	setTimeout := func(timeout time.Duration) {
		_ = l.tune(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = timeout, timeout }) // both are valid
	}
	for progress := l.progress.Next(); pause(l.ctx, restAfter); progress = l.progress.Next() {
		select {
		case <-progress:
			continue
		default:
		}
		setTimeout(restingTimeout)
		select {
		case <-progress:
		case <-l.ctx.Done():
		}
		setTimeout(electionTimeout)
	}
}

// raftLogger passes Raft's log on at the debug level. It reports every missed
// heartbeat as an error, whereas the replica logs what an operator needs to know.
func raftLogger(log *slog.Logger) hclog.Logger {
	if log == nil || !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.New(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	}
	return hclog.FromStandardLogger(slog.NewLogLogger(log.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
}

// raftStream carries Raft over the mesh. Each replica has a protocol of its own,
// so that what is meant for a node's earlier replica never reaches its present one.
type raftStream struct {
	net.Listener
	mesh *gossip.Mesh
	id   string
}

func raftProtocol(id string) gossip.Protocol { return gossip.Protocol("sitebox-raft/1/" + id) }

func newTransport(mesh *gossip.Mesh, id string, log hclog.Logger) *raft.NetworkTransport {
	return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  raftStream{mesh.Listen(raftProtocol(id)), mesh, id},
		MaxPool: 3, Timeout: transportTimeout, Logger: log, MsgpackUseNewTimeFormat: true,
	})
}

func (s raftStream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.mesh.Dial(ctx, NodeOf(address), raftProtocol(string(address)))
}

func (s raftStream) Addr() net.Addr { return raftAddress(s.id) }

type raftAddress string

func (raftAddress) Network() string  { return "sitebox" }
func (a raftAddress) String() string { return string(a) }
