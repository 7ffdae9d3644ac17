// Package hostlist reads and writes lists of machines such as "login,n[01-04,07]".
package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Bounds on what a few characters may expand to.
const (
	MaxNames      = 1 << 18
	MaxNameLength = 255
	maxDigits     = 18 // so that every number fits an int64
)

// Expand returns the names in a list, in order and with repeats. Commas or
// white space part the entries, and an entry may have several brackets.
func Expand(list string) ([]string, error) {
	var names []string
	for _, entry := range entries(list) {
		more, err := expandEntry(entry, MaxNames-len(names))
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", entry, err)
		}
		names = append(names, more...)
	}
	return names, nil
}

// entries splits a list at the separators that are outside brackets.
func entries(list string) []string {
	var all []string
	start, inside := 0, false
	for i, r := range list + "," {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case i == len(list) || !inside && separates(r):
			if i > start {
				all = append(all, list[start:i])
			}
			start = i + len(string(r))
		}
	}
	return all
}

func separates(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) }

var errTooMany = fmt.Errorf("it has more than %d names", MaxNames)

func expandEntry(entry string, room int) ([]string, error) {
	names := []string{""}
	for entry != "" {
		parts, rest, err := nextParts(entry, room)
		if err != nil {
			return nil, err
		}
		if len(names)*len(parts) > room {
			return nil, errTooMany
		}
		longer := make([]string, 0, len(names)*len(parts))
		for _, name := range names {
			for _, part := range parts {
				if len(name)+len(part) > MaxNameLength {
					return nil, fmt.Errorf("a name is longer than %d bytes", MaxNameLength)
				}
				longer = append(longer, name+part)
			}
		}
		names, entry = longer, rest
	}
	return names, nil
}

// nextParts reads one bracket, or the text up to the next, and returns what it stands for.
func nextParts(entry string, room int) (parts []string, rest string, err error) {
	switch at := strings.IndexAny(entry, "[]"); {
	case at < 0:
		return []string{entry}, "", nil
	case at > 0:
		return []string{entry[:at]}, entry[at:], nil
	}
	inner, rest, closed := strings.Cut(entry[1:], "]")
	if entry[0] != '[' || !closed {
		return nil, "", fmt.Errorf("its brackets do not match")
	}
	for span := range strings.SplitSeq(inner, ",") {
		span = strings.TrimSpace(strings.NewReplacer("\u2013", "-", "\u2212", "-").Replace(span))
		firstText, lastText, ranged := strings.Cut(span, "-")
		if !ranged {
			lastText = firstText
		}
		first, firstOK := number(firstText)
		last, lastOK := number(lastText)
		if !firstOK || !lastOK || last < first {
			return nil, "", fmt.Errorf("%.40q is neither a number nor a rising range", span)
		}
		if last-first >= int64(room-len(parts)) {
			return nil, "", errTooMany
		}
		for n := first; n <= last; n++ {
			parts = append(parts, padded(n, len(firstText)))
		}
	}
	return parts, rest, nil
}

func number(digits string) (int64, bool) {
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), err == nil && len(digits) <= maxDigits
}

func padded(n int64, width int) string { return fmt.Sprintf("%0*d", width, n) }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// Fold writes names as a list, in the order given. Expand reverses it.
func Fold(names []string) string {
	var out []string
	for len(names) > 0 {
		prefix, digits := splitNumber(names[0])
		run := []string{digits}
		for digits != "" && len(run) < len(names) {
			nextPrefix, next := splitNumber(names[len(run)])
			if nextPrefix != prefix || next == "" {
				break
			}
			run = append(run, next)
		}
		if len(run) == 1 {
			out = append(out, names[0])
		} else {
			out = append(out, prefix+"["+foldNumbers(run)+"]")
		}
		names = names[len(run):]
	}
	return strings.Join(out, ",")
}

// Tidy returns a list with its names sorted, and each once.
func Tidy(list string) (string, error) {
	names, err := Expand(list)
	slices.SortFunc(names, Compare)
	return Fold(slices.Compact(names)), err
}

// splitNumber parts a name from the digits that end it, if they can go in a bracket.
func splitNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRightFunc(name, isDigit)
	if len(name)-len(prefix) > maxDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

func foldNumbers(numbers []string) string {
	var spans []string
	for len(numbers) > 0 {
		first, _ := number(numbers[0])
		n := 1
		for n < len(numbers) && numbers[n] == padded(first+int64(n), len(numbers[0])) {
			n++
		}
		span := numbers[0]
		if n > 1 {
			span += "-" + numbers[n-1]
		}
		spans, numbers = append(spans, span), numbers[n:]
	}
	return strings.Join(spans, ",")
}

// Compare orders names with their numbers as numbers, so that n9 comes before n10.
// It returns 0 only for equal names.
func Compare(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		var p, q string
		p, x = nextRun(x)
		q, y = nextRun(y)
		order := 0
		if isDigit(rune(p[0])) && isDigit(rune(q[0])) {
			p, q = strings.TrimLeft(p, "0"), strings.TrimLeft(q, "0")
			order = cmp.Compare(len(p), len(q))
		}
		if order = cmp.Or(order, strings.Compare(p, q), cmp.Compare(min(len(x), 1), min(len(y), 1))); order != 0 {
			return order
		}
	}
	return strings.Compare(a, b)
}

// nextRun cuts off the leading digits, or else all that comes before the next digit.
func nextRun(text string) (run, rest string) {
	digits := isDigit(rune(text[0]))
	end := strings.IndexFunc(text, func(r rune) bool { return isDigit(r) != digits })
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}
