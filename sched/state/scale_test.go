package state

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
)

// plant is a state with none of a simulation's checks, for sites too large for them.
type plant struct {
	*State
	tb    testing.TB
	now   api.Time
	index uint64
	// sight is that of a directory which every node has.
	sight api.Sight
}

func newPlant(tb testing.TB, nodes int, hardware api.Hardware) *plant {
	p := &plant{State: New(), tb: tb, now: epoch}
	p.apply(Command{Found: &Founding{Owner: "root", Settings: settings.Default("test"), Founder: api.Peer{Name: "login", Serial: 1, SubmitOnly: true}}})
	names := []string{"login"}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		p.apply(Command{Join: &api.Peer{Name: name}})
		p.apply(Command{Attach: &api.Hello{Description: api.Description{Node: name, Hardware: hardware}}})
		names = append(names, name)
	}
	p.sight.InSight = hostlist.Fold(names)
	return p
}

func (p *plant) apply(c Command) Effects {
	c.Version, c.Now, p.index = Version, p.now, p.index+1
	return p.Apply(p.index, &c)
}

func (p *plant) admit(user string, sub api.Submission) *Submission {
	sub.Script, sub.Spec.Origin.Node, sub.Spec.Sight = []byte("#!/bin/sh"), "login", p.sight
	admitted, _, err := p.Admit(&sub, Request{User: api.User{Name: user}, Now: p.now})
	if err != nil {
		p.tb.Fatal(err)
	}
	return admitted
}

func (p *plant) submit(user string, sub api.Submission) api.JobID {
	return p.apply(Command{Submit: p.admit(user, sub)}).Job
}

func always(string) bool { return true }

// fill starts all that can start, and returns the planner's last word.
func (p *plant) fill() Waits {
	for {
		result := p.Plan(p.now, always)
		if len(result.Starts) == 0 {
			return result.Waits
		}
		p.apply(Command{Start: result.Starts})
	}
}

// finish has a running job's nodes report its end.
func (p *plant) finish(r *record) {
	for _, node := range r.Busy {
		p.apply(Command{Report: &Reports{Node: node, Reports: []api.Report{{Attempt: r.Attempt(), End: &api.End{}}}}})
	}
}

// mixedSpec is a job of a GPU cluster: most have one GPU, but those with more hold most of the GPUs.
func mixedSpec(dice *rand.Rand) api.Spec {
	need, gpus := api.Need{MemoryPer: api.PerNode}, 8
	switch roll := dice.IntN(100); {
	case roll < 5:
		gpus = 1 // for its size alone
	case roll < 65:
		need.GPUs, gpus = 1, 1
	case roll < 88:
		gpus = pick(dice, 2, 2, 4)
		need.GPUsPerNode = gpus
	case roll < 96:
		need.GPUsPerNode = gpus
	default:
		nodes := pick(dice, 2, 2, 2, 4, 4, 8, 16, 32)
		need.MinNodes, need.MaxNodes, need.GPUsPerNode = nodes, nodes, gpus
	}
	need.CPUsPerTask, need.Memory = gpus*pick(dice, 2, 4, 8, 12, 16), api.MiB(gpus*(2+dice.IntN(14))*1000)
	minutes := pick(dice, 30, 60, 120, 240, 360, 480, 720, 1440, 2880, 10+dice.IntN(1400))
	return api.Spec{Need: need, TimeLimit: time.Duration(minutes) * time.Minute}
}

// queueMix submits separate jobs for 200 users, a few of whom have most of them, singly and in sweeps of like jobs.
func (p *plant) queueMix(dice *rand.Rand, jobs int) {
	for jobs > 0 {
		user := fmt.Sprint("user", int(200*dice.Float64()*dice.Float64()))
		admitted := p.admit(user, api.Submission{Spec: mixedSpec(dice)})
		count := pick(dice, 1, 1, 1, 2, 3, 5, 10, 20, 50, 100)
		if admitted.Job.Forecast.Nodes > 1 {
			count = min(count, 5)
		}
		for range min(count, jobs) {
			sub := *admitted
			sub.Job.Spec = new(*sub.Job.Spec)
			p.apply(Command{Submit: &sub})
			jobs--
		}
	}
}

