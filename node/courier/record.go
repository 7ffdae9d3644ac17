package courier

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"sitebox/internal/atomicfile"
	"sitebox/internal/wire"
)

// recordVersion covers the records of feeds and copies.
const recordVersion = 1

// The directories of records, among the node's private files. Each record has its feed's or copy's name.
const (
	feedRecords = "feeds"
	copyRecords = "copies"
)

type envelope[T any] struct {
	Version int
	Record  T
}

// save replaces a record, and returns once it is on disk.
func save[T any](c *Courier, kind, name string, record T) error {
	return atomicfile.Write(c.Dir.Private(kind, name), wire.Marshal(envelope[T]{recordVersion, record}), 0o600)
}

func (c *Courier) forget(kind, name string) {
	if err := os.Remove(c.Dir.Private(kind, name)); err != nil {
		c.Log.Warn("cannot remove the record of files that were delivered", "error", err)
	}
}

// load passes each record of a kind to adopt. One that is damaged is passed over.
func load[T any](c *Courier, kind string, adopt func(T)) error {
	dir := c.Dir.Private(kind)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") { // it was being written
			_ = os.Remove(path)
			continue
		}
		var e envelope[T]
		data, err := os.ReadFile(path)
		if err == nil {
			err = wire.Unmarshal(data, &e)
		}
		switch {
		case e.Version > recordVersion:
			return fmt.Errorf("%s is from a later release of sitebox: run that one", path)
		case err != nil:
			c.Log.Error("cannot read where a job's files belong", "record", path, "error", err)
		default:
			adopt(e.Record)
		}
	}
	return err
}
