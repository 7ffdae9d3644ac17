package overview

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
)

// Node is a member of the cluster.
type Node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Version string `json:"version"`
	Alive   bool   `json:"alive"`
	// Role is scheduler, voter, copy, worker or submit-only.
	Role string `json:"role"`
	// State is idle, busy, paused, draining, drained, down, away, or up if the scheduler has nothing to say of the node.
	State          string `json:"state"`
	Reason         string `json:"reason,omitempty"`
	Simulated      bool   `json:"simulated"`
	Jobs           int    `json:"jobs"`
	ThreadsPerCore int    `json:"threads_per_core"`
	// Load is the machine's average over a minute, jobs or not.
	Load   *float64 `json:"load,omitempty"`
	CPUs   Amount   `json:"cpus"`
	Memory Amount   `json:"memory_mb"`
	GPUs   Amount   `json:"gpus"`
	// GPUTypes and Devices have an entry for each GPU or MIG instance.
	GPUTypes []string `json:"gpu_types"`
	Devices  []Device `json:"devices"`
}

// NodeStates lists what a Node's State may be.
func NodeStates() []string {
	return []string{"idle", "busy", "paused", "draining", "drained", "down", "away", "up"}
}

// Open reports whether the node takes new jobs.
func (n Node) Open() bool { return n.State == "idle" || n.State == "busy" }

// nodeOf takes what the scheduler knows, if it knows the node, and else what the node says of itself.
func nodeOf(m api.Member, status *api.NodeStatus, o *api.Overview) Node {
	n := Node{
		Name: m.Name, Address: m.Address, Version: m.Version, Alive: m.Alive, Role: role(m, o.Site), State: "up",
		Jobs: o.Board.Jobs[m.Name], GPUTypes: []string{}, Devices: []Device{},
	}
	var readings *api.Readings
	if c := o.Checkups[m.Name]; c != nil {
		readings = &c.Readings
	}
	switch {
	case status != nil:
		n.State, n.Reason = stateOf(status)
	case !m.Alive:
		n.State, status = "away", &api.NodeStatus{}
	case readings != nil:
		n.Jobs, status = len(readings.Jobs), &api.NodeStatus{Node: api.Node{Hardware: readings.Hardware, Condition: readings.Condition}}
	default:
		return n
	}
	h, kept := status.Hardware, status.Condition.Kept
	n.Simulated, n.ThreadsPerCore = h.Simulated, h.ThreadsPerCore
	n.CPUs = Amount{Allocated: int64(status.UsedCPUs.Len()), Total: int64(h.CPUs())}
	n.Memory = Amount{Allocated: status.UsedMemory, Total: h.Memory}
	if n.Open() {
		n.CPUs.Free = max(0, n.CPUs.Total-int64(status.UsedCPUs.Union(kept.CPUs).Len()))
		n.Memory.Free = max(0, h.Memory-status.UsedMemory-kept.Memory)
	}
	if readings != nil && h.CPUs() > 0 {
		n.measure(readings)
	}
	for i, gpu := range h.GPUs {
		d := deviceOf(i, status, readings, o.Board.Tenants[m.Name], n.Open())
		n.GPUs.add(d.amount())
		n.GPUTypes, n.Devices = append(n.GPUTypes, gpu.Type), append(n.Devices, d)
	}
	return n
}

func role(m api.Member, site *api.SiteInfo) string {
	switch {
	case site != nil && m.Name == site.Scheduler:
		return "scheduler"
	case m.Voter:
		return "voter"
	case m.Copy:
		return "copy"
	case m.SubmitOnly:
		return "submit-only"
	}
	return "worker"
}

func stateOf(n *api.NodeStatus) (state, reason string) {
	busy, reason := len(n.UsedCPUs) > 0, n.Reason
	var closure api.Closure
	if closures := n.Condition.Closures; len(closures) > 0 {
		closure = closures[0]
	}
	switch {
	case n.Down:
		return "down", reason
	case !n.Responding:
		return "away", reason
	case closure.Kind == api.Paused || closure.Kind == api.OutsideHours:
		return "paused", cmp.Or(reason, closure.Reason)
	case !n.Drain && closure.Kind == "" && busy:
		return "busy", reason
	case !n.Drain && closure.Kind == "":
		return "idle", reason
	case busy:
		return "draining", cmp.Or(reason, closure.Reason)
	}
	return "drained", cmp.Or(reason, closure.Reason)
}

func (n *Node) measure(r *api.Readings) {
	var cpus, memory float64
	for _, job := range r.Jobs {
		cpus, memory = cpus+float64(job.CPUs), memory+float64(job.Memory)
	}
	if n.CPUs.Used, n.Memory.Used = new(rounded(cpus)), &memory; !n.Simulated {
		n.Load = new(rounded(float64(r.Load.Average)))
	}
}

