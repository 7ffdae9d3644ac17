package settings

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Span is a length of time, written as "90s", "1h30m", "7d" or "none".
type Span time.Duration

// Std converts to the standard type.
func (s Span) Std() time.Duration { return time.Duration(s) }

func (s Span) String() string {
	if s == 0 {
		return "none"
	}
	var text string
	rest := s.Std()
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if rest >= unit.size {
			text += fmt.Sprint(int64(rest/unit.size), unit.name)
			rest %= unit.size
		}
	}
	if rest > 0 {
		text += rest.String()
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. A bare number is refused: it could be seconds or minutes.
func (s *Span) UnmarshalText(raw []byte) error {
	text := strings.ToLower(strings.ReplaceAll(string(raw), " ", ""))
	if text == "none" || text == "unlimited" || text == "infinite" {
		*s = 0
		return nil
	}
	malformed := fmt.Errorf("%q is not a length of time: write it like \"90s\", \"30m\", \"1d12h\" or \"none\"", raw)
	var total time.Duration
	if count, rest, ok := strings.Cut(text, "d"); ok {
		days, err := strconv.ParseUint(count, 10, 15)
		if err != nil {
			return malformed
		}
		total, text = time.Duration(days)*day, "0s"+rest
	}
	rest, err := time.ParseDuration(text)
	if err != nil || rest < 0 || total+rest < 0 {
		return malformed
	}
	*s = Span(total + rest)
	return nil
}
