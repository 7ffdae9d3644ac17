package foreman

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/rawfile"
	"sitebox/internal/wire"
)

// entry is a step as it stood at some moment. The journal is a series of them, as frames, of the spool's version.
type entry struct {
	Step api.Step
	// OverJobMemory is as in step.Result.
	OverJobMemory string `cbor:",omitempty"`
	// The rest is left out once the step has ended.
	Key     string     `cbor:",omitempty"`
	Overlap bool       `cbor:",omitempty"`
	Layout  api.Layout `cbor:",omitzero"`
}

func appendTo(journal string, e entry) error {
	file, err := os.OpenFile(journal, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	before, err := file.Stat()
	if err == nil {
		if err = wire.WriteFrame(file, e); err != nil { // half an entry would hide all that follow
			err = errors.Join(err, file.Truncate(before.Size()))
		}
	}
	return errors.Join(err, file.Close())
}

// readJournal returns the last entry of each step, in order. It cuts off an entry that was left half written.
func readJournal(journal string) ([]entry, error) {
	data, err := rawfile.Read(journal)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	last := map[api.StepID]entry{}
	for rest := bytes.NewReader(data); rest.Len() > 0; {
		good := len(data) - rest.Len()
		var e entry
		if err = wire.ReadFrame(rest, len(data), &e); err != nil {
			err = errors.Join(err, os.Truncate(journal, int64(good)))
			break
		}
		last[e.Step.ID] = e
	}
	return slices.SortedFunc(maps.Values(last), func(a, b entry) int { return int(a.Step.ID - b.Step.ID) }), err
}
