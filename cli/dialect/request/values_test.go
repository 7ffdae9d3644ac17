package request

import (
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// check runs a parser over a table in which the zero value stands for a refusal.
func check[T comparable](t *testing.T, parse func(string) (T, error), cases map[string]T) {
	t.Helper()
	var refused T
	for text, want := range cases {
		if got, err := parse(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
}

func TestWalltime(t *testing.T) {
	check(t, ParseWalltime, map[string]time.Duration{
		"90": 90 * time.Second, "10:00": 10 * time.Minute, "100:0:0": 100 * time.Hour, "1::1": time.Hour + time.Second,
		"2:01:00:00": 49 * time.Hour, "0:05.5": 5 * time.Second, "infinity": units.Unlimited, "00:00:00": units.Unlimited,
		"": 0, ":": 0, "1.5": 0, "1.30.00": 0, "-5": 0, "1-00:00": 0, "1:2:3:4:5": 0, "99999999999999999999": 0,
	})
}

func TestSize(t *testing.T) {
	check(t, ParseSize, map[string]api.MiB{
		"4gb": 4096, "954MB": 954, "1.5G": 1536, "1025kB": 2, "1048577": 2, "2097152b": 2,
		"": 0, "4000": 0, "1.5": 0, "-1gb": 0, "4gw": 0, "9999999999999999999999": 0,
	})
}

func TestInstant(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	check(t, func(text string) (string, error) {
		instant, err := ParseInstant(text, now)
		if err != nil {
			return "", err
		}
		return instant.Std().UTC().Format(time.DateTime), nil
	}, map[string]string{
		"1600": "2030-01-31 16:00:00", "1100.30": "2030-02-01 11:00:30", "300900": "2030-03-30 09:00:00",
		"01311159": "2030-01-31 11:59:00", "3102030405": "2031-02-03 04:05:00", "203102030405": "2031-02-03 04:05:00",
		"": "", "16": "", "900": "", "2500": "", "02300900": "", "16:00": "", "1600.5": "",
	})
}
