// Package units reads and writes lengths of time, instants, sizes and signals as Slurm's commands do.
package units

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Unlimited is the time limit that never runs out.
const Unlimited time.Duration = math.MaxInt64

// Day is 24 hours.
const Day = 24 * time.Hour

// longest keeps sums of limits and instants far from overflow.
const longest = 100 * 365 * Day

// ParseDuration reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, to the second.
func ParseDuration(text string) (time.Duration, error) {
	parts, sizes := strings.Split(strings.TrimSpace(text), ":"), []time.Duration{time.Minute, time.Second}
	if days, hours, ok := strings.Cut(parts[0], "-"); ok {
		parts, sizes = append([]string{days, cmp.Or(hours, "0")}, parts[1:]...), []time.Duration{Day, time.Hour, time.Minute, time.Second}
	} else if len(parts) == 3 {
		sizes = []time.Duration{time.Hour, time.Minute, time.Second}
	}
	var total time.Duration
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 63)
		if err != nil || i >= len(sizes) {
			return 0, fmt.Errorf("%.40q is not a length of time: write MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS", text)
		}
		if time.Duration(n) > (longest-total)/sizes[i] {
			return 0, fmt.Errorf("%.40q is over 100 years: write UNLIMITED", text)
		}
		total += time.Duration(n) * sizes[i]
	}
	return total, nil
}

// ParseTimeLimit is ParseDuration rounded up to a minute. UNLIMITED, INFINITE, -1 and 0 are Unlimited.
func ParseTimeLimit(text string) (time.Duration, error) {
	switch strings.ToUpper(strings.TrimSpace(text)) {
	case "UNLIMITED", "INFINITE", "-1":
		return Unlimited, nil
	}
	d, err := ParseDuration(text)
	if err == nil && d == 0 {
		return Unlimited, nil
	}
	return (d + time.Minute - 1).Truncate(time.Minute), err
}

// FormatTimeLimit writes a duration as squeue does: 5:00, 1:30:00, 1-02:03:00 or UNLIMITED.
func FormatTimeLimit(d time.Duration) string {
	text := FormatClock(d)
	if d < time.Hour {
		text = strings.TrimPrefix(text, "00:")
	}
	return strings.TrimPrefix(text, "0")
}

// FormatClock writes a duration as sacct and scontrol do: 00:05:00, 1-02:03:00 or UNLIMITED.
func FormatClock(d time.Duration) string {
	if d == Unlimited {
		return "UNLIMITED"
	}
	s := int64(max(d, 0) / time.Second)
	digits := []byte("00:00:00") // by hand, since a listing has many thousands
	for i, n := range [...]int64{s / 3600 % 24, s / 60 % 60, s % 60} {
		digits[3*i], digits[3*i+1] = '0'+byte(n/10), '0'+byte(n%10)
	}
	text := string(digits)
	if d >= Day {
		return fmt.Sprintf("%d-%s", d/Day, text)
	}
	return text
}
