// Package web serves the status page, the same data as JSON, and metrics for Prometheus.
//
// It only reads, and it knows the cluster only through a [Source]. Pages are made here, from
// templates that escape all text, and work without their script, which only fetches them again.
// Nothing is parsed until somebody looks, and those who look at once share one gathering.
package web

import (
	"context"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/overview"
	"sitebox/internal/wire"
)

const (
	// fresh is how long an answer serves other viewers, and dayFresh the same for the last day's sums.
	fresh    = time.Second
	dayFresh = 5 * time.Second
	// patience bounds one question to the scheduler or to a node.
	patience = 5 * time.Second
)

// Source is the cluster, as the agent that serves the page reaches it.
type Source struct {
	// Overview answers within seconds, with or without a scheduler.
	Overview  func(context.Context) *api.Overview
	Scheduler wire.Caller
	Node      func(name string) wire.Caller
}

// reader asks the source, for any number of viewers.
type reader struct {
	source   Source
	moments  memo[wire.None, *moment]
	searches memo[api.JobSearch, *overview.Queue]
	jobs     memo[api.JobID, *overview.Job]
	days     memo[wire.None, *overview.Day]
}

// moment is one gathering.
type moment struct {
	raw     *api.Overview
	cluster *overview.Cluster
}

func (r *reader) moment() *moment {
	m, _ := r.moments.get(wire.None{}, fresh, func(ctx context.Context) (*moment, error) {
		raw := r.source.Overview(ctx)
		return &moment{raw, overview.Of(raw)}, nil
	})
	return m
}

// ask puts a question to the scheduler, unless the moment has just found that there is none.
func ask[In, Out any](ctx context.Context, r *reader, m *moment, method wire.Method[In, Out], in In) (out Out, err error) {
	if m.raw.Site == nil {
		return out, api.Unreachable("%s", m.raw.Trouble)
	}
	return method.Call(ctx, r.source.Scheduler, in)
}

func (r *reader) queue(m *moment, q api.JobSearch) (*overview.Queue, error) {
	return r.searches.get(q, fresh, func(ctx context.Context) (*overview.Queue, error) {
		found, err := ask(ctx, r, m, api.SearchJobs, q)
		if err != nil {
			return nil, err
		}
		return overview.QueueOf(&found, m.raw), nil
	})
}

func (r *reader) day(m *moment) (*overview.Day, error) {
	return r.days.get(wire.None{}, dayFresh, func(ctx context.Context) (*overview.Day, error) {
		use, err := ask(ctx, r, m, api.ReadDay, wire.None{})
		if err != nil {
			return nil, err
		}
		return overview.DayOf(&use), nil
	})
}

func (r *reader) job(m *moment, id api.JobID) (*overview.Job, error) {
	return r.jobs.get(id, fresh, func(ctx context.Context) (*overview.Job, error) {
		found, err := ask(ctx, r, m, api.ReadJob, id)
		if err != nil {
			return nil, err
		}
		job := overview.JobOf(&found, m.raw.Now, m.raw)
		job.Trace = overview.TraceOf(r.trace(ctx, m, &found.Job))
		return &job, nil
	})
}

// trace adds to what is stored of a job the traces of the nodes that it is still on, and that answer.
func (r *reader) trace(ctx context.Context, m *moment, job *api.Job) api.Trace {
	nodes := slices.DeleteFunc(slices.Clone(job.Busy), func(node string) bool { return m.raw.Checkups[node] == nil })
	traces, _ := wire.Canvass(ctx, nodes, func(ctx context.Context, node string) (api.Trace, error) {
		return api.ReadTrace.Call(ctx, r.source.Node(node), api.Target{Node: node, Attempt: job.Attempt()})
	})
	sum := job.Trace
	for _, trace := range traces {
		sum = sum.Plus(trace)
	}
	return sum
}
