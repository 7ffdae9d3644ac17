package user

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/scratch"
)

// Sweep picks files in $SCRATCH.
type Sweep struct {
	// User is empty for all.
	User string
	// Path, if set, is a clean path within $SCRATCH.
	Path string
	// Unused picks what has not been used for that long. Zero picks all.
	Unused time.Duration
	DryRun bool
}

// Sweep removes the files that s picks, and the directories that it picks and that leaves empty.
func (r Root) Sweep(ctx context.Context, s Sweep) ([]api.ScratchPurged, error) {
	owners, err := r.owners()
	var all []api.ScratchPurged
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		if s.User != "" && s.User != name {
			continue
		}
		cutoff := time.Now().Add(-s.Unused)
		all = append(all, r.sweep(ctx, name, owners[name], s.DryRun, func(f *scratch.File) bool {
			return (s.Unused == 0 || unusedSince(f, cutoff)) && (s.Path == "" || strings.HasPrefix(f.Path()+"/", s.Path+"/"))
		}))
	}
	return all, err
}

// unusedSince spares the warning, which would otherwise be a reason for the next.
func unusedSince(f *scratch.File, cutoff time.Time) bool {
	return f.Used().Before(cutoff) && f.Name != warningName
}

func (r Root) sweep(ctx context.Context, name string, owner scratch.Owner, dryRun bool, pick func(*scratch.File) bool) api.ScratchPurged {
	purged := api.ScratchPurged{User: name}
	err := owner.Walk(ctx, r.Path(name), func(f *scratch.File) {
		if !pick(f) {
			return
		}
		if f.IsDir() {
			if !dryRun {
				_ = unix.Unlinkat(f.Dir, f.Name, unix.AT_REMOVEDIR) // it stays if anything in it does
			}
			return
		}
		if !dryRun {
			if err := unlink(f); err != nil {
				purged.Trouble = fmt.Sprintf("cannot remove %q: %v", f.Path(), err)
				return
			}
		}
		if f.AddTo(&purged.Tally); len(purged.Paths) < api.MaxScratchPaths {
			purged.Paths = append(purged.Paths, []byte(f.Path()))
		}
	})
	if err != nil {
		purged.Trouble = err.Error()
	}
	return purged
}

// unlink copes with a read-only directory, such as package managers leave.
func unlink(f *scratch.File) error {
	err := unix.Unlinkat(f.Dir, f.Name, 0)
	var dir unix.Stat_t
	if err != nil && unix.Fstat(f.Dir, &dir) == nil && dir.Mode&0o200 == 0 && unix.Fchmod(f.Dir, dir.Mode|0o200) == nil {
		return unix.Unlinkat(f.Dir, f.Name, 0)
	}
	return err
}
