package clock

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
)

// ParseNext reads an instant. A time with no date, or a date with no year, is the next such.
func (c *Clock) ParseNext(text string) (api.Time, error) { return c.parse(text, true) }

// ParsePast reads an instant. A time with no date is today's, and a date with no year is in the last twelve months.
func (c *Clock) ParsePast(text string) (api.Time, error) { return c.parse(text, false) }

func (c *Clock) parse(text string, ahead bool) (api.Time, error) {
	base, offset := cutOffset(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	t, ok := c.instant(base, ahead)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a time: write it like 2030-01-31T16:00, 16:00, tomorrow or now+2hours", text)
	}
	return max(1, api.At(t.Add(offset))), nil // zero would mean that no time was given
}

// cutOffset parts "now+2hours" into "now" and the duration. What has no sensible offset is left whole.
func cutOffset(text string) (base string, offset time.Duration) {
	m := regexp.MustCompile(`^([a-z]+) ?([+-]) ?(\d{1,9}) ?([a-z]*)$`).FindStringSubmatch(text)
	if m == nil {
		return text, 0
	}
	const longest = 100 * 365 * 24 * time.Hour
	count := time.Duration(integer(m[2] + m[3]))
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"seconds", time.Second}, {"minutes", time.Minute}, {"hours", time.Hour}, {"days", 24 * time.Hour}, {"weeks", 7 * 24 * time.Hour}} {
		if strings.HasPrefix(unit.name, m[4]) && count.Abs() < longest/unit.size {
			return m[1], count * unit.size
		}
	}
	return text, 0
}

func (c *Clock) instant(text string, ahead bool) (time.Time, bool) {
	if text == "now" {
		return c.Now.Truncate(time.Second), true
	}
	if digits, ok := strings.CutPrefix(text, "uts"); ok {
		seconds, err := strconv.ParseUint(digits, 10, 36)
		return time.Unix(int64(seconds), 0), err == nil
	}
	dateText, hms, ok := cutTimeOfDay(text)
	day, dateOK := c.day(dateText, ahead)
	on := func(daysLater int) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day()+daysLater, hms[0], hms[1], hms[2], 0, c.Now.Location())
	}
	if dateText == "" && ahead && !on(0).After(c.Now) {
		return on(1), ok && text != ""
	}
	return on(0), ok && dateOK && text != ""
}

// cutTimeOfDay takes the hour, minute and second out of text. They are zero if it has none.
func cutTimeOfDay(text string) (rest string, hms [3]int, ok bool) {
	text = strings.NewReplacer("midnight", "0:00", "elevenses", "11:00", "noon", "12:00", "fika", "15:00", "teatime", "16:00").Replace(text)
	text = regexp.MustCompile(`\dt\d\d$`).ReplaceAllString(text, "$0:00")
	m := regexp.MustCompile(`(?:^|[ t-])(\d\d?)(?::(\d\d)(?::(\d\d))?(?: ?([ap]m))?| ?([ap]m))(?: |$)`).FindStringSubmatch(text)
	if m == nil {
		return text, hms, true
	}
	hms, half := [3]int{integer(m[1]), integer(m[2]), integer(m[3])}, m[4]+m[5]
	ok = hms[0] < 24 && hms[1] < 60 && hms[2] < 60 && (half == "" || hms[0] >= 1 && hms[0] <= 12)
	if half != "" {
		hms[0] %= 12
	}
	if half == "pm" {
		hms[0] += 12
	}
	return strings.Replace(text, m[0], "", 1), hms, ok
}

// day reads a date. Only the year, month and day of the result count.
func (c *Clock) day(text string, ahead bool) (time.Time, bool) {
	today := date(c.Now)
	switch text {
	case "", "today":
		return today, true
	case "tomorrow":
		return today.AddDate(0, 0, 1), true
	case "yesterday":
		return today.AddDate(0, 0, -1), true
	}
	for _, layout := range []string{"2006-1-2", "1/2/06", "1.2.06", "010206", "1/2/2006"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	for _, layout := range []string{"1/2", "1.2", "0102"} {
		t, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		year, thisYears := today.Year(), t.AddDate(today.Year(), 0, 0)
		if ahead && thisYears.Before(today) {
			year++
		} else if !ahead && t.Month() > today.Month() {
			year--
		}
		dated := t.AddDate(year, 0, 0)
		return dated, dated.Day() == t.Day() // not so for the 29th of February in a common year
	}
	return today, false
}

// integer converts digits that a pattern has matched, or none.
func integer(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
