package state

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

const epoch api.Time = 1_800_000_000_000

var root = api.User{Name: "root", Admin: true}

// simulation is a leader and its nodes, with a clock of their own. A job's
// comment says how long it runs, and one named "fails" exits with 1.
type simulation struct {
	t *testing.T
	*State
	// twin applies the same commands, after their trip through the log.
	twin    *State
	now     api.Time
	index   uint64
	away    map[string]bool
	waits   Waits
	history []api.Job
	// afterEach is called when a command has been applied.
	afterEach func()
}

func simulate(t *testing.T) *simulation {
	s := &simulation{t: t, State: New(), twin: New(), now: epoch, away: map[string]bool{}, afterEach: func() {}}
	s.commit(Command{Found: &Founding{Owner: "root", Settings: settings.Default("test"), Founder: api.Peer{Name: "login", Serial: 1, SubmitOnly: true}}})
	return s
}

func (s *simulation) commit(c Command) Effects {
	c.Version, c.Now = Version, s.now
	s.index++
	var logged Command
	if err := wire.Unmarshal(wire.Marshal(c), &logged); err != nil {
		s.t.Fatal(err)
	}
	s.twin.Apply(s.index, &logged)
	effects := s.Apply(s.index, &c)
	s.history = append(s.history, effects.History...)
	s.afterEach()
	return effects
}

func (s *simulation) set(key, value string) {
	config := s.Config
	if err := config.Settings.Set(key, value); err != nil {
		s.t.Fatal(err)
	}
	s.commit(Command{Configure: &config})
}

// editBook changes the accounts as a user would, and returns why not.
func (s *simulation) editBook(user api.User, change func(*book.Book)) error {
	edit := &api.BookEdit{Book: s.book().Copy()}
	change(&edit.Book)
	if err := s.CheckEdit(edit, user); err != nil {
		return err
	}
	if err := s.commit(Command{User: user, Book: edit}).Error; err != nil {
		return err
	}
	return nil
}

func (s *simulation) addMachine(name string, hardware api.Hardware) {
	s.commit(Command{Join: &api.Peer{Name: name}})
	s.commit(Command{Attach: &api.Hello{Description: api.Description{Node: name, Hardware: hardware}}})
}

// reattach brings a node back, with the attempts that it still has.
func (s *simulation) reattach(name, bootID string, reports ...api.Report) {
	delete(s.away, name)
	s.commit(Command{Attach: &api.Hello{Description: api.Description{Node: name, Hardware: s.nodes[name].Hardware}, BootID: bootID, Reports: reports}})
}

func (s *simulation) request(user api.User) Request {
	return Request{User: user, Now: s.now, Past: func(api.Ref) (bool, bool, error) { return false, false, nil }}
}

func (s *simulation) sbatch(user api.User, sub api.Submission) (api.JobID, error) {
	sub.Script = []byte("#!/bin/sh")
	admitted, _, err := s.Admit(&sub, s.request(user))
	if err != nil {
		return 0, err
	}
	return s.commit(Command{Submit: admitted}).Job, nil
}

func (s *simulation) scontrol(user api.User, action api.Action, ref api.Ref) api.Failures {
	return s.commit(Command{User: user, Control: &api.JobControl{Action: action, Filter: api.Filter{Jobs: []api.Ref{ref}}}}).Failures
}

func (s *simulation) update(user api.User, ref api.Ref, change api.JobChange) api.Failures {
	return s.commit(Command{User: user, Amend: s.Amend(&api.Filter{Jobs: []api.Ref{ref}}, &change, s.request(user))}).Failures
}

// due returns when a running job ends, and how.
func due(j *api.Job) (api.Time, api.End) {
	runs, _ := time.ParseDuration(j.Spec.Comment)
	if runs > j.TimeLimit {
		return j.Started.Add(j.SuspendedFor + j.TimeLimit), api.End{Cause: api.TimedOut}
	}
	if j.Spec.Name == "fails" {
		return j.Started.Add(j.SuspendedFor + runs), api.End{Exit: api.Exit{Code: 1}}
	}
	return j.Started.Add(j.SuspendedFor + runs), api.End{}
}

