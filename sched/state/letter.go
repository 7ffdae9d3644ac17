package state

import "sitebox/internal/api"

// The events that a letter can tell of, by their names in --mail-type.
const (
	Began         = "BEGIN"
	Ended         = "END"
	Failed        = "FAIL"
	Requeued      = "REQUEUE"
	Unsatisfiable = "INVALID_DEPEND"
	TimedOut      = "TIME_LIMIT"
)

// Channels is a set of the ways by which letters leave.
type Channels uint8

// The channels.
const (
	ByMail Channels = 1 << iota
	ByWebhook
)

// Letter is something that a user has yet to be told. It stays in the state until it has been sent, so that an election loses none.
type Letter struct {
	Serial uint64
	At     api.Time
	Due    Channels
	// A letter has a Notice, or an Event and the Job as it then was.
	Notice *api.Notice `cbor:",omitempty"`
	Event  string      `cbor:",omitempty"`
	Job    *api.Job    `cbor:",omitempty"`
	// WholeArray means that it speaks for all of Job's array. Once that has ended, Unsuccessful lists the tasks that did not complete.
	WholeArray   bool    `cbor:",omitempty"`
	Unsuccessful api.Ref `cbor:",omitzero"`
}

// outbox holds the letters in the order of their serials.
type outbox struct {
	Last    uint64
	Letters []Letter
}

// Post is a change to the outbox.
type Post struct {
	Notice *api.Notice `cbor:",omitempty"`
	// Warnings are for jobs that have used some of their time.
	Warnings []TimeWarning `cbor:",omitempty"`
	// Done lists the letters that Channel has sent, or given up.
	Done    []uint64 `cbor:",omitempty"`
	Channel Channels `cbor:",omitempty"`
}

// TimeWarning is an event such as TIME_LIMIT_80, for one attempt.
type TimeWarning struct {
	Attempt api.Attempt
	Event   string
}
