// Package usage shows what steps have used, in the same columns for sacct and sstat, and fetches it from the nodes of those that run.
package usage

import (
	"fmt"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// Sizes says how to write amounts of memory.
type Sizes struct {
	// unit is one of units.Prefixes, or 0 for whichever suits. Raw leaves sizes as they are stored.
	unit byte
	raw  bool
}

// Options returns the options that choose.
func (s *Sizes) Options() []getopt.Option {
	return []getopt.Option{
		getopt.New("--units=K|M|G|T|P", "show sizes in this unit", getopt.Parsed(&s.unit, parseUnit)),
		getopt.New("--noconvert", "show requests in megabytes, and usage in bytes", getopt.Flag(&s.raw)),
	}
}

func parseUnit(text string) (byte, error) {
	prefix := strings.TrimSuffix(strings.ToUpper(text), "B")
	if len(prefix) != 1 || strings.IndexByte(units.Prefixes, prefix[0]) < 0 {
		return 0, fmt.Errorf("%.40q is not K, M, G, T or P", text)
	}
	return prefix[0], nil
}

// Requested writes memory that was asked for or given.
func (s *Sizes) Requested(mib api.MiB) string {
	switch {
	case s.unit != 0:
		return units.FormatBytesIn(mib<<20, s.unit)
	case s.raw:
		return units.FormatBytesIn(mib<<20, 'M')
	}
	return units.FormatMemory(mib)
}

// measured writes memory that was used.
func (s *Sizes) measured(bytes int64) string {
	switch {
	case s.unit != 0:
		return units.FormatBytesIn(bytes, s.unit)
	case s.raw:
		return plain(bytes)
	}
	return units.FormatBytes(bytes)
}

// moved writes what was read or written.
func (s *Sizes) moved(bytes int64) string {
	if s.unit != 0 || s.raw || bytes == 0 {
		return s.measured(bytes)
	}
	return fmt.Sprintf("%.2fM", float64(bytes)/(1<<20))
}

// energy writes joules in thousands.
func (s *Sizes) energy(joules float64) string {
	if s.raw || joules < 1000 {
		return fmt.Sprintf("%.0f", joules)
	}
	prefixes := units.Prefixes
	for joules /= 1000; joules >= 1000 && len(prefixes) > 1; prefixes = prefixes[1:] {
		joules /= 1000
	}
	return fmt.Sprintf("%.2f%c", joules, prefixes[0])
}

func plain(n int64) string { return strconv.FormatInt(n, 10) }
