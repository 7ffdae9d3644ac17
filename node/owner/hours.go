package owner

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

const day, week = 24 * 60, 7 * 24 * 60 // in minutes

// hours tells for each minute of the week, from the start of Sunday, whether the machine is lent. Nil means always.
type hours []bool

// parseHours reads entries of days, times or both. Times that pass midnight go on into the next day.
func parseHours(entries []string) (h hours, err error) {
	if len(entries) > 0 {
		h = make(hours, week)
	}
	for _, entry := range entries {
		if err := h.add(entry); err != nil {
			return nil, fmt.Errorf(`%.60q %w: write it like "Mon-Fri 18:00-08:00", "Sat,Sun" or "10pm-6am"`, entry, err)
		}
	}
	return h, nil
}

func (h hours) add(entry string) error {
	text := strings.NewReplacer("–", "-", "—", "-").Replace(strings.ToLower(entry))
	at := strings.IndexFunc(text, unicode.IsDigit)
	if at < 0 {
		at = len(text)
	}
	dayList, times := strings.TrimSpace(text[:at]), strings.Join(strings.Fields(text[at:]), "")
	if dayList == "" && times == "" {
		return errors.New("is empty")
	}
	days, err := parseDays(dayList)
	if err != nil {
		return err
	}
	from, length, err := parseTimes(times)
	if err != nil {
		return err
	}
	for _, d := range days {
		for minute := range length {
			h[(d*day+from+minute)%week] = true
		}
	}
	return nil
}

func parseDays(list string) (days []int, err error) {
	if list == "" {
		list = "sun-sat"
	}
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, last := dayNamed(from), dayNamed(to)
		if first < 0 || last < 0 {
			return nil, fmt.Errorf("has %.20q where days should be", strings.TrimSpace(part))
		}
		for i := range (last-first+7)%7 + 1 {
			days = append(days, (first+i)%7)
		}
	}
	return days, nil
}

// dayNamed takes two or more of a day's first letters, and returns -1 for anything else.
func dayNamed(name string) int {
	name = strings.TrimSpace(name)
	for d := range 7 {
		if len(name) >= 2 && strings.HasPrefix(strings.ToLower(time.Weekday(d).String()), name) {
			return d
		}
	}
	return -1
}

func parseTimes(text string) (from, length int, err error) {
	if text == "" {
		return 0, day, nil
	}
	start, end, _ := strings.Cut(text, "-")
	from, to := minuteNamed(start), minuteNamed(end)
	switch {
	case from < 0 || to < 0 || from == day:
		return 0, 0, errors.New("lacks a start and an end")
	case from == to:
		return 0, 0, errors.New("ends when it starts")
	case to < from:
		to += day
	}
	return from, to - from, nil
}

// minuteNamed returns -1 for what is not a time of day. A bare number is not: "9-5" could be either of two things.
func minuteNamed(text string) int {
	if text == "24:00" {
		return day
	}
	for _, layout := range []string{"15:04", "3pm", "3:04pm"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Hour()*60 + t.Minute()
		}
	}
	return -1
}

func (h hours) lends(t time.Time) bool {
	return h == nil || h[int(t.Weekday())*day+t.Hour()*60+t.Minute()]
}

// change returns when the machine is next lent, or next not lent: zero if it always is.
// It walks through the minutes, so that a change of the clocks needs no thought.
func (h hours) change(now time.Time) time.Time {
	if !slices.Contains(h, false) {
		return time.Time{}
	}
	t := now.Truncate(time.Minute)
	for lent := h.lends(now); h.lends(t) == lent; {
		t = t.Add(time.Minute)
	}
	return t
}
