package sched

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

const (
	// submitLimit is how long a submission waits for a node to look, and lookLimit how long a waiting job does.
	submitLimit, lookLimit = 3 * time.Second, 15 * time.Second
	// keepViews is how long a view serves for new jobs. One that has gone stale is found out when the job waits, or starts.
	keepViews = 10 * time.Minute
	// The nodes that a waiting job is kept from look again this often: at first, and once it has waited long.
	firstRelook, lastRelook = 2 * time.Second, 30 * time.Second
)

// locateAndSubmit finds out which nodes have what a job needs, and submits it. It refuses none on an old view.
func (l *leader) locateAndSubmit(ctx context.Context, req wire.Request, sub *api.Submission) (reply api.Submitted, err error) {
	q := question{peers: l.Peers, user: req.User, limit: submitLimit}
	if l.read(func(s *state.State) { q.nodes, err = s.Originate(sub, req.User) }); err != nil {
		return reply, err
	}
	spec := &sub.Spec
	if spec.DirChosen && (spec.Origin.Follows || sub.Hold) { // its directory may be made meanwhile
		q.nodes = nil
	}
	q.look = spec.Look()
	longest := keepViews
	if spec.Interactive { // nothing would correct the notice that it gives
		longest = firstRelook
	}
	for {
		q.stale = func(view api.View, age time.Duration) bool {
			return view == api.Unseen && age > lastRelook || view != api.Unseen && age >= longest
		}
		found, remembered := l.surveys.take(ctx, q)
		if spec.Sight, spec.Origin.Print = (api.Sight{}), found.print; q.nodes != nil {
			spec.Sight = api.SightOf(found.views)
		}
		if reply, err = l.submit(ctx, req, sub); err == nil {
			reply.Notices = append(reply.Notices, l.mailAdvice(spec, reply.ID)...)
		}
		if reply.Staged = spec.Stage; !remembered || longest == 0 || !errors.Is(err, state.ErrOutOfSight) {
			return reply, err
		}
		longest = 0
	}
}

// keepLooking asks again on behalf of the jobs that wait and are kept from a node. With none, it asks nothing.
func (l *leader) keepLooking() {
	for {
		began, progress := time.Now(), l.progress.Next()
		var doubts []state.Doubt
		l.read(func(s *state.State) { doubts = s.Doubts() })
		rest := max(50*time.Millisecond, 50*time.Since(began)) // so that a queue of many classes costs little
		var again <-chan time.Time
		if len(doubts) > 0 {
			l.settleDoubts(doubts)
			again = time.After(firstRelook / 2)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-progress:
		case <-again:
		}
		if !pause(l.ctx, min(rest, firstRelook)) {
			return
		}
	}
}

func (l *leader) settleDoubts(doubts []state.Doubt) {
	const atOnce = 32
	for some := range slices.Chunk(doubts, atOnce) {
		sightings := make([]state.Sighting, len(some))
		var asking sync.WaitGroup
		for i, doubt := range some {
			asking.Go(func() { sightings[i] = l.relook(doubt) })
		}
		asking.Wait()
		if sightings = slices.DeleteFunc(sightings, func(s state.Sighting) bool { return s.Job == 0 }); len(sightings) > 0 {
			_, _ = l.commit(state.Command{Sightings: sightings}) // if it fails, the doubts remain
		}
	}
}

// relook returns what is new about a job's nodes, or the zero Sighting.
func (l *leader) relook(doubt state.Doubt) state.Sighting {
	job := &doubt.Job
	views := job.Spec.Sight.Views()
	period := min(max(now().Sub(job.Submitted)/10, firstRelook), lastRelook)
	found, _ := l.surveys.take(l.ctx, question{
		peers: l.Peers, user: job.User, look: job.Spec.Look(), print: job.Spec.Origin.Print, nodes: doubt.Nodes, limit: lookLimit,
		stale: func(_ api.View, age time.Duration) bool { return age >= period },
	})
	for _, node := range doubt.Nodes {
		// A view from before the job came back from a node may be the one that misplaced it.
		if view := found.views[node]; view != api.Unseen && (job.Restarts == 0 || time.Since(found.asked[node]) < now().Sub(job.Submitted)) {
			views[node] = view
		}
	}
	if sight := api.SightOf(views); sight != job.Spec.Sight {
		return state.Sighting{Job: job.ID, Look: job.Spec.Look(), Sight: sight}
	}
	return state.Sighting{}
}
