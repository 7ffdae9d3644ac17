package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Whatever is done to a log, it is either found damaged or gives back all that it was given.
func TestALogIsWholeOrKnownToBeDamaged(t *testing.T) {
	const entries = 40
	data := func(index uint64) []byte { return bytes.Repeat(fmt.Append(nil, index), 150) }
	path := filepath.Join(t.TempDir(), "log.db")
	log, err := OpenLog(path)
	check(t, err)
	for index := uint64(1); index <= entries; index++ {
		check(t, log.StoreLog(&raft.Log{Index: index, Term: 1, Data: data(index)}))
	}
	read := func(suffix string) []byte {
		content, err := os.ReadFile(path + suffix)
		check(t, err)
		return content
	}
	crashed := map[string][]byte{"": read(""), "-wal": read("-wal"), ".mark": read(".mark")}
	check(t, log.Close())
	closed := map[string][]byte{"": read(""), ".mark": read(".mark")}

	dice, noticed := rand.New(rand.NewPCG(1, 1)), 0
	for round := range 120 {
		files, victim := closed, ""
		if round%3 == 0 {
			files, victim = crashed, "-wal"
		}
		path := filepath.Join(t.TempDir(), "log.db")
		for suffix, content := range files {
			if at := dice.IntN(len(files[victim])); suffix == victim && round%2 == 0 {
				content = content[:at]
			} else if suffix == victim {
				content = bytes.Clone(content)
				content[at] ^= 0xff
			}
			check(t, os.WriteFile(path+suffix, content, 0o600))
		}
		good := 0
		log, err := OpenLog(path)
		if err == nil {
			err = log.Verify(t.Context(), 0, func(e *raft.Log) error {
				if bytes.Equal(e.Data, data(e.Index)) && e.Term == 1 {
					good++
				}
				return nil
			})
			log.Close()
		}
		if Damaged(err) {
			noticed++
		} else if err != nil || good != entries {
			t.Errorf("round %d: %d entries are good, with error %v", round, good, err)
		}
	}
	if noticed < 60 {
		t.Errorf("only %d kinds of damage had any effect", noticed)
	}
}

func TestSalvageGoesOnPastABadPage(t *testing.T) {
	const rows = 1000
	path := filepath.Join(t.TempDir(), "history.db")
	h, err := OpenHistory(path)
	check(t, err)
	for n := 1; n <= rows; n++ {
		h.Add(uint64(n), []api.Job{{ID: api.JobID(n), Spec: &api.Spec{Name: fmt.Sprintf("job-%d-%0200d", n, 0)}}})
	}
	check(t, h.Close())
	content, err := os.ReadFile(path)
	check(t, err)
	page := bytes.Index(content, []byte("job-300-")) &^ 4095
	clear(content[page : page+4096])
	content, _, _ = bytes.Cut(content, []byte("job-900-"))
	check(t, os.WriteFile(path, content, 0o600))
	if count, err := SalvageHistory(t.Context(), path, func([]Row) error { return nil }); err != nil || count < 850 || count >= 900 {
		t.Errorf("salvaged %d rows, with error %v", count, err)
	}
}

func TestALogWithoutChecksumsIsStillRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.db")
	db, err := connect(path, "")
	check(t, err)
	_, err = db.Exec(logSchema + "; INSERT INTO log VALUES (1, 1, 0, x'2a'); PRAGMA user_version = 1")
	check(t, errors.Join(err, db.Close()))
	log, err := OpenLog(path)
	check(t, err)
	defer log.Close()
	check(t, log.StoreLog(&raft.Log{Index: 2, Term: 1, Data: []byte("+")}))
	var all []byte
	check(t, log.Verify(t.Context(), 0, func(e *raft.Log) error { all = append(all, e.Data...); return nil }))
	if string(all) != "*+" {
		t.Errorf("read %q", all)
	}
}
