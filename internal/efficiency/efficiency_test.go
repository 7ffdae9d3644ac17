package efficiency

import (
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

func TestTheReport(t *testing.T) {
	task := func(rank int, cpu time.Duration, megabytes int64) api.Usage {
		return api.Usage{UserCPU: cpu, MaxRSS: megabytes << 20}.Of(rank, "a")
	}
	gpus := api.Usage{Joules: 7200, GPUs: []api.GPUUse{
		{Node: "a", Index: 1, Watched: 100 * time.Second, Busy: 50 * time.Second, Memory: 1024, Held: 4096},
		{Node: "a", Index: 2, Watched: 100 * time.Second, Held: 4096},
	}}
	job := &api.Job{
		ID: 9, Array: api.Array{ID: 7, Tasks: ranges.Of(3)}, User: api.User{Name: "ada", Group: "lab"},
		State: api.Failed, Exit: api.Exit{Code: 2}, Started: 1000, Ended: 121_000, SuspendedFor: 20 * time.Second,
		Shares: []api.Share{{Node: "a", CPUs: ranges.Of(0, 1, 2, 3), Memory: 8192, GPUs: ranges.Of(1, 2)}},
		Steps:  []api.Step{{Usage: task(0, time.Second, 5)}, {Usage: task(0, 30*time.Second, 256).Plus(task(1, 9*time.Second, 768)).Plus(gpus)}},
	}
	const want = `Job ID: 9
Array Job ID: 7_3
Cluster: lab
User/Group: ada/lab
State: FAILED (exit code 2)
Nodes: 1
Cores per node: 4
CPU Utilized: 00:00:40
CPU Efficiency: 10.00% of 00:06:40 core-walltime
Job Wall-clock time: 00:01:40
Memory Utilized: 1.00 GB
Memory Efficiency: 12.50% of 8.00 GB
GPUs: 2
GPU Utilized: 00:00:50
GPU Efficiency: 25.00% of 00:03:20 GPU-walltime
GPU Memory Utilized: 1.00 GB
GPU Memory Efficiency: 12.50% of 8.00 GB
WARNING: held but idle: GPU 2 on a
Energy Consumed: 2.00 Wh`
	r := Of(job, 999_000)
	if got := strings.Join(r.Lines("lab"), "\n"); got != want || len(r.Advice()) != 3 {
		t.Errorf("got:\n%s\nand %q", got, r.Advice())
	}
	waiting := &api.Job{State: api.Pending, Forecast: api.Forecast{Nodes: 2, CPUs: 8}}
	if got := Of(waiting, 1).Lines("lab"); !strings.HasSuffix(strings.Join(got, "|"), "Cores per node: 4|Efficiency not available for jobs in the PENDING state.") {
		t.Errorf("got %q", got)
	}
}
