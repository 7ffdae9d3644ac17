//go:build cluster

// Package faults runs jobs on five hosts while it breaks them at random, and then checks that nothing was lost.
//
// The seed fixes the faults, their order and lengths, and the jobs. How those interleave is up to the machine.
package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sitebox/test/site"
)

var (
	seed  = flag.Uint64("seed", 1, "what the faults and jobs are drawn from")
	count = flag.Int("faults", 24, "how many faults to bring about")
)

// roundSize is the number of faults between one check and the next.
const roundSize = 50

func TestMain(m *testing.M) { site.Main(m) }

func TestNothingIsLost(t *testing.T) {
	t.Parallel()
	c := newCluster(t, site.Binary())
	dice, total := rand.New(rand.NewPCG(*seed, 0)), tally{}
	judge := func(e *evidence) {
		for _, v := range e.judge(total) {
			t.Errorf("%s: %s", v.rule, v.detail)
		}
		t.Logf("seed %d, so far: %s", *seed, total)
	}
	judge(c.gentleRound(dice, min(*count/3, roundSize/2), total))
	for total["faults"] < *count && !t.Failed() {
		judge(c.round(dice, draw(dice, kinds(), min(*count-total["faults"], roundSize)), total))
	}
	for _, name := range []string{"jobs acknowledged", "attempts", "cores-held", "GPUs-held", "whole-steps"} {
		if total[name] == 0 {
			t.Errorf("there were no %s, so nothing was shown of them", name)
		}
	}
}

// round keeps jobs coming through some faults, heals the cluster, and gathers what there is to judge.
func (c *cluster) round(dice *rand.Rand, blows []blow, total tally) *evidence {
	load := c.startLoad(rand.New(rand.NewPCG(dice.Uint64(), 0)))
	c.strike(blows, total)
	asked := load.stop()
	return c.gather(asked)
}

// gentleRound has no harsh fault, and gives no node up. So nothing in it calls for a requeue, however slow the machine.
func (c *cluster) gentleRound(dice *rand.Rand, faults int, total tally) *evidence {
	c.machines[0].must("sitebox config set node_timeout 1h")
	defer c.machines[0].must("sitebox config set node_timeout " + nodeTimeout)
	e := c.round(dice, draw(dice, slices.DeleteFunc(kinds(), func(k kind) bool { return k.harsh }), faults), total)
	e.gentle = true
	return e
}

// tally counts what has happened, by name.
type tally map[string]int

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(name, " ", t[name]))
	}
	return strings.Join(parts, ", ")
}
