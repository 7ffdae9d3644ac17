package sched

import (
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// Raft has the leader store an entry, and only then send it to the followers, so that a commit waits for two disks in turn.
// Here it waits for both at once: the leader's log says that it has stored the entry as soon as it has begun to, and no
// follower's word that it has the entry reaches Raft until that is true. A majority always includes a follower,
// so nothing is committed any sooner than it is on the leader's disk.

// overlap holds the one write that may be under way behind Raft's back.
type overlap struct {
	mu     sync.Mutex
	latest *earlyWrite
}

type earlyWrite struct {
	first uint64 // the index of its first entry
	done  chan struct{}
	err   error
}

// mayOverlap reports whether entries cannot be committed without a follower. A change of voters takes effect before it is committed, and so never overlaps.
func mayOverlap(r *raft.Raft, entries []*raft.Log) bool {
	if r == nil || r.State() != raft.Leader || slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type != raft.LogCommand }) {
		return false
	}
	voters := 0
	for _, server := range r.GetConfiguration().Configuration().Servers {
		if server.Suffrage == raft.Voter {
			voters++
		}
	}
	return voters > 1
}

// begin starts a write, unless the one before it has failed.
func (o *overlap) begin(first uint64, write func() error) error {
	if err := o.settle(); err != nil {
		return err
	}
	w := &earlyWrite{first: first, done: make(chan struct{})}
	o.mu.Lock()
	o.latest = w
	o.mu.Unlock()
	go func() {
		w.err = write()
		close(w.done)
	}()
	return nil
}

// settle returns once all that Raft takes to be stored is.
func (o *overlap) settle() error { return o.await(math.MaxUint64) }

// await is settle for the entries up to an index.
func (o *overlap) await(index uint64) error {
	o.mu.Lock()
	w := o.latest
	o.mu.Unlock()
	if w == nil || index < w.first {
		return nil
	}
	<-w.done
	return w.err
}

// awaitEntries does not hold up a heartbeat, which has none, so a slow disk costs no election.
func (o *overlap) awaitEntries(sent *raft.AppendEntriesRequest) error {
	if len(sent.Entries) == 0 {
		return nil
	}
	return o.await(sent.Entries[len(sent.Entries)-1].Index)
}

// heldTransport holds followers' answers back.
type heldTransport struct {
	*raft.NetworkTransport
	overlap *overlap
}

func (t heldTransport) AppendEntries(id raft.ServerID, to raft.ServerAddress, args *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if err := t.NetworkTransport.AppendEntries(id, to, args, resp); err != nil {
		return err
	}
	return t.overlap.awaitEntries(args)
}

func (t heldTransport) AppendEntriesPipeline(id raft.ServerID, to raft.ServerAddress) (raft.AppendPipeline, error) {
	pipeline, err := t.NetworkTransport.AppendEntriesPipeline(id, to)
	if err != nil {
		return nil, err
	}
	p := &heldPipeline{AppendPipeline: pipeline, answers: make(chan raft.AppendFuture), closed: make(chan struct{})}
	go p.relay(t.overlap)
	return p, nil
}

type heldPipeline struct {
	raft.AppendPipeline
	answers chan raft.AppendFuture
	closed  chan struct{}
}

func (p *heldPipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

func (p *heldPipeline) Close() error {
	close(p.closed)
	return p.AppendPipeline.Close()
}

func (p *heldPipeline) relay(o *overlap) {
	for {
		select {
		case answer := <-p.AppendPipeline.Consumer():
			if o.awaitEntries(answer.Request()) != nil {
				answer.Response().Success = false // as a refusal, Raft does not count it
			}
			select {
			case p.answers <- answer:
			case <-p.closed:
			}
		case <-p.closed:
			return
		}
	}
}
