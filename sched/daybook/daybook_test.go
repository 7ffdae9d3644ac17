package daybook

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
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
