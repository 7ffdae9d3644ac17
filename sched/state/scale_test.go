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

// load keeps a plant's queue deep, and ends its jobs after a random part of their limits.
type load struct {
	*plant
	dice *rand.Rand
	// ends lists the running jobs by the second in which they end, and busy counts their GPUs.
	ends          map[api.Time][]*record
	busy, started int
	// wall and cpu have the time of each pass, and gpuSeconds sums busy.
	wall, cpu  []time.Duration
	gpuSeconds int
}

// run lets time pass. Every so often the nodes report, and the leader makes passes until nothing more starts.
func (l *load) run(length, every time.Duration) {
	var ended []*record
	for end := l.now.Add(length); l.now < end; l.now = l.now.Add(time.Second) {
		for _, r := range l.ends[l.now] {
			ended, l.busy = append(ended, r), l.busy-r.Forecast.GPUs
		}
		delete(l.ends, l.now)
		if l.now.Sub(epoch)%every == 0 && (len(ended) > 0 || l.busy == 0) {
			for _, r := range ended {
				l.finish(r)
			}
			for ended = nil; l.pass(); {
			}
		}
		if l.gpuSeconds += l.busy; l.started >= 1000 {
			l.queueMix(l.dice, 1000)
			l.started -= 1000
		}
	}
}

// pass makes one and carries it out, and reports whether it started anything.
func (l *load) pass() bool {
	wall, cpu := time.Now(), threadTime()
	starts := l.Plan(l.now, always).Starts
	l.wall, l.cpu = append(l.wall, time.Since(wall)), append(l.cpu, threadTime()-cpu)
	l.apply(Command{Start: starts})
	for _, start := range starts {
		r := l.jobs[start.Job.ID]
		at := l.now.Add(time.Duration(1+l.dice.IntN(int(r.TimeLimit.Seconds()))) * time.Second)
		l.ends[at], l.busy, l.started = append(l.ends[at], r), l.busy+r.Forecast.GPUs, l.started+1
	}
	return len(starts) > 0
}

// longestHold returns the longest that why keeps the state to itself, for the newest job.
func (l *load) longestHold() (longest time.Duration) {
	_, err := Why(func(look func(*State)) {
		began := threadTime()
		look(l.State)
		longest = max(longest, threadTime()-began)
	}, api.Ref{ID: l.NextJob - 1}, root, l.now, always)
	if err != nil {
		l.tb.Fatal(err)
	}
	return longest
}

// BenchmarkAThousandNodes has 1,000 nodes with 8,000 GPUs work on a mixed queue under the default policy.
// New jobs keep the queue at 100,000. The first 36 hours go by in steps of two minutes, so that jobs have aged, some are
// overdue, and fair share has a past. The passes that are timed are those of the next hour, when each end brings one at once.
func BenchmarkAThousandNodes(b *testing.B) {
	const nodes, gpus, warmUp, timed = 1000, 8000, 36 * time.Hour, time.Hour
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for b.Loop() {
		l := &load{plant: newPlant(b, nodes, server(2, 32, 2, gpus/nodes)), dice: rand.New(rand.NewPCG(1, 1)), ends: map[api.Time][]*record{}}
		l.queueMix(l.dice, 100_000)
		l.run(warmUp, 2*time.Minute)
		b.ReportMetric(100*float64(l.gpuSeconds)/gpus/warmUp.Seconds(), "%busy-in-warm-up")
		l.wall, l.cpu, l.gpuSeconds = nil, nil, 0
		l.run(timed, time.Second)
		b.ReportMetric(100*float64(l.gpuSeconds)/gpus/timed.Seconds(), "%busy")
		b.ReportMetric(l.longestHold().Seconds()*1000, "why-lock-cpu-ms")
		for unit, passes := range map[string][]time.Duration{"-ms": l.wall, "-cpu-ms": l.cpu} {
			slices.Sort(passes)
			for name, percent := range map[string]int{"p50": 50, "p99": 99, "max": 100} {
				b.ReportMetric(passes[(len(passes)-1)*percent/100].Seconds()*1000, name+unit)
			}
		}
		b.Logf("%d passes were timed; %d jobs have started, %d run, and %d kinds wait", len(l.wall), int(l.NextJob)-100_001+l.started, len(l.running), len(l.classes))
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
