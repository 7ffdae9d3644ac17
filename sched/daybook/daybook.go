// Package daybook sums what jobs held over the last day, by quarter of an hour and by user.
//
// A job that has ended is entered once, so a reading costs by the number of users and of
// running jobs, however many have ended. It reads no clock.
package daybook

import (
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/efficiency"
)

const (
	every = 15 * time.Minute
	slots = 96
)

// Book is empty when zero.
type Book struct{ entries map[key]entry }

type key struct {
	slot int64 // counted from the epoch
	user string
}

// entry is in hours. A job's end is entered in the slot in which it ended.
type entry struct {
	cpus, gpus float64
	ended      int
	held, busy float64
}

func slotOf(t api.Time) int64 { return int64(t) / every.Milliseconds() }

func startOf(slot int64) api.Time { return api.Time(slot * every.Milliseconds()) }

// From returns the start of the day that ends now.
func From(now api.Time) api.Time { return startOf(slotOf(now) - slots + 1) }

// Enter adds a job, as far as it has run by now.
func (b *Book) Enter(j *api.Job, now api.Time) {
	if j.Started == 0 {
		return
	}
	var cpus, gpus float64
	for _, share := range j.Shares {
		cpus, gpus = cpus+float64(share.CPUs.Len()), gpus+float64(share.GPUs.Len())
	}
	from, until := max(j.Started, From(now)), now
	if j.Ended != 0 {
		until = min(j.Ended, now)
		b.change(slotOf(until), j, func(e *entry) {
			report := efficiency.Of(j, now)
			e.ended, e.held, e.busy = e.ended+1, e.held+cpus*report.Wall.Hours(), e.busy+report.CPUTime.Hours()
		})
	}
	for slot := slotOf(from); startOf(slot) < until; slot++ {
		hours := max(0, min(until, startOf(slot+1)).Sub(max(from, startOf(slot))).Hours())
		b.change(slot, j, func(e *entry) { e.cpus, e.gpus = e.cpus+cpus*hours, e.gpus+gpus*hours })
	}
}

func (b *Book) change(slot int64, j *api.Job, edit func(*entry)) {
	if b.entries == nil {
		b.entries = map[key]entry{}
	}
	at := key{slot, j.User.Name}
	e := b.entries[at]
	edit(&e)
	b.entries[at] = e
}

// Sum reads the day that ends now from some books, which forget what came before it.
func Sum(now api.Time, books ...*Book) api.DayUse {
	day := api.DayUse{From: From(now), Every: every, CPUs: make([]float32, slots), GPUs: make([]float32, slots)}
	first, users := slotOf(day.From), map[string]api.UserUse{}
	for _, b := range books {
		for at, e := range b.entries {
			if at.slot < first {
				delete(b.entries, at)
			}
			if at.slot < first || at.slot >= first+slots {
				continue
			}
			if hours := min(every, now.Sub(startOf(at.slot))).Hours(); hours > 0 {
				day.CPUs[at.slot-first] += float32(e.cpus / hours)
				day.GPUs[at.slot-first] += float32(e.gpus / hours)
			}
			u := users[at.user]
			users[at.user] = api.UserUse{
				Name: at.user, CPUHours: u.CPUHours + e.cpus, GPUHours: u.GPUHours + e.gpus,
				Ended: u.Ended + e.ended, EndedHours: u.EndedHours + e.held, BusyHours: u.BusyHours + e.busy,
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		day.Users = append(day.Users, users[name])
	}
	return day
}
