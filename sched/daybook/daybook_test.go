package daybook

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/sched/store"
)

// The graph and the users' sums must both come to what the jobs held within the day, whenever each was entered.
func TestTheBookAgreesWithPlainSums(t *testing.T) {
	for seed := range uint64(30) {
		dice := rand.New(rand.NewPCG(seed, 1))
		within := func(d time.Duration) time.Duration { return time.Duration(dice.Int64N(int64(d))) }
		now := api.Time(1_700_000_000_000).Add(within(time.Hour))
		var ended, running Book
		var cpuHours, gpuHours float64
		var endings int
		for range 200 {
			cpus := 1 + dice.IntN(8)
			job := api.Job{
				User: api.User{Name: string(rune('a' + dice.IntN(3)))}, Started: now.Add(-within(60 * time.Hour)),
				Shares: []api.Share{{CPUs: ranges.Set{{Last: cpus - 1}}}, {GPUs: ranges.Of(0, 1)}},
			}
			until := min(now, job.Started.Add(within(30*time.Hour)))
			if until == now {
				running.Enter(&job, now)
			} else {
				job.Ended = until
				ended.Enter(&job, until.Add(within(now.Sub(until))))
			}
			if hours := until.Sub(max(job.Started, From(now))).Hours(); hours >= 0 {
				cpuHours, gpuHours = cpuHours+float64(cpus)*hours, gpuHours+2*hours
				if job.Ended != 0 {
					endings++
				}
			}
		}
		day := Sum(now, &ended, &running)
		var graph, byUser float64
		for i, cpus := range day.CPUs {
			graph += float64(cpus) * min(every, now.Sub(day.From)-time.Duration(i)*every).Hours()
		}
		for _, u := range day.Users {
			byUser, endings = byUser+u.GPUHours, endings-u.Ended
		}
		if math.Abs(graph-cpuHours) > 0.1 || math.Abs(byUser-gpuHours) > 0.1 || endings != 0 {
			t.Fatalf("seed %d: %g CPU hours for %g, %g GPU hours for %g, and %d endings missed", seed, graph, cpuHours, byUser, gpuHours, endings)
		}
		if Sum(now.Add(25*time.Hour), &ended); len(ended.entries) > 0 {
			t.Fatalf("seed %d: %d entries outlive the day", seed, len(ended.entries))
		}
	}
}

// BenchmarkFirstReading is what the first look at the page costs a new scheduler, after a day of 100,000 jobs.
func BenchmarkFirstReading(b *testing.B) {
	history, err := store.OpenHistory(filepath.Join(b.TempDir(), "history.db"))
	if err != nil {
		b.Fatal(err)
	}
	defer history.Close()
	now := api.At(time.Unix(1_800_000_000, 0))
	for i := range 100_000 {
		ended := now.Add(-time.Duration(i) * time.Second / 2)
		history.Add(uint64(i+1), []api.Job{{
			ID: api.JobID(i + 1), User: api.User{Name: fmt.Sprint("user", i%20)}, State: api.Completed, Started: ended.Add(-time.Hour), Ended: ended,
			Spec: &api.Spec{Name: "sweep", WorkDir: "/home/user/project"}, Shares: []api.Share{{Node: "n1", CPUs: ranges.Of(0)}},
			Steps: make([]api.Step, 2), Trace: api.Trace{Every: time.Minute, Samples: make([]api.Sample, 60)},
		}})
	}
	if err := history.Flush(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		var book Book
		if err := history.Since(b.Context(), 0, From(now), func(row store.Row) { book.Enter(&row.Job, now) }); err != nil {
			b.Fatal(err)
		}
	}
}
