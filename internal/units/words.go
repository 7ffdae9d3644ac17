package units

import (
	"fmt"
	"time"
)

// Count writes a number of things whose plural ends in s.
func Count[N int | time.Duration](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprintf("%d %s", n, thing)
}

// FormatRoughly writes a length of time for a sentence, in its two largest units: "2 days 3 hours", "5 minutes".
func FormatRoughly(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeName, smallName string) string {
		rounded := d.Round(small)
		if rounded%large == 0 {
			return Count(rounded/large, largeName)
		}
		return Count(rounded/large, largeName) + " " + Count(rounded%large/small, smallName)
	}
	switch {
	case d.Round(time.Minute) >= day:
		return two(day, time.Hour, "day", "hour")
	case d.Round(time.Minute) >= time.Hour:
		return two(time.Hour, time.Minute, "hour", "minute")
	case d >= time.Minute:
		return Count(d.Round(time.Minute)/time.Minute, "minute")
	}
	return Count(max(0, d.Round(time.Second)/time.Second), "second")
}
