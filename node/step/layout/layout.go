// Package layout places a step within its job. It is a pure function of the
// job, the request and the other steps.
//
// As in Slurm, a step takes all the job's CPUs on its nodes unless it is exact,
// and all its GPUs unless it asks for a number. Unlike in Slurm, it holds no
// memory unless it asks for some, so a job's --mem does not make its steps take turns.
package layout

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// These keep the products of a request's numbers from overflowing.
const (
	mostOfAny  = 1 << 20
	mostMemory = 1 << 40
)

// Place returns a layout with no step number. Held is what the running steps
// hold. The error has the code wire.Conflict if only they are in the way.
func Place(job *api.Job, need api.StepNeed, held []api.Part) (api.Layout, error) {
	r, err := newRequest(job, need)
	if err != nil {
		return api.Layout{}, err
	}
	layout, fits := r.place(nil)
	if !fits {
		return api.Layout{}, r.refusal()
	}
	if need.Overlap || len(held) == 0 {
		return layout, nil
	}
	if layout, fits = r.place(held); !fits {
		return api.Layout{}, wire.Errorf(wire.Conflict, "Requested nodes are busy").
			Hintf("other steps hold what this one needs: start them all with --exact, or this one with --overlap")
	}
	return layout, nil
}

// request is a need with its defaults filled in.
type request struct {
	api.StepNeed
	job *api.Job
	// shares are those that the step may use, and required the nodes that it must.
	shares   []api.Share
	required map[string]bool
}

func newRequest(job *api.Job, need api.StepNeed) (request, error) {
	r := request{StepNeed: need, job: job, required: map[string]bool{}}
	required, err := hostlist.Expand(need.Need.Nodes)
	excluded, err2 := hostlist.Expand(need.Need.Exclude)
	if err := cmp.Or(err, err2); err != nil {
		return r, wire.Errorf(wire.Invalid, "Invalid node name specified").Hintf("%v", err)
	}
	for _, node := range slices.Concat(required, need.Arbitrary) {
		r.required[node] = true
	}
	found := 0
	for i, share := range job.Shares {
		if i >= need.Relative && !slices.Contains(excluded, share.Node) {
			r.shares = append(r.shares, share.Using(job.Spec.Need.ThreadsPerCore).Using(need.Need.ThreadsPerCore))
			if r.required[share.Node] {
				found++
			}
		}
	}
	n := &r.Need
	if found < len(r.required) || len(r.shares) < max(1, n.MinNodes) {
		return r, wire.Errorf(wire.Invalid, "Requested node configuration is not available").Hintf("the job has %s", hostlist.Fold(job.Nodes()))
	}
	counts := []int{
		n.MinNodes, n.MaxNodes, n.Tasks, n.TasksPerNode, n.CPUsPerTask, n.CPUsPerGPU, n.GPUs, n.GPUsPerNode, n.GPUsPerTask,
		need.UsualTasksPerNode, need.Plane,
	}
	if slices.Min(counts) < 0 || slices.Max(counts) > mostOfAny || n.Memory < 0 || n.Memory > mostMemory {
		return r, wire.Errorf(wire.Invalid, "a step may ask for %d of anything, and %d MB", mostOfAny, api.MiB(mostMemory))
	}
	r.countNodes()
	return r, nil
}

// countNodes settles the least and most nodes. A step that does not say spreads over all that it can.
func (r *request) countNodes() {
	n := &r.Need
	if len(r.Arbitrary) > 0 {
		n.Tasks, n.MinNodes, n.MaxNodes, n.TasksPerNode = len(r.Arbitrary), len(r.required), len(r.required), 0
	}
	chosen := n.MinNodes > 0
	n.MaxNodes = min(cmp.Or(n.MaxNodes, n.MinNodes, len(r.shares)), len(r.shares), cmp.Or(n.Tasks, len(r.shares)), cmp.Or(n.GPUs, len(r.shares)))
	if !chosen && n.Tasks > 0 && n.TasksPerNode > 0 {
		n.MaxNodes = min(n.MaxNodes, max(len(r.required), (n.Tasks+n.TasksPerNode-1)/n.TasksPerNode))
	}
	if !chosen && n.Tasks == 0 {
		n.MinNodes = n.MaxNodes
	}
	n.MinNodes = max(1, n.MinNodes, len(r.required))
}

// place lays the step out beside what is held.
func (r request) place(held []api.Part) (api.Layout, bool) {
	var rooms []room
	for _, share := range r.shares {
		if room := r.roomIn(share, held); room.tasks > 0 {
			rooms = append(rooms, room)
		} else if r.required[share.Node] {
			return api.Layout{}, false
		}
	}
	optional := func(of room) int {
		if r.required[of.Node] {
			return 0
		}
		return 1
	}
	inOrder := func(a, b room) int { return optional(a) - optional(b) }
	roomiest := func(a, b room) int { return cmp.Or(inOrder(a, b), b.tasks-a.tasks, b.GPUs.Len()-a.GPUs.Len()) }
	for count := min(r.Need.MaxNodes, len(rooms)); count >= r.Need.MinNodes; count-- {
		for _, preference := range []func(a, b room) int{inOrder, roomiest} {
			picked := map[string]bool{}
			for _, room := range slices.SortedStableFunc(slices.Values(rooms), preference)[:count] {
				picked[room.Node] = true
			}
			if layout, fits := r.fill(slices.DeleteFunc(slices.Clone(rooms), func(of room) bool { return !picked[of.Node] })); fits {
				return layout, true
			}
		}
	}
	return api.Layout{}, false
}

// refusal finds what a step that can never fit asks too much of, by asking for less.
func (r request) refusal() error {
	cpus, gpus := 0, 0
	for _, share := range r.shares {
		cpus, gpus = cpus+share.CPUs.Len(), gpus+share.GPUs.Len()
	}
	if r.Need.MinNodes > r.Need.MaxNodes {
		return wire.Errorf(wire.Invalid, "Node count specification invalid").
			Hintf("the step needs %d nodes, and its other options allow %d", r.Need.MinNodes, r.Need.MaxNodes)
	}
	r.Need.MemoryPer = 0
	if _, fits := r.place(nil); fits {
		return wire.Errorf(wire.Invalid, "Memory required by task is not available").Hintf("the job has %d MB on %s", r.shares[0].Memory, r.shares[0].Node)
	}
	r.Need.GPUs, r.Need.GPUsPerNode, r.Need.GPUsPerTask = 0, 0, 0
	if _, fits := r.place(nil); fits {
		return wire.Errorf(wire.Invalid, "Invalid generic resource (gres) specification").Hintf("the job has %d GPUs", gpus)
	}
	return wire.Errorf(wire.Invalid, "More processors requested than permitted").
		Hintf("the job has %d CPUs on %d nodes: ask for fewer tasks with -n, or let them share with --overcommit", cpus, len(r.shares))
}
