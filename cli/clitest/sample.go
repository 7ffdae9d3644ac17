package clitest

import (
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// Now is the stand-in's present: 2030-03-17T17:46:40 UTC.
const Now api.Time = 1_900_000_000_000

// Sample returns a site called lab, with a node and a job of each common kind.
//
//	n1   mixed    job 7 runs there and on n2, in step 0
//	n2   draining
//	n10  idle, larger, with two GPUs; also in the partition gpu
//
// Job 8 is an array that waits for job 7, and job 9 has failed on n10.
func Sample() *Site {
	set := settings.Default("lab")
	set.Licenses = map[string]int{"matlab": 2}
	set.Partitions = []settings.Partition{
		{Name: "main", Default: true, Nodes: settings.AllNodes, State: settings.Up},
		{Name: "gpu", Nodes: "n10", State: settings.Up, MaxTime: settings.Span(units.Day)},
	}
	return &Site{
		Info:    api.SiteInfo{Now: Now, Scheduler: "n1", Configuration: api.Configuration{Settings: set, Revision: 5}, Nodes: nodes()},
		Jobs:    []api.Job{running(), waiting(), failed()},
		Answers: map[string][]any{},
	}
}

func nodes() []api.NodeStatus {
	node := func(name string, cores int) api.NodeStatus {
		hardware := api.Hardware{Sockets: 1, CoresPerSocket: cores, ThreadsPerCore: 1, Memory: 1000 * api.MiB(cores), Arch: "x86_64", OS: "Linux"}
		return api.NodeStatus{
			Node: api.Node{Name: name, Hardware: hardware, Weight: 1}, Partitions: []string{"main"}, Address: "10.0.0.1:7000", Responding: true,
		}
	}
	n1, n2, n10 := node("n1", 4), node("n2", 4), node("n10", 8)
	n1.UsedCPUs, n1.UsedMemory = ranges.Of(0, 1), 1024
	n2.UsedCPUs, n2.UsedMemory = ranges.Of(0, 1), 1024
	n2.Drain, n2.Reason, n2.ReasonBy, n2.ReasonAt = true, "new disk", "root", Now
	n10.Hardware.GPUs, n10.Partitions, n10.Load.Average = []api.GPU{{Type: "a100"}, {Type: "a100"}}, []string{"main", "gpu"}, 1.5
	return []api.NodeStatus{n1, n2, n10}
}

func job(id api.JobID, name string, state api.State) api.Job {
	return api.Job{
		ID: id, User: api.User{Name: "ada", UID: 1001, Group: "lab", GID: 100}, State: state, Priority: 10,
		Spec:      &api.Spec{Name: name, Partitions: []string{"main"}, Account: "root", QOS: "normal", WorkDir: "/w"},
		Submitted: Now.Add(-time.Hour), Eligible: Now.Add(-time.Hour), TimeLimit: time.Hour,
		Forecast: api.Forecast{Nodes: 1, CPUs: 1, Tasks: 1, Memory: 500},
	}
}

func running() api.Job {
	j := job(7, "train", api.Running)
	j.Spec.Need = api.Need{MinNodes: 2, MaxNodes: 2, CPUsPerTask: 2, Memory: 1024, MemoryPer: api.PerNode}
	j.Forecast = api.Forecast{Nodes: 2, CPUs: 4, Tasks: 2, Memory: 2048}
	j.Started, j.Partition = Now.Add(-90*time.Second), "main"
	for _, node := range []string{"n1", "n2"} {
		j.Shares = append(j.Shares, api.Share{Node: node, Tasks: 1, CPUs: ranges.Of(0, 1), Memory: 1024})
	}
	j.Steps = []api.Step{
		{ID: api.BatchStep, Name: "batch", State: api.Running, Nodes: []string{"n1"}, Tasks: 1, CPUs: 2, Memory: 1024, Started: j.Started},
		{ID: 0, Name: "python", State: api.Running, Nodes: j.Nodes(), Tasks: 2, CPUs: 4, Memory: 2048, Started: Now.Add(-time.Minute)},
	}
	return j
}

func waiting() api.Job {
	j := job(8, "sweep", api.Pending)
	j.Array = api.Array{ID: 8, Tasks: ranges.Of(1, 2, 3), Throttle: 2}
	j.Spec.Partitions, j.TimeLimit, j.Eligible = []string{"gpu", "main"}, units.Unlimited, 0
	j.Reason, j.Depends = "Dependency", []api.Dependency{{Kind: "afterok", On: api.Ref{ID: 7}}}
	return j
}

func failed() api.Job {
	j := job(9, "fit", api.Failed)
	j.Spec.Need = api.Need{GPUsPerNode: 1, GPUType: "a100", GresSpelling: true, Constraint: "amd&big"}
	j.Started, j.Ended, j.Partition = Now.Add(-50*time.Minute), Now.Add(-40*time.Minute), "gpu"
	j.Reason, j.Exit = "NonZeroExitCode", api.Exit{Code: 3}
	j.Shares = []api.Share{{Node: "n10", Tasks: 1, CPUs: ranges.Of(0), Memory: 1536, GPUs: ranges.Of(1), GPUType: "a100"}}
	j.Steps = []api.Step{{
		ID: api.BatchStep, Name: "batch", State: api.Failed, Nodes: j.Nodes(), Tasks: 1, CPUs: 1, Memory: 1536, GPUs: 1,
		Started: j.Started, Ended: j.Ended, Exit: j.Exit,
		Usage: api.Usage{UserCPU: 61 * time.Second, SystemCPU: 250 * time.Millisecond, MaxRSS: 10636 << 10},
	}}
	return j
}
