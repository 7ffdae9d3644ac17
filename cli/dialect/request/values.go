package request

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
)

const digits = "0123456789"

// ParseWalltime reads [[[DAYS:]HOURS:]MINUTES:]SECONDS, where an empty field is 0. Nothing in all, or INFINITY, is no limit.
func ParseWalltime(text string) (time.Duration, error) {
	if strings.EqualFold(text, "INFINITY") {
		return units.Unlimited, nil
	}
	whole, fraction, _ := strings.Cut(text, ".")
	fields := strings.Split(whole, ":")
	// A fraction needs a colon before it: 1.5 and 1.30.00 are meant as hours.
	if len(fields) > 4 || strings.Trim(whole, ":") == "" || strings.Trim(whole, digits+":") != "" ||
		fraction != "" && (len(fields) == 1 || strings.Trim(fraction, digits) != "") {
		return 0, fmt.Errorf("%.40q is not a length of time: write HOURS:MINUTES:SECONDS, or seconds alone", text)
	}
	f := append(make([]string, 4-len(fields)), fields...)
	length, err := units.ParseDuration(fmt.Sprintf("0%s-0%s:0%s:0%s", f[0], f[1], f[2], f[3]))
	if err != nil {
		return 0, fmt.Errorf("%.40q is over 100 years: write INFINITY", text)
	}
	return cmp.Or(length, units.Unlimited), nil
}

// FormatWalltime writes HH:MM:SS, with as many hours as it takes.
func FormatWalltime(length time.Duration) string {
	s := int64(length / time.Second)
	return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
}

// ParseSize reads a size such as 4gb or 512M. A number alone counts bytes in both
// dialects, so a small one is surely a slip, which would have the job killed at once.
func ParseSize(text string) (api.MiB, error) {
	if bytes, err := strconv.ParseUint(strings.TrimRight(text, "bB"), 10, 60); err == nil {
		if bytes < 1<<20 && bytes > 0 {
			return 0, fmt.Errorf("%s is a number of bytes: give it a unit, as in %dmb", text, bytes)
		}
		return api.MiB(bytes+1<<20-1) >> 20, nil
	}
	size, err := units.ParseMemory(text)
	if err != nil || strings.Trim(text, digits+".") == "" {
		return 0, fmt.Errorf("%.40q is not a size: write it like 500mb or 4gb", text)
	}
	return size, nil
}

// Size stores what ParseSize makes of a value. ForSlurm, a number alone counts megabytes.
func (r *Request) Size(p *api.MiB) getopt.Setter {
	if r.ForSlurm {
		return getopt.Parsed(p, units.ParseMemory)
	}
	return getopt.Parsed(p, ParseSize)
}

// Walltime stores what ParseWalltime makes of a value. ForSlurm, it is read as --time is.
func (r *Request) Walltime(p *time.Duration) getopt.Setter {
	if r.ForSlurm {
		return getopt.Parsed(p, units.ParseDuration)
	}
	return getopt.Parsed(p, ParseWalltime)
}

// ParseIndices checks the indices of an array, which may end in %N.
func ParseIndices(text string) (string, error) {
	list, _, _ := strings.Cut(text, "%")
	_, err := ranges.Parse(list, math.MaxInt32)
	return text, err
}

// ParseInstant reads [[[[CC]YY]MM]DD]hhmm[.SS]. With parts left out, it is the next such instant after now; but
// one that has a month and a day is in this year, so that a moment just past does not hold a job until the next.
func ParseInstant(text string, now time.Time) (api.Time, error) {
	const layout = "200601021504"
	given, seconds, _ := strings.Cut(text, ".")
	missing := len(layout) - len(given)
	if missing >= 0 && missing <= len("20060102") && missing%2 == 0 {
		lastDay := map[int]int{len("20060102"): 1, len("200601"): 62}[missing]
		for day := range lastDay + 1 {
			full := now.AddDate(0, 0, day).Format(layout)[:missing] + given + cmp.Or(seconds, "00")
			if t, err := time.ParseInLocation(layout+"05", full, now.Location()); err == nil && (lastDay == 0 || !t.Before(now)) {
				return max(1, api.At(t)), nil
			}
		}
	}
	return 0, fmt.Errorf("%.40q is not a time: write hhmm, or CCYYMMDDhhmm as in 203001311600", text)
}

// splitQuoted splits at commas. A value wholly in quotes may hold some, and loses the quotes.
func splitQuoted(list string) []string {
	var entries []string
	for list != "" {
		entry, rest, _ := strings.Cut(list, ",")
		if name, value, _ := strings.Cut(entry, "="); strings.IndexAny(value, `'"`) == 0 {
			if inner, after, closed := strings.Cut(list[len(name)+2:]+",", value[:1]+","); closed {
				entry, rest = name+"="+inner, strings.TrimSuffix(after, ",")
			}
		}
		if entry = strings.TrimLeft(entry, " "); entry != "" {
			entries = append(entries, entry)
		}
		list = rest
	}
	return entries
}
