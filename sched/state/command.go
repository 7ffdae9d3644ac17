package state

import (
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

// Version numbers the format of commands and snapshots.
const Version = 1

const (
	// keepAnswers is longer than any command goes on retrying.
	keepAnswers = 5 * time.Minute
	// maxSettled bounds the ended jobs in memory. The history has them all.
	maxSettled = 20_000
)

// Command is one entry of the log. At most one of its kinds is set; with none, it only lets time pass.
type Command struct {
	Version int      `cbor:"1,keyasint"`
	Now     api.Time `cbor:"2,keyasint"`
	// Key, if set, makes a command that comes twice take effect once.
	Key  string   `cbor:"3,keyasint,omitempty"`
	User api.User `cbor:"4,keyasint,omitzero"`

	Found     *Founding            `cbor:"10,keyasint,omitempty"`
	Join      *api.Peer            `cbor:"11,keyasint,omitempty"`
	Attach    *api.Hello           `cbor:"12,keyasint,omitempty"`
	Describe  *api.Description     `cbor:"13,keyasint,omitempty"`
	Lose      string               `cbor:"14,keyasint,omitempty"`
	Nodes     *api.NodeChange      `cbor:"15,keyasint,omitempty"`
	Configure *api.Configuration   `cbor:"16,keyasint,omitempty"`
	Book      *api.BookEdit        `cbor:"58,keyasint,omitempty"`
	Catalogue *api.CatalogueEdit   `cbor:"17,keyasint,omitempty"`
	People    *api.People          `cbor:"75,keyasint,omitempty"`
	Reserve   *api.ReservationEdit `cbor:"50,keyasint,omitempty"`

	Submit  *Submission       `cbor:"20,keyasint,omitempty"`
	Start   []plan.Start      `cbor:"21,keyasint,omitempty"`
	Preempt []plan.Preemption `cbor:"59,keyasint,omitempty"`
	Late    []api.JobID       `cbor:"22,keyasint,omitempty"`
	Report  *Reports          `cbor:"23,keyasint,omitempty"`
	Control *api.JobControl   `cbor:"24,keyasint,omitempty"`
	Amend   *Amendments       `cbor:"25,keyasint,omitempty"`
	// Sightings say anew which nodes have what waiting jobs need.
	Sightings []Sighting `cbor:"70,keyasint,omitempty"`

	Dismiss *Dismissal `cbor:"83,keyasint,omitempty"`
	// Audit has every replica note the digest of its state.
	Audit bool  `cbor:"84,keyasint,omitempty"`
	Post  *Post `cbor:"26,keyasint,omitempty"`
}

// Founding is the first command of a cluster.
type Founding struct {
	// Owner is the user whose cluster it is.
	Owner string
	// Authority holds the keys that admit members.
	Authority []byte
	Founder   api.Peer
	Settings  settings.Settings
	FirstJob  api.JobID
}

// Answer is what the sender of a command is told.
type Answer struct {
	Job      api.JobID    `cbor:",omitempty"`
	Failures api.Failures `cbor:",omitempty"`
	Error    *wire.Error  `cbor:",omitempty"`
}

// Effects is what follows from a command, outside the state.
type Effects struct {
	Answer
	// History has a row for each attempt that settled.
	History []api.Job
	// Nodes names those whose orders may have changed, and Site means that all should hear.
	Nodes []string
	Site  bool
}

type answered struct {
	Key    string
	At     api.Time
	Answer Answer
}

type settled struct {
	_       struct{} `cbor:",toarray"`
	Attempt api.Attempt
	At      api.Time
}

// Apply carries out the command at an index of the log.
func (s *State) Apply(logIndex uint64, c *Command) Effects {
	s.now, s.effects = c.Now, Effects{}
	if answer, again := s.Repeated(c.Key); again {
		return Effects{Answer: answer}
	}
	s.effects.Error = s.apply(c)
	s.reviewStirred()
	if c.Key != "" && s.effects.Error != ErrNotLike {
		s.answers[c.Key] = s.forgotten + len(s.Answered)
		s.Answered = append(s.Answered, answered{c.Key, c.Now, s.effects.Answer})
	}
	if len(s.effects.History) > 0 {
		s.HistoryCursor = logIndex
	}
	s.expire()
	slices.Sort(s.effects.Nodes)
	s.effects.Nodes = slices.Compact(s.effects.Nodes)
	return s.effects
}

func (s *State) apply(c *Command) *wire.Error {
	switch {
	case c.Found != nil:
		s.found(c.Found)
	case c.Join != nil:
		return s.join(*c.Join)
	case c.Dismiss != nil:
		s.dismiss(c.Dismiss)
	case c.Attach != nil:
		s.attach(c.Attach)
		s.hearFrom(c.Attach)
	case c.Describe != nil:
		s.describe(c.Describe)
	case c.Lose != "":
		s.lose(c.Lose)
	case c.Nodes != nil:
		return s.changeNodes(c.Nodes, c.User)
	case c.Configure != nil:
		return s.configure(c.Configure)
	case c.Catalogue != nil:
		return s.editCatalogue(c.Catalogue)
	case c.People != nil:
		return s.putPeople(c.People)
	case c.Reserve != nil:
		return s.reserve(c.Reserve)
	case c.Book != nil:
		return s.writeBook(c.Book)
	case c.Submit != nil:
		return s.submit(c.Submit)
	case c.Start != nil:
		s.startAll(c.Start)
	case c.Preempt != nil:
		s.preempt(c.Preempt)
	case c.Late != nil:
		s.missDeadlines(c.Late)
	case c.Report != nil:
		s.report(c.Report)
	case c.Control != nil:
		s.control(c.Control, c.User)
	case c.Sightings != nil:
		s.sight(c.Sightings)
	case c.Amend != nil:
		s.amend(c.Amend, c.User)
	case c.Post != nil:
		s.post(c.Post)
	}
	return nil
}

// Repeated returns the answer to a command that has already been applied under that key.
func (s *State) Repeated(key string) (Answer, bool) {
	if place, known := s.answers[key]; known {
		return s.Answered[place-s.forgotten].Answer, true
	}
	return Answer{}, false
}

// NextExpiry returns when the oldest ended job is due to leave memory, or zero.
func (s *State) NextExpiry() api.Time {
	if len(s.Settled) == 0 {
		return 0
	}
	return s.Settled[0].At.Add(s.Config.Settings.KeepEnded.Std())
}

// expire forgets the answers and ended jobs that have been kept long enough.
func (s *State) expire() {
	for len(s.Answered) > 0 && s.Answered[0].At.Add(keepAnswers) <= s.now {
		delete(s.answers, s.Answered[0].Key)
		s.Answered, s.forgotten = s.Answered[1:], s.forgotten+1
	}
	for len(s.Settled) > maxSettled || len(s.Settled) > 0 && s.NextExpiry() <= s.now {
		attempt := s.Settled[0].Attempt
		s.Settled = s.Settled[1:]
		if r := s.jobs[attempt.Job]; r != nil && r.Attempt() == attempt && r.settled() {
			s.unindex(r)
			if a := s.arrays[r.Array.ID]; a != nil && len(a.records) == 0 {
				delete(s.arrays, r.Array.ID)
			}
		}
	}
}
