package scratch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Tenant is a running job.
type Tenant struct {
	Name  string
	Area  *Area
	Owner Owner
	// Limit is its --tmp in bytes, or zero.
	Limit int64
	// Also has the files and directories, if they exist, where its output and results wait on the disk. No Limit covers them.
	Also []string
	PIDs func() []int
	// End ends it in the usual way, with time to tidy up.
	End func(why string)
}

// visitTemporary finds the files that a Limit covers.
func (t Tenant) visitTemporary(ctx context.Context, visit func(*File)) {
	dirs := []string{t.Area.Path(t.Name), filepath.Join(t.Area.private, t.Name)}
	for _, dir := range dirs {
		_ = t.Owner.Walk(ctx, dir, visit) // most jobs have no private /tmp
	}
	visitUnlinked(t, dirs, visit)
}

// visitUnasked finds the rest. What was in Also before some time, as a staged job's inputs were, is left out.
func (t Tenant) visitUnasked(ctx context.Context, since time.Time, visit func(*File)) {
	if t.Limit == 0 {
		t.visitTemporary(ctx, visit)
	}
	ifNew := func(f *File) {
		if f.Changed().After(since) {
			visit(f)
		}
	}
	for _, path := range t.Also {
		var f File
		if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS, &f.Stat) == nil {
			ifNew(&f)
			_ = t.Owner.Walk(ctx, path, ifNew) // unless it is a file
		}
	}
}

// visitUnlinked finds the files that a job has made in dirs and holds open without a name, as tmpfile(3) does.
func visitUnlinked(t Tenant, dirs []string, visit func(*File)) {
	real, err := filepath.EvalSymlinks(dirs[0])
	if err != nil {
		return
	}
	prefixes := []string{real + "/"}
	if _, err := os.Lstat(dirs[1]); err == nil {
		prefixes = append(prefixes, tmp+"/")
	}
	seen := map[uint64]bool{}
	for _, pid := range t.PIDs() {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, link := range links {
			target, _ := os.Readlink(link)
			var f File
			if !strings.HasSuffix(target, " (deleted)") || !hasAnyPrefix(target, prefixes) ||
				unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_BASIC_STATS, &f.Stat) != nil {
				continue
			}
			if f.Stat.Nlink == 0 && !seen[f.Stat.Ino] {
				seen[f.Stat.Ino] = true
				visit(&f)
			}
		}
	}
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
