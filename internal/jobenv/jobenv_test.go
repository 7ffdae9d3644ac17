package jobenv

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

func sample(need api.Need) *api.Job {
	return &api.Job{
		ID: 128, User: api.User{Name: "ada"}, Partition: "main", Started: 1000, TimeLimit: time.Minute, Restarts: 1,
		Spec: &api.Spec{Name: "fit", WorkDir: "/home/ada/100%j", Account: "lab", Append: true, Need: need},
		Shares: []api.Share{
			{Node: "n1", Tasks: 2, CPUs: ranges.Of(0, 1, 2, 3), GPUs: ranges.Of(1, 2, 3)},
			{Node: "n2", Tasks: 2, CPUs: ranges.Of(0, 1, 2, 3)},
			{Node: "n3", Tasks: 1, CPUs: ranges.Of(2, 3)},
		},
	}
}

func TestVariablesFollowTheRequest(t *testing.T) {
	for _, c := range []struct {
		need api.Need
		want string // NAME alone must be unset
	}{
		{api.Need{}, "SLURM_NTASKS SLURM_CPUS_PER_TASK SLURM_TASKS_PER_NODE=4(x2),2 SLURM_NODELIST=n[1-3] SLURM_JOB_END_TIME=61"},
		{api.Need{CPUsPerTask: 2}, "SLURM_NTASKS SLURM_TASKS_PER_NODE=2(x2),1 SLURM_JOB_CPUS_PER_NODE=4(x2),2"},
		{api.Need{Tasks: 5}, "SLURM_NTASKS=5 SLURM_NPROCS=5 SLURM_TASKS_PER_NODE=2(x2),1"},
		{api.Need{Memory: 0, MemoryPer: api.PerNode}, "SLURM_MEM_PER_NODE=0 SLURM_MEM_PER_CPU"},
		{api.Need{GPUsPerNode: 2, GPUType: "a100"}, "SLURM_GPUS_PER_NODE=a100:2 SLURM_GPUS"},
		{api.Need{GPUsPerNode: 2, GresSpelling: true}, "SLURM_GPUS_PER_NODE SLURM_JOB_GPUS=1,2,3"},
	} {
		job := sample(c.need)
		env := Set(Allocation(job, "lab"), OnNode(job.Shares[0])...)
		for want := range strings.FieldsSeq(c.want) {
			got := Name(want)
			if value, ok := Lookup(env, got); ok {
				got += "=" + value
			}
			if got != want {
				t.Errorf("%+v: got %s, want %s", c.need, got, want)
			}
		}
	}
}

func TestStripRemovesAllThatAJobAdds(t *testing.T) {
	job := sample(api.Need{
		Tasks: 5, TasksPerNode: 2, CPUsPerTask: 2, CPUsPerGPU: 1, Overcommit: true, MemoryPer: api.PerGPU,
		GPUs: 1, GPUsPerNode: 1, GPUsPerTask: 1, Licenses: "matlab",
	})
	job.Array = api.Array{ID: 120, Tasks: ranges.Of(3)}
	mine := []string{"HOME=/home/ada", "SLURM_TIME_FORMAT=relative", "SLURM_CONF=/etc/x"}
	inside := Supply(slices.Concat(mine, Allocation(job, "lab"), OnNode(job.Shares[0]), Script(job)), "TMPDIR=/scratch/128")
	if got := Strip(inside); !slices.Equal(got, mine) {
		t.Errorf("got %q, want %q", got, mine)
	}
	outside := []string{"ENVIRONMENT=production", "TMPDIR=/var/tmp"}
	if got := Strip(outside); !slices.Equal(got, outside) {
		t.Errorf("outside a job, got %q", got)
	}
}

