package api

import (
	"sort"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	// zoneYears is how far ahead the changes of a zone's clocks are spelt out.
	zoneYears = 40
)

// Shift says that from some moment, a zone's clocks are so many seconds ahead of UTC.
type Shift struct {
	_      struct{} `cbor:",toarray"`
	From   Time
	Offset int
}

// ZoneFrom spells out the zone of t, from t on.
func ZoneFrom(t time.Time) (zone []Shift) {
	for last := t.AddDate(zoneYears, 0, 0); !t.IsZero() && t.Before(last); {
		if _, offset := t.Zone(); zone == nil || zone[len(zone)-1].Offset != offset {
			zone = append(zone, Shift{From: At(t), Offset: offset})
		}
		_, end := t.ZoneBounds()
		if !end.IsZero() && !end.After(t) { // as on the last day of a leap year, in a zone that goes by a rule
			end = t.Add(day)
		}
		t = end
	}
	return zone
}

// Period returns how often the reservation recurs, or zero. A Weekday or Weekend one skips some of its days.
func (r *Reservation) Period() time.Duration {
	switch {
	case r.Has(Hourly):
		return time.Hour
	case r.Has(Daily), r.Has(Weekday), r.Has(Weekend):
		return day
	case r.Has(Weekly):
		return week
	}
	return 0
}

// LongestGap returns the most time between two occurrences of a reservation that recurs, changes of the clocks aside.
func (r *Reservation) LongestGap() time.Duration {
	switch {
	case r.Has(Weekday):
		return 3*day - r.Duration
	case r.Has(Weekend):
		return 6*day - r.Duration
	}
	return r.Period() - r.Duration
}

// Window returns the first occurrence that ends after t, or zeros if there is none.
func (r *Reservation) Window(t Time) (from, until Time) {
	period := r.Period()
	if period == 0 {
		if end := r.Start.Add(r.Duration); end > t {
			return r.Start, end
		}
		return 0, 0
	}
	for n := max(0, (t.Sub(r.Start)-r.Duration)/period-1); ; n++ {
		if from, held := r.occurrence(n * period); held && from.Add(r.Duration) > t {
			return from, from.Add(r.Duration)
		}
	}
}

// Ended reports whether no occurrence is left.
func (r *Reservation) Ended(t Time) bool { return r.Period() == 0 && r.Start.Add(r.Duration) <= t }

// Active reports whether t is within an occurrence.
func (r *Reservation) Active(t Time) bool {
	from, until := r.Window(t)
	return from <= t && t < until
}

// occurrence returns when the zone's clocks show the first start plus so long, and whether it is held on that day.
// Of a time that comes twice it takes the first, and one that the clocks skip comes as much later as they skip.
func (r *Reservation) occurrence(later time.Duration) (from Time, held bool) {
	if r.Has(Hourly) {
		return r.Start.Add(later), true
	}
	shown := r.Start.Add(r.offset(r.Start) + later)
	weekday := shown.Std().UTC().Weekday()
	weekend := weekday == time.Saturday || weekday == time.Sunday
	held = !r.Has(Weekday) && !r.Has(Weekend) || r.Has(Weekend) == weekend

	before := r.offset(shown.Add(-2 * day))
	from = shown.Add(-before)
	if after := r.offset(from); r.offset(shown.Add(-after)) == after {
		from = shown.Add(-after)
	}
	return from, held
}

func (r *Reservation) offset(t Time) time.Duration {
	if len(r.Zone) == 0 {
		return 0
	}
	later := sort.Search(len(r.Zone), func(i int) bool { return r.Zone[i].From > t })
	return time.Duration(r.Zone[max(0, later-1)].Offset) * time.Second
}
