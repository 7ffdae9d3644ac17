package sched

import (
	"cmp"
	"context"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
	"sitebox/sched/state"
)

func (l *leader) readBook(_ context.Context, req wire.Request, _ *wire.None) (info api.BookInfo, err error) {
	err = l.verified(func(s *state.State) { info = s.BookInfo(req.User, now()) })
	return info, err
}

func (l *leader) writeBook(_ context.Context, req wire.Request, edit *api.BookEdit) (none wire.None, err error) {
	l.deciding.Lock() // so that no plan made under the old limits is committed after the new ones
	defer l.deciding.Unlock()
	l.read(func(s *state.State) {
		if _, again := s.Repeated(keyOf(req)); !again {
			err = s.CheckEdit(edit, req.User)
		}
	})
	if err != nil {
		return none, err
	}
	if _, err = l.commitFor(req, state.Command{Book: edit}); err == nil {
		l.Log.Info("the accounts were changed", "user", req.User.Name, "from", req.User.Node, "revision", edit.Book.Revision+1)
	}
	return none, err
}

// useReport sums the history as it is read, so a year of it takes no more memory than a day.
func (l *leader) useReport(ctx context.Context, _ wire.Request, period *api.Period) (use api.PeriodUse, err error) {
	var report *policy.Report
	running := map[api.Attempt]bool{}
	if err := l.verified(func(s *state.State) {
		report = policy.NewReport(*period, s.Configuration().Settings.Priority, now())
		for job := range s.RunningJobs() {
			running[job.Attempt()] = true
			report.Add(job)
		}
	}); err != nil {
		return use, err
	}
	if err := l.historyComplete(); err != nil {
		return use, err
	}
	err = l.history.Each(ctx, period.From, period.To, func(job *api.Job) {
		if !running[job.Attempt()] { // it may have settled since
			report.Add(job)
		}
	})
	return report.Rows(), err
}

// warn tells the jobs whose grace time has just begun: by their own --signal, or else by a SIGTERM to their steps.
func (l *leader) warn(notices []plan.Preemption) {
	l.read(func(s *state.State) {
		for _, notice := range notices {
			job, warned := s.Warned(notice.Victim)
			if !warned {
				continue
			}
			signal := api.Signal{Number: cmp.Or(int(job.Spec.Warning.Signal), int(syscall.SIGTERM)), Batch: job.Spec.Warning.Batch}
			if session := l.session(job.Shares[0].Node); session != nil {
				session.signal(api.AttemptSignal{Attempt: notice.Victim, Signal: signal})
			}
		}
	})
}