// Device is a GPU or a MIG instance. A measurement that is not known is nil.
type Device struct {
	Index  int         `json:"index"`
	Type   string      `json:"type"`
	Model  string      `json:"model"`
	MIG    bool        `json:"mig"`
	Memory api.MiB     `json:"memory_mb"`
	State  DeviceState `json:"state"`
	Fault  string      `json:"fault,omitempty"`

	Load       *float64 `json:"load_percent,omitempty"`
	UsedMemory *float64 `json:"used_memory_mb,omitempty"`
	Heat       *float64 `json:"celsius,omitempty"`
	Power      *float64 `json:"watts,omitempty"`
	// Idle is how long its jobs have held it without using it, once that is long enough to remark on.
	Idle int64 `json:"idle_seconds,omitempty"`

	Jobs    []Holder  `json:"jobs"`
	Foreign []Process `json:"foreign"`
}

// DeviceState says whether a job could have a GPU, or why not.
type DeviceState string

// Shared is held by jobs that each have part of its memory, Foreign is taken by a process
// outside the scheduler, Kept is its owner's, and Closed is on a node that takes no jobs.
const (
	Free    DeviceState = "free"
	Held    DeviceState = "held"
	Shared  DeviceState = "shared"
	Foreign DeviceState = "foreign"
	Kept    DeviceState = "kept"
	Failed  DeviceState = "failed"
	Closed  DeviceState = "closed"
)

// idleSeconds is longer than a job takes to load its data.
const idleSeconds = 10 * 60

// Holder is a job that has a GPU, or with Share, that much of its memory.
type Holder struct {
	ID    api.JobID `json:"id"`
	Ref   string    `json:"ref"`
	User  string    `json:"user"`
	Name  string    `json:"name"`
	Share api.MiB   `json:"share_mb,omitempty"`
}

// Process computes on a GPU outside the scheduler.
type Process struct {
	User    string  `json:"user"`
	Program string  `json:"program"`
	Memory  api.MiB `json:"memory_mb"`
}

// HeldMemory is how much of its memory is promised to jobs.
func (d Device) HeldMemory() (held api.MiB) {
	for _, job := range d.Jobs {
		held += cmp.Or(job.Share, d.Memory)
	}
	return min(held, d.Memory)
}

// HeldPercent is 100 if any job has it: shares do not divide its time.
func (d Device) HeldPercent() int { return 100 * min(1, len(d.Jobs)) }

func (d Device) amount() Amount {
	a := Amount{Total: 1}
	if d.State == Free {
		a.Free = 1
	} else if len(d.Jobs) > 0 {
		a.Allocated = 1
	}
	return a
}

func deviceOf(index int, n *api.NodeStatus, readings *api.Readings, tenants []api.Tenant, open bool) Device {
	gpu := n.Hardware.GPUs[index]
	d := Device{Index: index, Type: gpu.Type, Model: gpu.Model, MIG: gpu.MIG, Memory: gpu.Memory, Jobs: []Holder{}, Foreign: []Process{}}
	for _, t := range tenants {
		if t.Share.GPUs.Has(index) {
			d.Jobs = append(d.Jobs, Holder{t.ID, t.Ref.String(), t.User, t.Name, t.Share.GPUMemory})
		}
	}
	// The node may have found other GPUs than the scheduler has heard of.
	if readings != nil && index < min(len(readings.GPUs), len(readings.Hardware.GPUs)) && readings.Hardware.GPUs[index].UUID == gpu.UUID {
		d.measure(&readings.GPUs[index], n.Name == "")
	}
	var condition api.GPUCondition
	if i := slices.IndexFunc(n.Condition.GPUs, func(c api.GPUCondition) bool { return c.Index == index }); i >= 0 {
		condition = n.Condition.GPUs[i]
	}
	if condition.Holder != "" && len(d.Foreign) == 0 {
		d.Foreign = []Process{{User: condition.Holder, Memory: condition.Outside}}
	}
	switch {
	case condition.Fault != "":
		d.State, d.Fault = Failed, condition.Fault
	case len(d.Jobs) > 0 && d.Jobs[0].Share > 0:
		d.State = Shared
	case len(d.Jobs) > 0:
		d.State = Held
	case condition.Holder != "" || len(d.Foreign) > 0 && !open:
		d.State = Foreign
	case n.Condition.Kept.GPUs.Has(index):
		d.State = Kept
	case open:
		d.State = Free
	default:
		d.State = Closed
	}
	return d
}

// measure takes a reading. Alone means that there is no scheduler to name the jobs, so their processes must.
func (d *Device) measure(r *api.GPUReading, alone bool) {
	known := func(value int64) *float64 {
		if value < 0 {
			return nil
		}
		return new(float64(value))
	}
	d.Load, d.UsedMemory, d.Heat, d.Power = known(int64(r.Load)), known(r.Memory), known(int64(r.Heat)), known(int64(r.Power))
	if idle := int64(r.Idle.Seconds()); idle >= idleSeconds {
		d.Idle = idle
	}
	for _, p := range r.Processes {
		if p.Job == 0 && !p.Display {
			d.Foreign = append(d.Foreign, Process{p.User, p.Program, max(0, p.Memory)})
		} else if p.Job != 0 && alone && !slices.ContainsFunc(d.Jobs, func(h Holder) bool { return h.ID == p.Job }) {
			d.Jobs = append(d.Jobs, Holder{ID: p.Job, Ref: api.Ref{ID: p.Job}.String(), User: p.User})
		}
	}
}