// catchUp lets the nodes and the planner do all that they would at this instant, and returns when they next would.
func (s *simulation) catchUp() (next api.Time) {
	for began := s.index; ; {
		if s.index-began > 5000 {
			s.t.Fatalf("the planner goes round in circles: %+v", s.history[len(s.history)-1])
		}
		before := s.index
		next = s.now.Add(1000 * 24 * time.Hour)
		for _, n := range s.nodeOrder {
			for _, a := range s.Assigned(n.Name) {
				at, end := due(&a.Job)
				switch first := a.Job.Shares[0].Node == n.Name; {
				case s.away[n.Name] || !a.Job.State.Ended() && (!first || a.Job.State == api.Suspended):
				case a.Job.State.Ended() || at <= s.now:
					s.commit(Command{Report: &Reports{Node: n.Name, Reports: []api.Report{{Attempt: a.Job.Attempt(), End: &end}}}})
				default:
					next = min(next, at)
				}
			}
		}
		if s.index > before {
			continue
		}
		result := s.Plan(s.now, func(node string) bool { return !s.away[node] })
		switch s.waits = result.Waits; {
		case result.Late != nil:
			s.commit(Command{Late: result.Late})
		case result.Preempt != nil:
			s.commit(Command{Preempt: result.Preempt})
		case result.Starts != nil:
			if len(s.commit(Command{Start: result.Starts}).Nodes) == 0 {
				s.t.Fatalf("the state refuses a fresh plan: %+v", result.Starts)
			}
		case result.Wake != 0:
			return min(next, result.Wake)
		default:
			return next
		}
	}
}

// advance lets time pass, and calls settled whenever all that happens at one instant has.
func (s *simulation) advance(d time.Duration, settled func()) {
	for end := s.now.Add(d); ; {
		next := s.catchUp()
		if settled(); s.now == end {
			return
		}
		s.now = min(next, end)
	}
}

// lend is a Reader.
func (s *State) lend(look func(*State)) { look(s) }

func (s *simulation) queueNow() []api.Job {
	jobs, _ := s.Jobs(&api.JobQuery{}, root, s.now, s.waits)
	return jobs
}

// dump returns all of a state in a form that can be compared.
func dump(t *testing.T, s *State) string {
	var saved bytes.Buffer
	if err := s.Snapshot().Save(&saved); err != nil {
		t.Fatal(err)
	}
	classes := []string{}
	for _, q := range s.classes {
		ids := fmt.Sprint(s.room(q))
		for _, j := range q.Jobs {
			ids += " " + j.Ref().String()
		}
		classes = append(classes, ids)
	}
	// What is kept up for the planner shows in the times that it gives, and in the standings.
	result := s.Plan(s.now, always)
	for _, wait := range result.Waits.Tried {
		classes = append(classes, fmt.Sprint(wait))
	}
	slices.Sort(classes)
	classes = append(classes, fmt.Sprint(result.Starts, result.Preempt, result.Wake, s.BookInfo(root, s.now).Standings))
	return fmt.Sprintf("%x\n%v\n%v %v %d %d %d", saved.Bytes(), classes, s.queued, s.licenses, len(s.running), len(s.dependents), len(s.namesakes))
}

// restartTwin passes the twin through a snapshot.
func (s *simulation) restartTwin() {
	var saved bytes.Buffer
	err := s.twin.Snapshot().Save(&saved)
	if err == nil {
		s.twin, err = Load(&saved)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.twin.now = s.State.now // as its next command would have it
}

// Jobs is List, collected.
func (s *State) Jobs(q *api.JobQuery, caller api.User, now api.Time, waits Waits) ([]api.Job, error) {
	listing, err := s.List(q, caller, now, waits)
	if err != nil {
		return nil, err
	}
	return Collect(listing), nil
}
