package owner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"sitebox/internal/api"
)

func TestHours(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const layout = "Mon 2006-01-02 15:04"
	for _, c := range []struct{ entries, at, want string }{
		{"18:00-08:00;Sat-Sun", "Fri 2025-03-21 17:59", "false until Fri 2025-03-21 18:00"},
		{"18:00-08:00;Sat-Sun", "Fri 2025-03-21 18:00", "true until Mon 2025-03-24 08:00"},
		{"18:00-08:00;Sat-Sun", "Sat 2025-03-29 12:00", "true until Mon 2025-03-31 08:00"}, // the clocks go forward
		{"Sun 02:15-02:45", "Sat 2025-03-29 12:00", "false until Sun 2025-04-06 02:15"},    // and skip these
		{" Monday – FRIDAY  6 pm - 7:30am ", "Sat 2025-03-22 07:00", "true until Sat 2025-03-22 07:30"},
		{"fri-mon", "Tue 2025-03-25 00:00", "false until Fri 2025-03-28 00:00"},
		{"Tu, Thurs 9:00-24:00", "Tue 2025-03-25 23:59", "true until Wed 2025-03-26 00:00"},
		{"00:00-24:00", "Tue 2025-03-25 12:00", "true until Mon 0001-01-01 00:00"},
	} {
		h, err := parseHours(strings.Split(c.entries, ";"))
		at, _ := time.ParseInLocation(layout, c.at, berlin)
		if got := fmt.Sprint(h.lends(at), " until ", h.change(at).Format(layout)); err != nil || got != c.want {
			t.Errorf("%s at %s: got %s, %v; want %s", c.entries, c.at, got, err, c.want)
		}
	}
}

func TestBadTerms(t *testing.T) {
	for want, terms := range map[string]Terms{
		"negative":            {KeepCores: -1},
		"is not a size":       {KeepMemory: "lots"},
		"there is no -1":      {KeepGPUs: []int{-1}},
		"is empty":            {Hours: []string{" "}},
		`has "nights"`:        {Hours: []string{"nights"}},
		`has "s"`:             {Hours: []string{"S 10:00-11:00"}},
		`"9-5" lacks a start`: {Hours: []string{"9-5"}},
		`"18:00" lacks`:       {Hours: []string{"18:00"}},
		"ends when it starts": {Hours: []string{"8am-08:00"}},
	} {
		if err := terms.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", terms, err, want)
		}
	}
}

func TestAnyHoursThatParseLendSomeTime(t *testing.T) {
	words := strings.Fields("mon Sat su - - , 0:00 24:00 23:59 12am 12pm 25:00 7 : é")
	dice, parsed := rand.New(rand.NewPCG(1, 0)), 0
	for range 5000 {
		var entry string
		for range 1 + dice.IntN(5) {
			entry += words[dice.IntN(len(words))]
		}
		h, err := parseHours([]string{entry})
		if err != nil {
			continue
		}
		now := time.Unix(dice.Int64N(2e9), 0).UTC()
		if parsed++; !h.lends(now) && (!h.lends(h.change(now)) || h.change(now).Sub(now) > 7*24*time.Hour) {
			t.Fatalf("%q at %v next lends at %v", entry, now, h.change(now))
		}
	}
	if parsed < 100 {
		t.Errorf("only %d parsed", parsed)
	}
}

func TestKept(t *testing.T) {
	h := api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 2, Memory: 16000, GPUs: make([]api.GPU, 2)}
	for want, terms := range map[string]Terms{
		"{ 0 }":         {},
		"{0-3 8192 1}":  {KeepCores: 2, KeepMemory: "8G", KeepGPUs: []int{1}},
		"{0-7 16000 0}": {KeepCores: 1 << 62, KeepMemory: "1T", KeepGPUs: []int{0, 5}},
	} {
		if got := fmt.Sprint(terms.Kept(h)); got != want {
			t.Errorf("%+v: got %s, want %s", terms, got, want)
		}
	}
}
