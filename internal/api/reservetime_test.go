package api

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata" // so that the test needs no zone files
)

// A reservation that recurs must begin whenever package time says that the zone's clocks show its hour.
func TestOccurrencesKeepToTheClocks(t *testing.T) {
	dice := rand.New(rand.NewPCG(8, 8))
	days := map[ReservationFlag]func(first, day time.Weekday) bool{
		Daily:   func(_, _ time.Weekday) bool { return true },
		Weekly:  func(first, day time.Weekday) bool { return day == first },
		Weekday: func(_, day time.Weekday) bool { return day != time.Saturday && day != time.Sunday },
		Weekend: func(_, day time.Weekday) bool { return day == time.Saturday || day == time.Sunday },
	}
	for _, name := range []string{"UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata", "Pacific/Auckland"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, flag := range []ReservationFlag{Daily, Weekly, Weekday, Weekend} {
			first := time.Date(2038, time.Month(1+dice.IntN(12)), 1+dice.IntN(28), 4+dice.IntN(20), 30, 0, 0, zone)
			r := Reservation{Start: At(first), Duration: 2 * time.Hour, Zone: ZoneFrom(first), Flags: []ReservationFlag{flag}}
			at := r.Start.Add(-time.Hour)
			for n := range 1500 {
				want := first.AddDate(0, 0, n)
				if !days[flag](first.Weekday(), want.Weekday()) {
					continue
				}
				from, until := r.Window(at)
				if from != At(want) || !r.Active(until-1) || r.Active(until) {
					t.Fatalf("%s in %s from %v: got %v, want %v", flag, name, first, from.Std().In(zone), want)
				}
				at = until
			}
		}
	}
}

func TestHoursThatAreSkippedOrComeTwice(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	first := time.Date(2030, 1, 1, 2, 30, 0, 0, zone)
	r := Reservation{Start: At(first), Duration: time.Minute, Zone: ZoneFrom(first), Flags: []ReservationFlag{Daily}}
	for day, want := range map[string]string{"2030-03-31": "03:30 CEST", "2030-04-01": "02:30 CEST", "2030-10-27": "02:30 CEST", "2030-10-28": "02:30 CET"} {
		midnight, _ := time.ParseInLocation(time.DateOnly, day, zone)
		if from, _ := r.Window(At(midnight)); from.Std().In(zone).Format(time.DateOnly+" 15:04 MST") != day+" "+want {
			t.Errorf("on %s it begins at %v, want %s", day, from.Std().In(zone), want)
		}
	}
}
