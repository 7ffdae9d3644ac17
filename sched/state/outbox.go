package state

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// MaxLetters bounds the outbox. Beyond it, the oldest are dropped.
const MaxLetters = 10_000

// Letters returns those that wait. Later commands do not change the list.
func (s *State) Letters() []Letter { return s.Outbox.Letters }

func (s *State) post(p *Post) {
	if p.Notice != nil {
		s.send(Letter{Notice: p.Notice})
	}
	for _, w := range p.Warnings {
		if r := s.jobs[w.Attempt.Job]; r != nil && r.Attempt() == w.Attempt && r.active() {
			s.tellOnce(r, w.Event)
		}
	}
	if len(p.Done) == 0 {
		return
	}
	var left []Letter
	for _, letter := range s.Outbox.Letters {
		if _, done := slices.BinarySearch(p.Done, letter.Serial); done {
			letter.Due &^= p.Channel
		}
		if letter.Due != 0 {
			left = append(left, letter)
		}
	}
	s.Outbox.Letters = left
}

func (s *State) send(letter Letter) {
	config := s.Config.Settings.Mail
	if config.Mails() {
		letter.Due |= ByMail
	}
	if config.Webhook != "" {
		letter.Due |= ByWebhook
	}
	if box := &s.Outbox; letter.Due != 0 {
		box.Last++
		letter.Serial, letter.At = box.Last, s.now
		box.Letters = append(box.Letters[max(0, len(box.Letters)+1-MaxLetters):], letter)
	}
}

func (r *record) asksFor(event string) bool { return slices.Contains(r.Spec.MailType, event) }

// speaker returns the array on whose behalf a job's letters are written, if they are.
func (s *State) speaker(r *record) *array {
	if r.asksFor("ARRAY_TASKS") {
		return nil
	}
	return s.arrays[r.Array.ID]
}

// told returns the list of the events that have had their letter.
func (s *State) told(r *record) *[]string {
	if a := s.speaker(r); a != nil {
		return &a.Told
	}
	return &r.Told
}

// tellOnce writes a letter, if the job asked for it and has not had it for this attempt or its array.
func (s *State) tellOnce(r *record, event string) {
	if !r.asksFor(event) {
		return
	}
	if told := s.told(r); !slices.Contains(*told, event) {
		*told = append(slices.Clip(*told), event)
		s.send(Letter{Event: event, Job: new(r.Job), WholeArray: s.speaker(r) != nil})
	}
}

// tellOfEnd writes the letters for an attempt that has just settled, and has been counted in its array.
func (s *State) tellOfEnd(r *record) {
	if len(r.Spec.MailType) == 0 {
		return
	}
	if r.Again {
		s.tellOnce(r, Requeued)
	} else if r.State == api.Timeout {
		s.tellOnce(r, TimedOut)
	}
	r.Told = nil
	letter, failed := Letter{Event: Ended, Job: new(r.Job)}, r.State != api.Completed
	if a := s.speaker(r); r.Again || a != nil && a.live > 0 {
		return
	} else if a != nil {
		letter.WholeArray, letter.Unsuccessful, failed = true, api.Ref{ID: a.ID, Tasks: a.Failed}, len(a.Failed) > 0
	}
	if failed && r.asksFor(Failed) {
		letter.Event = Failed
	}
	if r.asksFor(letter.Event) {
		s.send(letter)
	}
}

// TimeWarnings returns the warnings that are due, and when the next will be, or zero.
func (s *State) TimeWarnings(now api.Time) (due []TimeWarning, next api.Time) {
	for _, r := range s.running {
		if len(r.Spec.MailType) == 0 || r.State != api.Running || r.TimeLimit == units.Unlimited {
			continue
		}
		for event, percent := range map[string]time.Duration{"TIME_LIMIT_50": 50, "TIME_LIMIT_80": 80, "TIME_LIMIT_90": 90} {
			switch at := r.Started.Add(r.SuspendedFor + r.TimeLimit/100*percent); {
			case !r.asksFor(event) || slices.Contains(*s.told(r), event):
			case at <= now:
				due = append(due, TimeWarning{r.Attempt(), event})
			case next == 0 || at < next:
				next = at
			}
		}
	}
	slices.SortFunc(due, func(a, b TimeWarning) int {
		return cmp.Or(cmp.Compare(a.Attempt.Job, b.Attempt.Job), cmp.Compare(a.Event, b.Event))
	})
	return due, next
}
