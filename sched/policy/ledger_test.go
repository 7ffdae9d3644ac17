package policy

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"sitebox/internal/api"
)

// The stories of fair share, limits and preemption are in ../state/testdata, where they run through the planner.

func TestUseHalvesInAHalfLifeHoweverOftenItIsFaded(t *testing.T) {
	const halfLife, start = 7 * 24 * time.Hour, api.Time(1_800_000_000_000)
	dice := rand.New(rand.NewPCG(1, 1))
	for _, amount := range []int64{1_000_000_000, math.MaxInt64} {
		u, at := api.Use{Cost: amount}, start
		for range 2000 {
			next := at.Add(time.Duration(dice.Int64N(int64(time.Hour))))
			u, at = fade(u, at, next, halfLife), next
		}
		once := fade(api.Use{Cost: amount}, start, at, halfLife)
		want := float64(amount) * math.Exp2(-float64(at.Sub(start))/float64(halfLife))
		if math.Abs(float64(once.Cost)/want-1) > 0.001 || math.Abs(float64(u.Cost)/float64(once.Cost)-1) > 1e-5 {
			t.Errorf("%d fades to %d at once and %d in parts; want %.0f", amount, once.Cost, u.Cost, want)
		}
	}
	if u := (api.Use{Cost: 5}); fade(u, start, start.Add(-halfLife), halfLife) != u || fade(u, start, start.Add(halfLife), 0) != u {
		t.Error("use has changed with a clock that was set back, or with no half-life")
	}
}
