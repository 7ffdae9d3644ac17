package runner

import (
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/proc"
	"sitebox/node/step"
	"sitebox/node/supervisor"
	"sitebox/node/usage"
)

const (
	gaugeName = "usage"
	// gaugeSaved is how often a gauge is saved, and so how much of a job's peaks and trace a killed agent can lose.
	gaugeSaved = 30 * time.Second
	// leastTraced is how long a job must run for its trace to enter the history.
	leastTraced = 30 * time.Second
	// measureLimit is how long a step's host may take to answer. One that is suspended never does.
	measureLimit = 5 * time.Second
)

func (j *job) openGauge() {
	saved, _ := os.ReadFile(j.path(gaugeName)) // without it, the gauge starts afresh
	j.startGauge(saved)
}

func (j *job) startGauge(saved []byte) {
	j.gauge, j.gaugeSaved = usage.NewGauge(usage.Job{
		ID: j.Job.ID, Share: j.share(), Hardware: j.Hardware, Members: j.crew.all, GPUs: j.r.cfg.GPUs, Energy: j.r.energy, Now: uptime,
		Resident: func(member string) int64 { return j.groupOf(member).Resident() },
	}, saved), uptime()
}

// measure takes a sample if one is due, and returns how long it is until the next.
func (j *job) measure() time.Duration {
	next := j.gauge.Tick()
	if uptime()-j.gaugeSaved > gaugeSaved {
		j.saveGauge()
	}
	return next
}

func (j *job) saveGauge() {
	j.gaugeSaved = uptime()
	_ = os.WriteFile(j.path(gaugeName), j.gauge.Save(), 0o600) // at worst, some peaks are lost
}

// lastTrace returns the trace for the history.
func (j *job) lastTrace() api.Trace {
	if trace := j.gauge.Trace(); trace.Every*time.Duration(len(trace.Samples)) > leastTraced {
		return trace
	}
	return api.Trace{}
}

// scriptUsage counts the script, with all that it starts, as one task.
func (j *job) scriptUsage(script *supervisor.Process) api.Usage {
	task, devices := j.gauge.Member(scriptName, script)
	return task.Of(0, j.r.cfg.Node).Plus(devices)
}

// Readings returns what each job that runs here used when it was last sampled.
func (r *Runner) Readings() (readings []api.JobReading) {
	var running []*job
	r.mu.Lock()
	for _, j := range r.jobs {
		if j.ready && j.end == nil {
			running = append(running, j)
		}
	}
	r.mu.Unlock()
	for _, j := range running {
		readings = append(readings, api.JobReading{Attempt: j.attempt, Sample: j.gauge.Now()})
	}
	return readings
}

func (j *job) readTrace(context.Context, api.Target) (api.Trace, error) { return j.gauge.Trace(), nil }

func (j *job) measureSteps(ctx context.Context, _ api.Target) (map[api.StepID]api.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, measureLimit)
	defer cancel()
	steps := map[api.StepID]api.Usage{}
	for name, member := range j.crew.all() {
		if id, err := strconv.Atoi(strings.TrimPrefix(name, hostPrefix)); err == nil {
			outside, devices := j.gauge.Member(name, member)
			steps[api.StepID(id)] = j.askHost(ctx, name, outside).Plus(devices)
		} else if name == scriptName {
			steps[api.BatchStep] = j.scriptUsage(member)
		}
	}
	return steps, nil
}

// askHost returns what a step's tasks have used. If their host does not say, it makes do with what is seen from outside.
func (j *job) askHost(ctx context.Context, name string, outside api.Usage) (used api.Usage) {
	if order, _ := j.latest(); order.State == api.Suspended {
		return outside
	}
	conn, err := j.greetHost(ctx, name, step.Greeting{Command: &api.HostCommand{}, Measure: true})
	if err != nil {
		return outside
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if conn.SetReadDeadline(deadline) != nil || wire.ReadFrame(conn, headSize, &used) != nil {
		return outside
	}
	return used
}

func (j *job) listProcesses(context.Context, api.Target) (map[api.StepID][]int, error) {
	steps := map[api.StepID][]int{}
	for name, member := range j.crew.all() {
		if id, err := strconv.Atoi(strings.TrimPrefix(name, hostPrefix)); err == nil {
			steps[api.StepID(id)] = tasksOf(member)
		} else if name == scriptName {
			steps[api.BatchStep] = member.PIDs()
		}
	}
	return steps, nil
}

// tasksOf lists what is below a step's host, which comes first, and below its children, which supervise.
func tasksOf(host *supervisor.Process) (pids []int) {
	all := host.PIDs()
	if len(all) == 0 {
		return nil
	}
	for _, child := range proc.Children(all[0]) {
		pids = append(pids, proc.Descendants(child)...)
	}
	return pids
}

// relayQuestion passes a question about a job on to the node that it is for.
func relayQuestion[Reply any](r *Runner, local *wire.Mux, method wire.Method[api.Target, Reply]) {
	method.Handle(local, func(ctx context.Context, req wire.Request, to api.Target) (reply Reply, err error) {
		if err := r.checkKnown(to.Node); err != nil {
			return reply, err
		}
		return method.Call(ctx, as{req.User, "", r.caller(to.Node)}, to)
	})
}

// overMemory returns the sentence for a job in which the kernel has killed at the job's limit, or "".
func (j *job) overMemory() string {
	if kills := j.groupOf(scriptName).MemoryKills(); kills > 0 {
		return step.OverMemory(kills, j.Job.ID, "batch", j.r.cfg.Node, j.Share.Memory)
	} else if j.first {
		return j.foreman.OverMemory()
	}
	return ""
}
