package usage

import (
	"maps"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/supervisor"
)

// Job is what a Gauge needs to know of a job on a node.
type Job struct {
	ID       api.JobID
	Share    api.Share
	Hardware api.Hardware
	// Members lists its supervised processes by name, and Resident returns what their cgroup has in memory, or zero.
	Members  func() map[string]*supervisor.Process
	Resident func(member string) int64
	// GPUs may be nil.
	GPUs   func() []api.GPUReading
	Energy *Energy
	// Now reads a clock that a restart of the agent does not disturb.
	Now func() time.Duration
}

// Gauge follows a job on one node, from outside. It shares what GPUs and sockets take
// out among the job's members, so that the figures of its steps add up to the job's.
type Gauge struct {
	job Job

	mu sync.Mutex
	ledger
	now    api.Sample
	cost   time.Duration // of the last sample
	joules float64       // as the sockets last read
	gpus   []api.GPUReading
}

// ledger is the part of a Gauge that is saved.
type ledger struct {
	Began, Sampled time.Duration
	Accounts       map[string]*account
	Tracer         tracer
	Retirees       *account `cbor:",omitempty"`
}

// account is one member's.
type account struct {
	Meter
	// Counted is the CPU time that is in the trace.
	Counted time.Duration
	Joules  float64
	GPUs    []api.GPUUse
}

// NewGauge starts a gauge, or goes on from what [Gauge.Save] returned.
func NewGauge(job Job, saved []byte) *Gauge {
	g := &Gauge{job: job, joules: job.Energy.Joules(), gpus: job.readGPUs()}
	if wire.Unmarshal(saved, &g.ledger) != nil || g.Accounts == nil {
		g.ledger = ledger{Began: job.Now(), Sampled: job.Now(), Accounts: map[string]*account{}}
	}
	return g
}

// Save returns what a later agent needs.
func (g *Gauge) Save() []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	return wire.Marshal(&g.ledger)
}

// Tick takes a sample if one is due, and returns how long it is until the next.
func (g *Gauge) Tick() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	due := func() time.Duration { return g.Sampled + Pause(g.Sampled-g.Began, g.cost) - g.job.Now() }
	if due() <= 0 {
		g.sample()
	}
	return due()
}

// Member returns what a member has used up to now, as one task, and apart from that its GPUs and energy.
func (g *Gauge) Member(name string, p *supervisor.Process) (task, devices api.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.account(name)
	if shared := g.job.Energy != nil || len(g.gpus) > 0; shared && g.job.Now()-g.Sampled > 20*g.cost {
		g.sample()
	} else {
		g.read(name, p)
	}
	return a.Used, api.Usage{Joules: a.Joules, GPUs: slices.Clone(a.GPUs)}
}

// Now returns the last sample.
func (g *Gauge) Now() api.Sample {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.now
}

// Trace returns the job's use over time.
func (g *Gauge) Trace() api.Trace {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.Tracer.trace()
}

func (g *Gauge) account(name string) *account {
	if g.Accounts[name] == nil {
		g.Accounts[name] = &account{}
	}
	return g.Accounts[name]
}

func (g *Gauge) read(name string, p *supervisor.Process) {
	g.account(name).Read(p, func() int64 { return g.job.Resident(name) })
}

func (g *Gauge) sample() {
	began, members := g.job.Now(), g.job.Members()
	while := max(began-g.Sampled, time.Microsecond)
	for name, p := range members {
		g.read(name, p)
	}
	var cpu time.Duration
	var resident int64
	effort := map[*account]float64{}
	for name, a := range g.Accounts {
		more := a.Used.CPU() - a.Counted
		if cpu, a.Counted = cpu+more, a.Used.CPU(); members[name] != nil {
			resident, effort[a] = resident+a.Resident, float64(more+time.Millisecond)
		}
	}
	maps.DeleteFunc(g.Accounts, func(name string, _ *account) bool { return members[name] == nil })
	g.now = api.Sample{CPUs: float32(cpu) / float32(while), Memory: resident >> 20}

	joules := g.job.Energy.Joules()
	part := float64(g.job.Share.CPUs.Len()) / float64(max(1, g.job.Hardware.CPUs()))
	for a, share := range shares(effort) {
		a.Joules += (joules - g.joules) * part * share
	}
	g.joules = joules
	g.sampleGPUs(while, effort)
	g.Tracer.add(g.now, while)
	g.Sampled, g.cost = began, g.job.Now()-began
}

// shares scales weights so that they add up to one.
func shares(weights map[*account]float64) map[*account]float64 {
	var total float64
	for _, weight := range weights {
		total += weight
	}
	scaled := map[*account]float64{}
	for a, weight := range weights {
		scaled[a] = weight / total
	}
	return scaled
}
