package units

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTimeLimits(t *testing.T) {
	for text, want := range map[string]string{
		"5": "5:00", "90": "1:30:00", "5:30": "6:00", "0:01": "1:00", "04:00:01": "4:01:00", "36:00:00": "1-12:00:00",
		"2-0": "2-00:00:00", "2-": "2-00:00:00", "0-2:00": "2:00:00", "1-2:30": "1-02:30:00", "1-02:03:00": "1-02:03:00", "600": "10:00:00",
		"0": "UNLIMITED", "infinite": "UNLIMITED", "-1": "UNLIMITED",
	} {
		if got, err := ParseTimeLimit(text); err != nil || FormatTimeLimit(got) != want {
			t.Errorf("%q is %s, %v; want %s", text, FormatTimeLimit(got), err, want)
		}
	}
	for _, text := range []string{"", "1h", "1:2:3:4", "1-2:3:4:5", "soon", "-5", "1--", "1:", "1.5", "99999999999999999"} {
		if got, err := ParseTimeLimit(text); err == nil {
			t.Errorf("%q is %v, want an error", text, got)
		}
	}
}

func TestDurationsSurviveBothFormats(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		d := time.Duration(dice.Int64N(1<<dice.IntN(25))) * time.Second
		for _, text := range []string{FormatTimeLimit(d), FormatClock(d)} {
			if got, err := ParseDuration(text); err != nil || got != d {
				t.Fatalf("%v is written %s and read as %v, %v", d, text, got, err)
			}
		}
	}
}

func TestMemory(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "100": "100M", "1500mb": "1500M", "2Gb": "2G", "2GiB": "2G", "204800K": "200M", "1K": "1M",
		"1.5G": "1.50G", "1T": "1T", "512": "512M",
	} {
		if got, err := ParseMemory(text); err != nil || FormatMemory(got) != want {
			t.Errorf("%q is %s, %v; want %s", text, FormatMemory(got), err, want)
		}
	}
	for _, text := range []string{"", "G", "lots", "-1", "1B", "1GG", "1e3", "1,5G", "99999999999T"} {
		if got, err := ParseMemory(text); err == nil {
			t.Errorf("%q is %d, want an error", text, got)
		}
	}
	if got := FormatBytesIn(1500<<20, 'G'); got != "1.46G" {
		t.Errorf("1500M is %s, want 1.46G", got)
	}
}

func TestSignals(t *testing.T) {
	for text, want := range map[string]int{"USR1": 10, "sigterm": 15, "9": 9, "0": 0, "65": 0, "NOSUCH": 0} {
		if got, err := ParseSignal(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
}
