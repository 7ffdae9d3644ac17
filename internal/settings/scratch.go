package settings

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"sitebox/internal/units"
)

// Scratch is about jobs' TMPDIR and users' $SCRATCH. Its zero value means the same as its defaults.
type Scratch struct {
	PrivateTmp bool  `toml:"private_tmp" comment:"Gives each job a /tmp and a /dev/shm of its own. It needs root."`
	KeepFree   Space `toml:"keep_free" comment:"How much of a node's scratch disk jobs must leave free. With none: 5%, but at most 5G."`

	Root         string `toml:"root" comment:"Where each user's $SCRATCH goes, on every node. It may be a shared disk. If empty, beside each node's TMPDIRs."`
	Quota        Space  `toml:"quota" comment:"How much one user may keep in $SCRATCH, on all nodes together, before their new jobs wait."`
	PurgeAfter   Span   `toml:"purge_after" comment:"Files in $SCRATCH that have not been used for this long are removed. With none, nothing is."`
	PurgeWarning Span   `toml:"purge_warning" comment:"How long before a purge the user is warned. With none: 7d, but at most half of purge_after."`
}

// Warning returns how long a user has between the warning and the purge.
func (s Scratch) Warning() time.Duration {
	return cmp.Or(s.PurgeWarning.Std(), min(7*day, s.PurgeAfter.Std()/2))
}

func (s Scratch) check() error {
	return cmp.Or(
		unless(s.Root == "" || filepath.IsAbs(s.Root) && filepath.Clean(s.Root) != "/", "scratch.root must be a directory's path from /, not %q", s.Root),
		unless(!strings.ContainsAny(s.Root, "\n\x00"), "scratch.root cannot hold a line break"),
		unless(s.Quota >= 0 && s.KeepFree >= 0, "scratch.quota and scratch.keep_free cannot be negative"),
		checkSpan("scratch.purge_after", s.PurgeAfter), checkSpan("scratch.purge_warning", s.PurgeWarning),
		unless(s.PurgeAfter == 0 || s.PurgeWarning <= s.PurgeAfter, "scratch.purge_warning cannot be longer than scratch.purge_after"))
}

// checkSpan catches a number without a unit too, which a document's decoder takes for nanoseconds.
func checkSpan(key string, s Span) error {
	return unless(s == 0 || s >= shortestTimeout, `%s must be "none" or at least %s, with its unit, such as "5m" or "30d"`, key, shortestTimeout)
}

// Space is an amount of disk in MiB, written as "500M", "2T" or "none".
type Space int64

// Bytes converts to bytes.
func (s Space) Bytes() int64 { return int64(s) << 20 }

func (s Space) String() string {
	if s == 0 {
		return "none"
	}
	return units.FormatMemory(int64(s))
}

// MarshalText implements encoding.TextMarshaler.
func (s Space) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Space) UnmarshalText(raw []byte) error {
	text := strings.ToLower(strings.ReplaceAll(string(raw), " ", ""))
	if text == "none" || text == "unlimited" {
		text = "0"
	}
	size, err := units.ParseMemory(text)
	if err == nil {
		*s = Space(size)
	}
	return err
}
