package sched

// A replica that meets trouble with its files stops at once, and its seat starts it again from them,
// through the same checks as when the agent starts. What those find decides the rest:
//
//	a blob is damaged               nothing more: blobs are made again from the log and the snapshot
//	the history is damaged          it is set aside, and fetched from the other replicas
//	the log or snapshot is damaged  the whole replica is set aside, and with it its id and its promises
//	the disk takes no writes        the replica keeps its id, and waits for room
//
// Nothing that is set aside is deleted before the cluster has replaced it.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"sitebox/internal/atomicfile"
	"sitebox/sched/store"
)

const (
	// ailingPause is the wait between tries to start a replica that cannot run.
	ailingPause = time.Second
	// neededRoom is what the disk must take before a replica starts again.
	neededRoom = 256 << 10
)

var errClosed = errors.New("the replica has been closed")

// historyFault is damage that is confined to the history.
type historyFault struct{ error }

// ailment is a replica that cannot run. Its id is empty if that could not be read.
type ailment struct {
	id    string
	cause error
}

// mend deals with a replica that has failed.
func (s *Seat) mend(r *replica) {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	if s.current() != r {
		return
	}
	cause := context.Cause(r.ctx)
	s.put(nil, &ailment{r.id, cause})
	_ = r.close() // it may well fail too, and what follows looks at the files afresh
	_, inHistory := errors.AsType[historyFault](cause)
	var err error
	switch {
	case errors.Is(cause, errSuperseded):
		err = s.standDown()
	case inHistory:
		err = s.dropHistory(cause)
	case store.Damaged(cause):
		s.Log.Error("the replica has found damage, and starts again from its files", "error", cause)
	default:
		err = cause
	}
	if err == nil {
		_, err = s.resume()
	}
	if err != nil {
		s.ail(r.id, err)
	}
}

// resume starts the replica on the disk, if there is one, after setting aside what is damaged. The caller holds assigning.
func (s *Seat) resume() (id string, err error) {
	if id, err = readID(s.Dir); err == nil && id != "" {
		err = s.start(id)
	}
	if _, inHistory := errors.AsType[historyFault](err); inHistory {
		if err = s.dropHistory(err); err == nil {
			err = s.start(id)
		}
	}
	if cause := err; store.Damaged(cause) {
		var aside string
		if aside, err = setAside(s.Dir, damagedSuffix); err == nil {
			s.Log.Error("the replica is damaged, so the node goes on without it until the scheduler sends another; if none can be elected, see `sitebox recover`",
				"error", cause, "kept", aside)
			id = ""
		}
	}
	if id == "" && err == nil {
		s.put(nil, nil)
	}
	return id, err
}

// dropHistory sets a damaged history aside, unless an earlier one still waits there, which has more in it.
func (s *Seat) dropHistory(cause error) error {
	path, aside := filepath.Join(s.Dir, historyFile), filepath.Join(s.Dir, damagedHistory)
	s.Log.Error("the history is damaged, and will be fetched again", "error", cause, "kept", aside)
	if exists(aside) {
		aside = ""
	}
	return moveDatabase(path, aside)
}

// moveDatabase renames one of SQLite's files with its companions or, to "", removes them.
func moveDatabase(from, to string) error {
	for _, suffix := range []string{"-shm", "-wal", ""} {
		var err error
		if to == "" {
			err = os.Remove(from + suffix)
		} else {
			err = os.Rename(from+suffix, to+suffix)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// ail notes that the replica cannot run, and tries it again until it can. The caller holds assigning.
func (s *Seat) ail(id string, cause error) {
	s.Log.Error("this node's copy of the cluster's state has stopped, and will go on when it can", "error", cause, "in", s.Dir)
	a := &ailment{id, cause}
	s.put(nil, a)
	go func() {
		for time.Sleep(ailingPause); !s.retry(a); time.Sleep(ailingPause) {
			if !store.DiskFault(cause) { // a person must act, and each try reads the whole log
				time.Sleep(10 * ailingPause)
			}
		}
	}()
}

// retry reports whether an ailment is over, one way or another.
func (s *Seat) retry(a *ailment) bool {
	s.assigning.Lock()
	defer s.assigning.Unlock()
	s.mu.Lock()
	over := s.ailing != a
	s.mu.Unlock()
	if over {
		return true
	}
	trial := s.Dir + ".trial"
	if errors.Join(atomicfile.Write(trial, make([]byte, neededRoom), 0o600), os.Remove(trial)) != nil {
		return false
	}
	if _, err := s.resume(); err != nil {
		return false
	}
	s.Log.Info("this node's copy of the cluster's state goes on")
	return true
}
