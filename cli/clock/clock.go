// Package clock reads and writes instants as Slurm's commands do, in the caller's time zone.
package clock

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"sitebox/internal/api"
)

const standard = "2006-01-02T15:04:05"

// Clock is a time zone and a choice of layout.
type Clock struct {
	// Now is the present, for what is relative to it.
	Now    time.Time
	layout string
}

// New takes the values of TZ and SLURM_TIME_FORMAT. If the second makes no
// sense, it returns an error beside a clock that has the standard layout.
func New(tz, layout string) (*Clock, error) {
	c := &Clock{Now: time.Now().In(zone(tz))}
	switch {
	case layout == "relative" || strings.Contains(layout, "%"):
		c.layout = layout
	case layout != "" && layout != "standard":
		return c, fmt.Errorf("invalid SLURM_TIME_FORMAT = '%s': write standard, relative, or a format for strftime", layout)
	}
	return c, nil
}

// zone finds what TZ names, as the C library would.
func zone(tz string) *time.Location {
	name := strings.TrimPrefix(tz, ":")
	if name == "" || strings.HasPrefix(name, "/") {
		return time.Local
	}
	if named, err := time.LoadLocation(name); err == nil {
		return named
	}
	if ruled, err := time.LoadLocationFromTZData(name, ruleFile(name)); err == nil {
		return ruled
	}
	return time.UTC
}

// ruleFile wraps a POSIX rule such as EST5 in a zone file with no history (RFC 8536),
// which is the one place where package time reads such rules.
func ruleFile(rule string) []byte {
	block := append([]byte("TZif2"), make([]byte, 15+4*4)...) // no indicators, leap seconds or transitions
	block = binary.BigEndian.AppendUint32(block, 1)           // one type of local time
	block = binary.BigEndian.AppendUint32(block, 4)           // four bytes of names
	block = append(block, "\x00\x00\x00\x00\x00\x00UTC\x00"...)
	return fmt.Appendf(nil, "%s%s\n%s\n", block, block, rule)
}

// Format writes an instant, or returns unset for zero.
func (c *Clock) Format(instant api.Time, unset string) string {
	t := instant.Std().In(c.Now.Location())
	switch {
	case instant == 0:
		return unset
	case c.layout == "":
		return t.Format(standard)
	case c.layout == "relative":
		return t.Format(relativeLayout(int(date(t).Sub(date(c.Now)).Hours() / 24)))
	}
	return strftime(c.layout, t)
}

// Heading writes the line that long listings start with.
func (c *Clock) Heading(instant api.Time) string {
	return instant.Std().In(c.Now.Location()).Format("Mon Jan 02 15:04:05 2006")
}

// date returns t's day in a zone where all days are equally long.
func date(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

func relativeLayout(daysAhead int) string {
	switch {
	case daysAhead == 0:
		return "15:04:05"
	case daysAhead == -1:
		return "Ystday 15:04"
	case daysAhead == 1:
		return "Tomorr 15:04"
	case daysAhead > 1 && daysAhead < 7:
		return "Mon 15:04"
	case daysAhead >= -365 && daysAhead <= 365:
		return "2 Jan 15:04"
	}
	return "2 Jan 2006"
}