// BenchmarkAThousandNodes runs 100,000 mixed jobs on 1,000 nodes with 8,000 GPUs, under the default policy.
// Jobs run for a random part of their limits, and the ends of each tick are followed by passes until nothing more starts.
// As 1,000 jobs leave the queue, as many join it, so every pass that is timed has about 100,000 waiting.
func BenchmarkAThousandNodes(b *testing.B) {
	const (
		nodes, gpus = 1000, 8000
		depth       = 100_000
		length      = 30 * time.Hour
		tick        = 30 * time.Second
	)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b.ReportAllocs()
	for b.Loop() {
		dice := rand.New(rand.NewPCG(1, 1))
		p := newPlant(b, nodes, server(2, 32, 2, gpus/nodes))
		p.queueMix(dice, depth)
		kinds := len(p.classes)
		var passes, work []time.Duration
		var busy, busySum, ticks, started, joined int
		ends := map[int][]*record{}
		for ; p.now.Sub(epoch) < length; ticks, p.now = ticks+1, p.now.Add(tick) {
			for _, r := range ends[ticks] {
				busy -= r.Forecast.GPUs
				p.finish(r)
			}
			delete(ends, ticks)
			for again := true; again; {
				began, worked := time.Now(), threadTime()
				starts := p.Plan(p.now, always).Starts
				passes, work, again = append(passes, time.Since(began)), append(work, threadTime()-worked), len(starts) > 0
				p.apply(Command{Start: starts})
				for _, start := range starts {
					r := p.jobs[start.Job.ID]
					at := ticks + 1 + int(float64(r.TimeLimit/tick)*dice.Float64())
					ends[at], busy, started = append(ends[at], r), busy+r.Forecast.GPUs, started+1
				}
			}
			if busySum += busy; started-joined >= 1000 {
				p.queueMix(dice, 1000)
				joined += 1000
			}
		}
		slices.Sort(passes)
		slices.Sort(work)
		for name, at := range map[string]int{"p50": len(passes) / 2, "p99": len(passes) * 99 / 100, "max": len(passes) - 1} {
			b.ReportMetric(passes[at].Seconds()*1000, name+"-ms")
			b.ReportMetric(work[at].Seconds()*1000, name+"-cpu-ms")
		}
		b.ReportMetric(100*float64(busySum)/float64(ticks*gpus), "%GPUs-busy")
		b.Logf("%d passes over %s, from a queue of %d kinds of job", len(passes), p.now.Sub(epoch), kinds)
	}
}

// threadTime is the CPU time of this thread, which leaves out the waits that other programs cause.
func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
	return time.Duration(t.Nano())
}

// BenchmarkThreeNodes times the pass that starts one job on a small site, and says what a waiting job costs in memory.
func BenchmarkThreeNodes(b *testing.B) {
	const depth = 100_000
	for _, c := range []struct {
		name  string
		jobs  int
		shape func(i int, sub *api.Submission)
	}{
		{"idle", 1, func(int, *api.Submission) {}},
		{"array", 1, func(_ int, sub *api.Submission) { sub.Array = "1-1000" }},
		{"names", depth, func(i int, sub *api.Submission) { sub.Spec.Name = fmt.Sprint("job-", i) }},
		{"limits", depth, func(i int, sub *api.Submission) { sub.Spec.TimeLimit += time.Duration(i*7919%depth) * time.Second }},
		{"memory", depth, func(i int, sub *api.Submission) { sub.Spec.Need.Memory += api.MiB(i * 7919 % depth) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newPlant(b, 3, api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 400_000})
			before := heapInUse()
			for i := range c.jobs {
				sub := api.Submission{Spec: api.Spec{TimeLimit: time.Hour, Need: api.Need{Memory: 50_000, MemoryPer: api.PerNode}}}
				c.shape(i, &sub)
				p.submit("ada", sub)
			}
			each := float64(heapInUse()-before) / depth
			if c.name != "idle" {
				p.fill()
				p.finish(inOrder(p.running)[0])
			}
			b.ReportAllocs()
			for b.Loop() {
				if len(p.Plan(p.now, always).Starts) == 0 {
					b.Fatal("nothing starts")
				}
			}
			if c.jobs == depth {
				b.ReportMetric(each, "B/job")
			}
		})
	}
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
