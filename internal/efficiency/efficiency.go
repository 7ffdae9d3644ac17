// Package efficiency compares what a job used with what it held, for seff and for all that quote it.
package efficiency

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

const (
	// idleLoad is the load under which a GPU counts as idle.
	idleLoad = 0.01
	// leastWatched keeps a GPU from being called idle on a reading that is older than the job's work.
	leastWatched = 3 * time.Second
	// leastAdvised is how long a job must run for its waste to be worth a word.
	leastAdvised = time.Minute
)

// Report is a job's use of what it held.
type Report struct {
	Job  *api.Job
	Wall time.Duration
	// CPUs and HeldMemory are for all its nodes, as is PeakMemory. Sizes are in bytes.
	CPUs                   int
	CPUTime                time.Duration
	HeldMemory, PeakMemory int64
	// GPUs has an entry for each that it held. Watched is zero where the load is not known.
	GPUs   []api.GPUUse
	Joules float64
}

// Of reports on a job that comes with its steps. Those that still run count only if their Usage has been filled in.
func Of(job *api.Job, now api.Time) Report {
	r := Report{Job: job}
	if job.Started != 0 {
		r.Wall = max(0, cmp.Or(job.Ended, job.SuspendedAt, now).Sub(job.Started)-job.SuspendedFor)
	}
	for _, share := range job.Shares {
		r.CPUs, r.HeldMemory = r.CPUs+share.CPUs.Len(), r.HeldMemory+share.Memory<<20
		for index := range share.GPUs.All() {
			r.GPUs = append(r.GPUs, api.GPUUse{Node: share.Node, Index: index})
		}
	}
	for _, step := range job.Steps {
		r.add(step.Usage)
	}
	for _, sample := range job.Trace.Samples { // it knows which steps ran at once
		r.PeakMemory = max(r.PeakMemory, sample.Memory<<20)
	}
	return r
}

func (r *Report) add(u api.Usage) {
	r.CPUTime, r.Joules = r.CPUTime+u.CPU(), r.Joules+u.Joules
	r.PeakMemory = max(r.PeakMemory, u.Total[api.Resident], u.MaxRSS)
	for _, use := range u.GPUs {
		if i := slices.IndexFunc(r.GPUs, func(g api.GPUUse) bool { return g.Node == use.Node && g.Index == use.Index }); i >= 0 {
			g := &r.GPUs[i]
			g.Watched, g.Busy = min(r.Wall, g.Watched+use.Watched), g.Busy+use.Busy
			g.Memory, g.Held = max(g.Memory, use.Memory), use.Held
		}
	}
}

