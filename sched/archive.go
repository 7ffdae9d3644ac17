package sched

// A backup is gzip, whose checksum covers it all, of these frames:
//
//	a heading
//	a snapshot: the state, with the cluster's keys, and the scripts and environments of its jobs
//	pages of the history, and an empty one

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

const (
	archiveKind    = "sitebox backup"
	archiveVersion = 1
	maxHeading     = 4 << 10
)

type heading struct {
	Kind    string
	Version int
	Made    api.Time
	// Index is that of the last command in the state.
	Index uint64
}

// Contents sums up a copy of a cluster's state.
type Contents struct {
	Cluster string
	Made    api.Time
	// Jobs counts those that wait or run, and Rows the attempts in the history.
	Nodes, Jobs, Rows int
}

func contentsOf(s *state.State, made api.Time) Contents {
	site := s.Site(made)
	return Contents{Cluster: site.Settings.Cluster, Made: made, Nodes: len(s.Roster.Peers), Jobs: site.Waiting + site.Running}
}

// backup streams a backup from the scheduler. If it fails midway, the stream lacks its end.
func (s *Seat) backup(_ context.Context, req wire.Request, _ wire.None) (func(*wire.Conn), error) {
	if !req.User.Admin {
		return nil, adminOnly("make a backup")
	}
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	if _, gap := l.history.Gap(); gap {
		return nil, wire.Errorf(wire.Conflict, "the scheduler, %s, is still fetching part of the history", l.Node).Hintf("try again in a minute")
	}
	return func(conn *wire.Conn) {
		defer context.AfterFunc(l.ctx, func() { conn.Close() })()
		if err := l.writeArchive(conn); err != nil {
			l.Log.Warn("a backup was not finished", "user", req.User.Name, "from", req.User.Node, "error", err)
		} else {
			l.Log.Info("done by an administrator: make a backup", "user", req.User.Name, "from", req.User.Node)
		}
	}, nil
}

func (l *leader) writeArchive(w io.Writer) error {
	l.copying.Add(1)
	defer l.copying.Add(-1)
	head := heading{Kind: archiveKind, Version: archiveVersion, Made: api.At(clock.Now())}
	var snap *snapshot
	var rest store.Gap
	if err := l.verified(func(s *state.State) {
		snap, head.Index, rest.To = &snapshot{&l.machine, s.Snapshot(), s.Blobs()}, l.index, s.HistoryCursor
	}); err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	out, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed) // the level is good
	if err := errors.Join(wire.WriteFrame(out, head), snap.write(out)); err != nil {
		return err
	}
	for rest.From < rest.To {
		page, err := l.history.Page(l.ctx, rest)
		if err != nil {
			return err
		}
		if rest.From = page.Through; len(page.Rows) > 0 {
			if err := wire.WriteFrame(out, page.Rows); err != nil {
				return err
			}
		}
	}
	return errors.Join(wire.WriteFrame(out, []store.Row{}), out.Close(), buffer.Flush())
}

// CheckArchive reads a backup to its end, and says what is in it.
func CheckArchive(r io.Reader) (Contents, error) {
	_, _, contents, err := readArchive(r, func([]byte) {}, func([]store.Row) error { return nil })
	return contents, err
}

func readArchive(r io.Reader, useBlob func([]byte), useRows func([]store.Row) error) (s *state.State, index uint64, c Contents, err error) {
	var head heading
	in, err := gzip.NewReader(r)
	if err != nil || wire.ReadFrame(in, maxHeading, &head) != nil || head.Kind != archiveKind {
		return nil, 0, c, errors.New("it is not a backup that `sitebox backup` made")
	}
	if head.Version > archiveVersion {
		return nil, 0, c, fmt.Errorf("the backup is in format %d, and this sitebox reads only up to %d: %w", head.Version, archiveVersion, state.ErrTooNew)
	}
	broken := func(err error) (*state.State, uint64, Contents, error) {
		if !errors.Is(err, state.ErrTooNew) {
			err = fmt.Errorf("the backup is damaged or cut short: %w", err)
		}
		return nil, 0, c, err
	}
	if s, err = loadSnapshot(in, useBlob); err != nil {
		return broken(err)
	}
	for c = contentsOf(s, head.Made); ; {
		var rows []store.Row
		if err := wire.ReadFrame(in, wire.MaxReply, &rows); err != nil {
			return broken(err)
		} else if len(rows) == 0 {
			break
		}
		if err := useRows(rows); err != nil {
			return nil, 0, c, err
		}
		c.Rows += len(rows)
	}
	if _, err := io.Copy(io.Discard, in); err != nil { // the checksum comes last
		return broken(err)
	}
	return s, head.Index, c, nil
}