func TestWithdrawSparesWhatTheUserChose(t *testing.T) {
	env := Supply([]string{"A=mine"}, "A=ours", "B=ours", "C=ours")
	env = Set(env, "C=changed")
	if !Supplied(env, "C") || Supplied(env, "A") {
		t.Errorf("wrong marks in %q", env)
	}
	if got, want := Withdraw(env), []string{"A=mine", "C=changed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatANodeAdds(t *testing.T) {
	first := Local{Offered: []string{"a_include=1", "b_include=1"}, TmpDir: "/one", Bin: "/own", HasGPUs: true}
	second := Local{Offered: []string{"a_include=2"}, Fixed: []string{"CUDA_VISIBLE_DEVICES=3"}, TmpDir: "/two", Bin: "/own", HasGPUs: true}
	check := func(env []string, want string) {
		t.Helper()
		if got := strings.Join(slices.Sorted(slices.Values(Unset(env, suppliedVariable))), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	script := first.Apply([]string{"TMPDIR=/home", "PATH=/bin", "b_exclude=x", "CUDA_VISIBLE_DEVICES=0"})
	check(script, "CUDA_VISIBLE_DEVICES= PATH=/own:/bin TMPDIR=/one a_include=1 b_exclude=x")
	check(second.Apply(script), "CUDA_VISIBLE_DEVICES=3 PATH=/own:/bin TMPDIR=/two a_include=2 b_exclude=x")
	check(second.Apply(Set(script, "TMPDIR=/mine", "a_include=mine")), "CUDA_VISIBLE_DEVICES=3 PATH=/own:/bin TMPDIR=/mine a_include=mine b_exclude=x")
}

func TestExpand(t *testing.T) {
	at := Place{Step: 0, Task: 3, Node: "n2", NodeID: 1}
	for pattern, want := range map[string]string{
		"job%J.out": "job128.0.out", "%4j-%2t": "0128-03", "%u/%x.%9N.%n.%s": "ada/fit.n2.1.0", "%A_%a": "128_4294967294",
		"%%j": "%j", "100%": "100%", "%q%5": "%q%5", `a\%j%j`: "a%j%j", "%99999999999999999999j": "0000000128",
	} {
		if got := Expand(pattern, sample(api.Need{}), at); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}

func TestPerTaskAgreesWithExpand(t *testing.T) {
	dice, job := rand.New(rand.NewPCG(1, 2)), sample(api.Need{})
	for range 5000 {
		pattern := make([]byte, dice.IntN(7))
		for i := range pattern {
			pattern[i] = `%%%tnNj2x\`[dice.IntN(10)]
		}
		differ := Expand(string(pattern), job, Place{Node: "a"}) != Expand(string(pattern), job, Place{Task: 1, Node: "b", NodeID: 1})
		if PerTask(string(pattern)) != differ {
			t.Fatalf("PerTask(%q) is %v", pattern, !differ)
		}
	}
}

func TestStreams(t *testing.T) {
	job := sample(api.Need{})
	check := func(want string) {
		t.Helper()
		if in, out, errs := Streams(job); in+" "+out+" "+errs != want {
			t.Errorf("got %s %s %s, want %s", in, out, errs, want)
		}
	}
	check("/dev/null /home/ada/100%j/slurm-128.out /home/ada/100%j/slurm-128.out")
	job.Spec.WorkDir, job.Array = "/", api.Array{ID: 120, Tasks: ranges.Of(7)}
	check("/dev/null /slurm-120_7.out /slurm-120_7.out")
	job.Spec.Stdin, job.Spec.Stdout, job.Spec.Stderr = "in.%a", "none", "/log/%N"
	check("/in.7 /dev/null /log/n1")
}

func TestLimitsAreTheCallersOwn(t *testing.T) {
	if os.Getenv("PRINT_LIMIT") != "" {
		limits := Limits()
		fmt.Println("files", limits[slices.IndexFunc(limits, func(l api.Limit) bool { return l.Resource == unix.RLIMIT_NOFILE })].Soft)
		return
	}
	out, err := exec.Command("sh", "-c", `ulimit -Sn 333; PRINT_LIMIT=1 exec "$0" -test.run="$1"`, os.Args[0], t.Name()).CombinedOutput()
	if err != nil || !strings.HasPrefix(string(out), "files 333\n") {
		t.Errorf("got %q, %v", out, err)
	}
}