func fraction[N ~int64](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// CPU returns the fraction of its cores' time that the job used.
func (r Report) CPU() float64 { return fraction(r.CPUTime, r.Wall*time.Duration(r.CPUs)) }

// Memory returns the fraction of its memory that the job used at its peak.
func (r Report) Memory() float64 { return fraction(r.PeakMemory, r.HeldMemory) }

// GPU returns the fraction of its GPUs' time that the job used, and whether that was measured.
func (r Report) GPU() (used float64, measured bool) {
	all := r.allGPUs()
	return fraction(all.Busy, r.Wall*time.Duration(len(r.GPUs))), all.Watched > 0
}

func (r Report) allGPUs() (sum api.GPUUse) {
	for _, g := range r.GPUs {
		sum.Watched, sum.Busy, sum.Memory, sum.Held = sum.Watched+g.Watched, sum.Busy+g.Busy, sum.Memory+g.Memory, sum.Held+g.Held
	}
	return sum
}

// IdleGPUs lists those that the job held and did not use.
func (r Report) IdleGPUs() []api.GPUUse {
	return slices.DeleteFunc(slices.Clone(r.GPUs), func(g api.GPUUse) bool {
		return g.Watched < leastWatched || fraction(g.Busy, g.Watched) >= idleLoad
	})
}

// Advice says in sentences what to ask for next time.
func (r Report) Advice() (advice []string) {
	if r.Job.State == api.OutOfMemory && r.Job.Reason != "OutOfGPUMemory" {
		advice = append(advice, fmt.Sprintf("It ran out of memory: ask for more than %s with --mem.", size(r.HeldMemory/int64(max(1, len(r.Job.Shares))))))
	} else if r.Wall >= leastAdvised && r.Memory() < 0.25 && r.HeldMemory > 1<<30 {
		advice = append(advice, fmt.Sprintf("It used %s of its %s: with a lower --mem it would start sooner.", size(r.PeakMemory), size(r.HeldMemory)))
	}
	if r.Wall >= leastAdvised && r.CPUs > 2 && r.CPU() < 0.25 {
		advice = append(advice, fmt.Sprintf("It kept %.1f of its %d CPUs busy: ask for fewer, or have the program use them.", r.CPU()*float64(r.CPUs), r.CPUs))
	}
	if idle := len(r.IdleGPUs()); idle > 0 {
		advice = append(advice, fmt.Sprintf("It left %d of its %d GPUs idle: check that the program was built for them and told to use them.", idle, len(r.GPUs)))
	}
	return advice
}

// Lines returns the text of seff. It holds names that users chose.
func (r Report) Lines(cluster string) []string {
	j := r.Job
	var out lines
	out.add("Job ID: %d", j.ID)
	if j.Array.ID != 0 {
		out.add("Array Job ID: %d_%s", j.Array.ID, j.Array.Tasks)
	}
	out.add("Cluster: %s", cluster)
	out.add("User/Group: %s/%s", j.User.Name, j.User.Group)
	if j.State.Ended() {
		out.add("State: %s (exit code %d)", j.State, j.Exit.Code)
	} else {
		out.add("State: %s", j.State)
	}
	nodes := max(1, cmp.Or(len(j.Shares), j.Forecast.Nodes))
	out.add("Nodes: %d", nodes)
	out.add("Cores per node: %d", cmp.Or(r.CPUs, j.Forecast.CPUs)/nodes)
	if j.Started == 0 {
		out.add("Efficiency not available for jobs in the %s state.", j.State)
		return out
	}
	wall := j.Elapsed(j.Started.Add(r.Wall + j.SuspendedFor))
	out.add("CPU Utilized: %s", units.FormatClock(r.CPUTime.Round(time.Second)))
	out.add("CPU Efficiency: %.2f%% of %s core-walltime", 100*r.CPU(), units.FormatClock(wall*time.Duration(r.CPUs)))
	out.add("Job Wall-clock time: %s", units.FormatClock(wall))
	out.add("Memory Utilized: %s", size(r.PeakMemory))
	out.add("Memory Efficiency: %.2f%% of %s", 100*r.Memory(), size(r.HeldMemory))
	r.describeGPUs(&out, wall)
	if r.Joules > 0 {
		out.add("Energy Consumed: %.2f Wh", r.Joules/3600)
	}
	return out
}

func (r Report) describeGPUs(out *lines, wall time.Duration) {
	if len(r.GPUs) == 0 {
		return
	}
	out.add("GPUs: %d", len(r.GPUs))
	used, measured := r.GPU()
	if !measured {
		out.add("GPU Utilized: not measured")
		out.add("GPU Efficiency: not measured")
		return
	}
	all := r.allGPUs()
	out.add("GPU Utilized: %s", units.FormatClock(all.Busy.Round(time.Second)))
	out.add("GPU Efficiency: %.2f%% of %s GPU-walltime", 100*used, units.FormatClock(wall*time.Duration(len(r.GPUs))))
	out.add("GPU Memory Utilized: %s", size(all.Memory<<20))
	out.add("GPU Memory Efficiency: %.2f%% of %s", 100*fraction(all.Memory, all.Held), size(all.Held<<20))
	var idle []string
	for _, g := range r.IdleGPUs() {
		idle = append(idle, fmt.Sprintf("GPU %d on %s", g.Index, g.Node))
	}
	if len(idle) > 0 {
		out.add("WARNING: held but idle: %s", strings.Join(idle, ", "))
	}
}

type lines []string

func (l *lines) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

// size writes bytes as seff does.
func size(bytes int64) string {
	amount, prefixes := float64(bytes)/(1<<20), "MGTP"
	for ; amount >= 1024 && len(prefixes) > 1; prefixes = prefixes[1:] {
		amount /= 1024
	}
	return fmt.Sprintf("%.2f %cB", amount, prefixes[0])
}
