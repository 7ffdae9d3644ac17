package overview

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
)

// Day is what jobs held in the last day.
type Day struct {
	// CPUs and GPUs are averages over slots of Every seconds, from From.
	From  time.Time `json:"from"`
	Every int64     `json:"every_seconds"`
	CPUs  []float64 `json:"cpus"`
	GPUs  []float64 `json:"gpus"`
	// Users has the heaviest first.
	Users []Use `json:"users"`
}

// Use is one user's part of a Day.
type Use struct {
	Name     string  `json:"name"`
	CPUHours float64 `json:"cpu_hours"`
	GPUHours float64 `json:"gpu_hours"`
	Ended    int     `json:"ended"`
	// Efficiency is the part of their CPUs that the ended jobs kept busy.
	Efficiency *float64 `json:"cpu_efficiency,omitempty"`
}

// DayOf converts the scheduler's sums.
func DayOf(use *api.DayUse) *Day {
	day := &Day{From: instant(use.From), Every: int64(use.Every.Seconds()), Users: []Use{}}
	for i := range use.CPUs {
		day.CPUs, day.GPUs = append(day.CPUs, rounded(float64(use.CPUs[i]))), append(day.GPUs, rounded(float64(use.GPUs[i])))
	}
	for _, u := range use.Users {
		entry := Use{Name: u.Name, CPUHours: rounded(u.CPUHours), GPUHours: rounded(u.GPUHours), Ended: u.Ended}
		if u.EndedHours > 0 {
			entry.Efficiency = new(rounded(u.BusyHours / u.EndedHours))
		}
		day.Users = append(day.Users, entry)
	}
	slices.SortStableFunc(day.Users, func(a, b Use) int {
		return cmp.Or(cmp.Compare(b.GPUHours, a.GPUHours), cmp.Compare(b.CPUHours, a.CPUHours))
	})
	return day
}
