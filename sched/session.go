package sched

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/notify"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

// session is the leader's line to one node. It holds no queue of orders: whenever
// it wakes, it compares what the state assigns to the node with what it has sent.
type session struct {
	leader *leader
	node   string
	began  time.Time
	end    context.CancelFunc
	wake   notify.Bell

	// These belong to the goroutine that writes.
	sent      map[api.Attempt]gist
	catalogue uint64

	mu      sync.Mutex
	charter bool // whether one is due
	signals []api.AttemptSignal
}

// gist is the parts of a job that a node acts on. A node that has not been told of them has the zero gist.
type gist struct {
	state         api.State
	spec          *api.Spec
	limit, paused time.Duration
}

func gistOf(j *api.Job) gist { return gist{j.State, j.Spec, j.TimeLimit, j.SuspendedFor} }

// attach commits a node's account of itself. Only then does it get orders, or new work.
func (l *leader) attach(hello *api.Hello) (func(*wire.Conn), error) {
	if old := l.session(hello.Node); old != nil {
		l.detach(old)
	}
	l.sessionsMu.Lock()
	l.lastContact[hello.Node] = time.Now() // so that it is not given up while this is committed
	l.sessionsMu.Unlock()
	if _, err := l.commit(state.Command{Attach: hello}); err != nil {
		return nil, err
	}
	ctx, end := context.WithCancel(l.ctx)
	s := &session{
		leader: l, node: hello.Node, began: time.Now(), end: end, wake: notify.NewBell(),
		sent: map[api.Attempt]gist{}, catalogue: hello.Catalogue, charter: true,
	}
	for _, report := range hello.Reports {
		s.sent[report.Attempt] = gist{}
	}
	l.sessionsMu.Lock()
	if old := l.sessions[s.node]; old != nil {
		old.end()
	}
	l.sessions[s.node] = s
	l.sessionsMu.Unlock()
	l.replan.Ring()
	return func(conn *wire.Conn) {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		var writer sync.WaitGroup
		writer.Go(func() {
			s.write(ctx, conn)
			end()
		})
		s.read(conn)
		l.detach(s)
		conn.Close()
		writer.Wait()
	}, nil
}

func (l *leader) detach(s *session) {
	s.end()
	l.sessionsMu.Lock()
	defer l.sessionsMu.Unlock()
	if l.sessions[s.node] == s {
		delete(l.sessions, s.node)
		l.lastContact[s.node] = time.Now()
		l.replan.Ring()
	}
}

func (l *leader) session(node string) *session {
	l.sessionsMu.Lock()
	defer l.sessionsMu.Unlock()
	return l.sessions[node]
}

func (l *leader) responding(node string) bool { return l.session(node) != nil }

// wakeAll has every node sent the charter again.
func (l *leader) wakeAll() {
	l.sessionsMu.Lock()
	defer l.sessionsMu.Unlock()
	for _, s := range l.sessions {
		s.mu.Lock()
		s.charter = true
		s.mu.Unlock()
		s.wake.Ring()
	}
}

func (s *session) signal(signal api.AttemptSignal) {
	s.mu.Lock()
	s.signals = append(s.signals, signal)
	s.mu.Unlock()
	s.wake.Ring()
}

// read commits the node's news. What arrives during one commit goes into the next, all together.
func (s *session) read(conn *wire.Conn) {
	arrived := make(chan api.News, 256)
	go func() {
		defer close(arrived)
		for {
			var news api.News
			if conn.Receive(&news) != nil {
				return
			}
			arrived <- news
		}
	}()
	for news := range arrived {
		for range len(arrived) {
			more := <-arrived
			news.Reports = append(news.Reports, more.Reports...)
			if more.Description != nil {
				news.Description = more.Description
			}
		}
		if s.commit(news) != nil {
			conn.Close() // the node tells it all again in its next Hello
		}
	}
}

func (s *session) commit(news api.News) (err error) {
	if news.Description != nil {
		_, err = s.leader.commit(state.Command{Describe: news.Description})
	}
	if err == nil && len(news.Reports) > 0 {
		_, err = s.leader.commit(state.Command{Report: &state.Reports{Node: s.node, Reports: news.Reports}})
	}
	return err
}

func (s *session) write(ctx context.Context, conn *wire.Conn) {
	for {
		d, err := s.directive()
		if err != nil {
			s.leader.Log.Error("cannot send a node its orders", "node", s.node, "error", err)
			return
		}
		if d.Charter != nil || d.Catalogue != nil || len(d.Forget)+len(d.Orders)+len(d.Signals) > 0 {
			if conn.Send(d) != nil {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		}
	}
}

// directive returns what the node has not yet been told.
func (s *session) directive() (d api.Directive, err error) {
	s.mu.Lock()
	charter := s.charter
	d.Signals, s.signals, s.charter = s.signals, nil, false
	s.mu.Unlock()

	var assigned []state.Assignment
	var cluster string
	s.leader.read(func(st *state.State) {
		if _, member := st.Peer(s.node); !member { // the charter has keys that a removed node must not learn
			return
		}
		assigned, cluster = st.Assigned(s.node), st.Config.Settings.Cluster
		if charter {
			d.Charter = &api.Charter{Epoch: st.Epoch, Term: s.leader.term, Roster: st.Roster, Settings: st.Config.Settings, People: st.People.Revision}
			d.Charter.Voters, d.Charter.Copies = s.leader.holders()
		}
		if st.Catalogue.Revision != s.catalogue {
			d.Catalogue, s.catalogue = new(st.Catalogue), st.Catalogue.Revision
		}
	})
	before := s.sent
	s.sent = make(map[api.Attempt]gist, len(assigned))
	for _, a := range assigned {
		attempt := a.Job.Attempt()
		told, known := before[attempt]
		delete(before, attempt)
		if s.sent[attempt] = gistOf(&a.Job); told == s.sent[attempt] {
			continue
		}
		order := api.Order{Job: a.Job}
		if !known && !a.Job.State.Ended() {
			if order.Launch, err = s.launch(a, cluster); err != nil {
				return d, fmt.Errorf("read the script of job %d: %w", a.Job.ID, err)
			}
		}
		d.Orders = append(d.Orders, order)
	}
	for attempt := range before {
		d.Forget = append(d.Forget, attempt)
	}
	return d, nil
}

func (s *session) launch(a state.Assignment, cluster string) (launch *api.Launch, err error) {
	launch = &api.Launch{Cluster: cluster}
	if a.Job.Spec.Interactive || a.Job.Shares[0].Node != s.node {
		return launch, nil
	}
	if launch.Script, err = s.leader.blobs.Get(a.Script); err != nil {
		return nil, err
	}
	context, err := s.leader.blobs.Get(a.Context)
	if err != nil {
		return nil, err
	}
	launch.Context.Args = a.Args
	return launch, wire.Unmarshal(context, &launch.Context)
}
