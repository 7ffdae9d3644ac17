package usage

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
	"sitebox/node/supervisor"
)

func TestATraceStaysSmallAndKeepsItsSum(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	var tr tracer
	var want float64
	for range 20_000 {
		s, while := api.Sample{CPUs: 64 * dice.Float32(), Memory: dice.Int64N(1 << 20), GPUs: dice.Float32(), GPUMemory: 80_000}, time.Duration(dice.Int64N(60e9))
		tr.add(s, while)
		want += float64(s.CPUs) * while.Seconds()
	}
	got := float64(tr.Open.CPUs) * tr.Covered.Seconds()
	for _, s := range tr.Closed.Samples {
		got += float64(s.CPUs) * tr.Closed.Every.Seconds()
	}
	trace := tr.trace()
	if size := len(wire.Marshal(trace)); math.Abs(got/want-1) > 0.001 || len(trace.Samples) > api.MaxSamples || size > 1300 {
		t.Errorf("%v CPU seconds for %v, in %d samples and %d bytes", got, want, len(trace.Samples), size)
	}
	fine := api.Trace{Every: time.Second, Samples: []api.Sample{{CPUs: 1, Memory: 1}, {CPUs: 3, Memory: 5}, {CPUs: 4}}}
	if sum := fine.Plus(api.Trace{Every: 2 * time.Second, Samples: []api.Sample{{CPUs: 1}}}); fmt.Sprint(sum) != "{2s [{3 5 0 0} {4 0 0 0}]}" {
		t.Errorf("the sum is %v", sum)
	}
}

func TestSharedPagesAreCountedOnceInTheFirstSampleAfterAFork(t *testing.T) {
	gate := filepath.Join(t.TempDir(), "gate")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		t.Fatal(err)
	}
	script, err := supervisor.Start(supervisor.Plan{Argv: []string{"/bin/sh", "-c", `: <"$0"; /bin/sleep 600 & /bin/sleep 600 & wait`, gate}}, "")
	if err != nil {
		t.Fatal(err)
	}
	defer script.Signal(9)
	const ceiling = 1000 // bytes, which no number of pages is
	var now time.Duration
	g := NewGauge(Job{
		Members:  func() map[string]*supervisor.Process { return map[string]*supervisor.Process{"script": script} },
		Resident: func(string) int64 { return ceiling }, Now: func() time.Duration { return now },
	}, nil)
	for _, processes := range []int{1, 3} {
		for began := time.Now(); len(script.PIDs()) != processes; time.Sleep(time.Millisecond) {
			if time.Since(began) > time.Minute {
				t.Fatalf("the script never has %d processes", processes)
			}
		}
		now += time.Minute
		g.Tick()
		if cut := g.Accounts["script"].Resident == ceiling; cut != (processes > 1) {
			t.Errorf("%d processes have %d bytes, in a cgroup that has %d", processes, g.Accounts["script"].Resident, ceiling)
		}
		if processes == 1 && os.WriteFile(gate, nil, 0) != nil {
			t.Fatal("cannot open the gate")
		}
	}
}

func TestEnergyAndGPUsAreSharedOutAndSurviveARestart(t *testing.T) {
	sys := t.TempDir()
	write := func(zone, file string, value any) {
		dir := filepath.Join(sys, "class/powercap", zone)
		if os.MkdirAll(dir, 0o755) != nil || os.WriteFile(filepath.Join(dir, file), fmt.Appendln(nil, value), 0o644) != nil {
			t.Fatal("cannot write", dir)
		}
	}
	for zone, name := range map[string]string{"intel-rapl:0": "package-0", "intel-rapl:0:0": "core", "intel-rapl:1": "psys"} {
		write(zone, "name", name)
		write(zone, "max_energy_range_uj", 1000_000_000)
		write(zone, "energy_uj", 900_000_000)
	}
	members := map[string]*supervisor.Process{}
	for _, name := range []string{"script", "step"} {
		p, err := supervisor.Start(supervisor.Plan{Argv: []string{"/bin/sleep", "600"}}, "")
		if members[name] = p; err != nil {
			t.Fatal(err)
		}
		defer p.Signal(9)
	}
	var now time.Duration
	gpu := api.GPUReading{Energy: 50}
	job := Job{
		Share: api.Share{CPUs: ranges.Of(0), GPUs: ranges.Of(0)}, Hardware: api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, GPUs: []api.GPU{{Memory: 8}}},
		Members: func() map[string]*supervisor.Process { return members }, Resident: func(string) int64 { return 0 },
		GPUs: func() []api.GPUReading { return []api.GPUReading{gpu} }, Energy: OpenEnergy(sys), Now: func() time.Duration { return now },
	}
	g := NewGauge(job, nil)
	for _, zone := range []string{"intel-rapl:0", "intel-rapl:0:0", "intel-rapl:1"} {
		write(zone, "energy_uj", 300_000_000) // 400 J later, a quarter of which is the job's
	}
	now, gpu = 10*time.Second, api.GPUReading{Load: 50, Energy: 1050, Jobs: []api.JobID{0}, Processes: []api.GPUProcess{{PID: members["step"].PIDs()[0], Memory: 3}, {PID: 1, Memory: 4}}}
	g.Tick()
	g = NewGauge(job, g.Save())
	_, script := g.Member("script", members["script"])
	_, step := g.Member("step", members["step"])
	if math.Abs(script.Joules+step.Joules-1100) > 0.01 || step.Joules < 1000 {
		t.Errorf("the script took %v J, and the step %v", script.Joules, step.Joules)
	}
	if got := fmt.Sprint(script.GPUs, step.GPUs); got != "[{ 0 10s 0s 0 8}] [{ 0 10s 5s 3 8}]" {
		t.Errorf("got %s", got)
	}
}

func TestAJobIsNotChargedForWhatOthersHaveOnItsGPU(t *testing.T) {
	script, err := supervisor.Start(supervisor.Plan{Argv: []string{"/bin/sleep", "600"}}, "")
	if err != nil {
		t.Fatal(err)
	}
	defer script.Signal(9)
	var now time.Duration
	var gpu api.GPUReading
	g := NewGauge(Job{
		ID: 2, Share: api.Share{GPUs: ranges.Of(0)}, Hardware: api.Hardware{GPUs: []api.GPU{{Memory: 40960}}},
		Members: func() map[string]*supervisor.Process { return map[string]*supervisor.Process{"script": script} },
		GPUs:    func() []api.GPUReading { return []api.GPUReading{gpu} }, Resident: func(string) int64 { return 0 }, Now: func() time.Duration { return now },
	}, nil)
	desktop, container := api.GPUProcess{PID: 1, Memory: 1700, Display: true}, api.GPUProcess{PID: 1, Memory: 500}
	for _, gpu = range []api.GPUReading{
		{Jobs: []api.JobID{1}, Load: 100, Memory: 30000, Processes: []api.GPUProcess{{PID: 1, Job: 1, Memory: 30000}}},
		{Jobs: []api.JobID{2}, Memory: 1700, Processes: []api.GPUProcess{desktop}},
		{Jobs: []api.JobID{2}, Load: 50, Memory: 2200, Processes: []api.GPUProcess{desktop, container}},
	} {
		now += 10 * time.Second
		g.Tick()
	}
	if _, used := g.Member("script", script); fmt.Sprint(used.GPUs) != "[{ 0 20s 5s 500 40960}]" {
		t.Errorf("got %v", used.GPUs)
	}
}
