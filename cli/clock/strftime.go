package clock

import (
	"strconv"
	"strings"
	"time"
)

// strftime formats t as the C function does in the C locale, with the flags -, _, 0 and ^.
func strftime(format string, t time.Time) string {
	var b strings.Builder
	for {
		literal, spec, found := strings.Cut(format, "%")
		b.WriteString(literal)
		rest := strings.TrimLeft(spec, "-_0^EO")
		if rest == "" {
			if found {
				b.WriteString("%" + spec)
			}
			return b.String()
		}
		flags := spec[:len(spec)-len(rest)]
		text, ok := convert(rest[0], flags, t)
		if !ok {
			text = "%" + flags + rest[:1]
		} else if strings.Contains(flags, "^") {
			text = strings.ToUpper(text)
		}
		b.WriteString(text)
		format = rest[1:]
	}
}

func convert(letter byte, flags string, t time.Time) (text string, ok bool) {
	if layout := layoutOf(letter); layout != "" {
		return t.Format(layout), true
	}
	if i := strings.IndexByte("nt%", letter); i >= 0 {
		return "\n\t%"[i : i+1], true
	}
	n, width := number(letter, t)
	text, pad := strconv.Itoa(n), "0"
	switch {
	case strings.Contains(flags, "-"):
		pad = ""
	case strings.Contains(flags, "_") || strings.IndexByte("ekl", letter) >= 0 && !strings.Contains(flags, "0"):
		pad = " "
	}
	return strings.Repeat(pad, max(0, width-len(text))) + text, width > 0
}

// layoutOf returns package time's layout for a conversion that is not a plain number.
func layoutOf(letter byte) string {
	return [256]string{
		'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'D': "01/02/06", 'x': "01/02/06",
		'F': time.DateOnly, 'p': "PM", 'P': "pm", 'r': "03:04:05 PM", 'R': "15:04", 'T': time.TimeOnly, 'X': time.TimeOnly,
		'z': "-0700", 'Z': "MST",
	}[letter]
}

// number returns the value and width of a numeric conversion. The width is 0 if there is none.
func number(letter byte, t time.Time) (n, width int) {
	weekYear, week := t.ISOWeek()
	hour, sinceSunday := (t.Hour()+11)%12+1, int(t.Weekday())
	sinceMonday := (sinceSunday + 6) % 7
	conversion := [256][2]int{
		'C': {t.Year() / 100, 2}, 'y': {t.Year() % 100, 2}, 'Y': {t.Year(), 1}, 'g': {weekYear % 100, 2}, 'G': {weekYear, 1},
		'm': {int(t.Month()), 2}, 'd': {t.Day(), 2}, 'e': {t.Day(), 2}, 'j': {t.YearDay(), 3},
		'V': {week, 2}, 'U': {(t.YearDay() + 6 - sinceSunday) / 7, 2}, 'W': {(t.YearDay() + 6 - sinceMonday) / 7, 2},
		'u': {sinceMonday + 1, 1}, 'w': {sinceSunday, 1}, 'H': {t.Hour(), 2}, 'k': {t.Hour(), 2}, 'I': {hour, 2}, 'l': {hour, 2},
		'M': {t.Minute(), 2}, 'S': {t.Second(), 2}, 's': {int(t.Unix()), 1},
	}[letter]
	return conversion[0], conversion[1]
}
