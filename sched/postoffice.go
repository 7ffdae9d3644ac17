package sched

import (
	"sync"
	"sync/atomic"
	"time"

	"sitebox/internal/settings"
)

// postOffice is what the leader knows of the channels, beyond the letters in the state.
type postOffice struct {
	mail, webhook courier
	sendmail      sendmailSearch
}

// courier empties the outbox through one channel. A letter is struck off only once
// it has been taken, so a scheduler that dies at that moment has it sent twice.
type courier struct {
	trouble atomic.Pointer[string]
	// These belong to its goroutine. The waits are by letter, and that under zero is for them all.
	config settings.Mail
	waits  map[uint64]backoff
}

type backoff struct {
	length time.Duration
	until  time.Time
}

// sendmailSearch remembers for a while which node has sendmail.
type sendmailSearch struct {
	mu            sync.Mutex
	program, node string
	sure          bool
	at            time.Time
}
