package sbatch

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

var sbatch = clitest.Command{Name: "sbatch", Program: Run}

func submit(t *testing.T, site *clitest.Site, line string) api.Submission {
	t.Helper()
	if got := sbatch.Run(site, clitest.Words(line)...); got.Status != 0 || got.Err != "" {
		t.Fatalf("sbatch %s: %+v", line, got)
	}
	return clitest.Sent(t, site, api.Submit)[0]
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestNeeds(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "hosts", "\ufeff# mine\r\nn3\r\nn1*2, n2\r\n")
	for line, want := range map[string]api.Need{
		"-N2-4 -n8 -c2 --mem=1.5G":                 {MinNodes: 2, MaxNodes: 4, Tasks: 8, CPUsPerTask: 2, Memory: 1536, MemoryPer: api.PerNode},
		"-N2-4 --use-min-nodes --exclusive":        {MinNodes: 2, MaxNodes: 2, Exclusive: true},
		"--gpus= --exclusive=oversubscribe":        {},
		"-C intel,fast":                            {Constraint: "intel&fast"},
		"--exclusive -s":                           {},
		"-N3 -n1":                                  {MinNodes: 1, MaxNodes: 1, Tasks: 1},
		"--mem-per-cpu=0":                          {MemoryPer: api.PerNode},
		"--gres=gpu":                               {GPUsPerNode: 1, GresSpelling: true},
		"--gres=gres/gpu:2080ti":                   {GPUsPerNode: 1, GPUType: "2080ti", GresSpelling: true},
		"--gres=gpu:a100:2 --gres=gpu:0":           {},
		"-G a100:4 --gpus-per-node=2":              {GPUs: 4, GPUsPerNode: 2, GPUType: "a100"},
		"-G2 --ntasks-per-gpu=3":                   {GPUs: 2, Tasks: 6},
		"-n5 --ntasks-per-gpu=2":                   {GPUs: 3, Tasks: 5},
		"--tres-per-task=cpu=4,gres/gpu:t4=1":      {CPUsPerTask: 4, GPUsPerTask: 1, GPUType: "t4"},
		"-w ./hosts -x a1,a2 --hint=nomultithread": {Nodes: "n[1-3]", Exclude: "a[1-2]", ThreadsPerCore: 1},
	} {
		if got := submit(t, clitest.Sample(), line+" --wrap=true").Spec.Need; got != want {
			t.Errorf("%s needs %+v, want %+v", line, got, want)
		}
	}
}

func TestArgumentsOutrankVariablesOutrankDirectives(t *testing.T) {
	site := clitest.Sample()
	site.Input = "#!/bin/sh\n#SBATCH -J script -t 10 -A script --mem=1G --signal B:USR2@30\n"
	site.Env = []string{"SBATCH_JOB_NAME=variable", "SBATCH_TIMELIMIT=20", "SBATCH_MEM_PER_CPU=5"}
	got := submit(t, site, "-J argument").Spec
	if got.Name != "argument" || got.TimeLimit != 20*time.Minute || got.Account != "script" || got.Need.MemoryPer != api.PerCPU ||
		got.Warning != (api.Warning{Signal: 12, Before: 30 * time.Second, Batch: true}) {
		t.Errorf("got %+v", got)
	}
}

func TestPaths(t *testing.T) {
	t.Chdir("/")
	site := clitest.Sample()
	site.Input, site.Env = "#!/bin/sh\n#SBATCH -o ~/logs/%j -e ~ada -D ./run/\n", []string{"HOME=/home/ada"}
	if got := submit(t, site, "").Spec; got.Stdout != "/home/ada/logs/%j" || got.Stderr != "~ada" || got.WorkDir != "/run" {
		t.Errorf("got %+v", got)
	}
	if got := submit(t, site, "-D link/../x").Spec.WorkDir; got != "/link/../x" {
		t.Errorf("a path with .. became %s", got)
	}
}

func TestEnvironment(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "variables", "C=x\ny\x00")
	for line, want := range map[string]api.Context{
		"":                         {Env: []string{"A=1", "B=2", "SLURM_TIME_FORMAT=%s", "TZ=UTC"}},
		"--export=NIL":             {Env: []string{"SLURM_EXPORT_ENV=NIL", "SLURM_TIME_FORMAT=%s"}},
		"--export=A,C='x,y'":       {Env: []string{"A=1", "C='x,y'", "SLURM_EXPORT_ENV=A,C='x,y'", "SLURM_TIME_FORMAT=%s"}, LoginEnv: true},
		"--export=B=3,all":         {Env: []string{"A=1", "B=3", "SLURM_EXPORT_ENV=B=3,all", "SLURM_TIME_FORMAT=%s", "TZ=UTC"}},
		"--export-file=variables":  {Env: []string{"C=x\ny", "SLURM_TIME_FORMAT=%s"}},
		"--export=none -m plane=2": {Env: []string{"SLURM_DISTRIBUTION=plane=2", "SLURM_DIST_PLANESIZE=2", "SLURM_EXPORT_ENV=none", "SLURM_TIME_FORMAT=%s"}, LoginEnv: true},
	} {
		site := clitest.Sample()
		site.Env = []string{"A=1", "B=2", "SLURM_TIME_FORMAT=%s", "SLURM_JOB_ID=1", "SLURM_NTASKS=4"}
		got := submit(t, site, line+" --propagate=NONE --wrap=true").Context
		slices.Sort(got.Env)
		got.Umask = 0
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, want %+v", line, got, want)
		}
	}
}

func TestValuesOfVariablesAreNotRecorded(t *testing.T) {
	for line, want := range map[string]string{
		"--export=ALL,KEY=secret,B='x,y=z' --wrap=a=b": "sbatch --export=ALL,KEY=...,B=... --wrap=a=b",
		"--export A=1 –export=B=2,C --wrap=true":       "sbatch --export A=... –export=B=...,C --wrap=true",
		"--export=NONE -J NONE --wrap=true":            "sbatch --export=NONE -J NONE --wrap=true",
	} {
		if got := submit(t, clitest.Sample(), line).SubmitLine; got != want {
			t.Errorf("%s is recorded as %q, want %q", line, got, want)
		}
	}
}

func TestUnknownMailEventIsPassedOver(t *testing.T) {
	if got := submit(t, clitest.Sample(), "--mail-type=START,end --wrap=true").Spec.MailType; !slices.Equal(got, []string{"END"}) {
		t.Errorf("got %q", got)
	}
}

func TestMistakes(t *testing.T) {
	site := clitest.Sample()
	site.Input = "#!/bin/sh\n"
	sbatch.Refuses(t, site, map[string]string{
		"-t 1h": "Invalid --time specification", "--mem=1 --mem-per-cpu=1": "mutually exclusive", "-N 3-2": "--nodes", "--signal=USR1@x": "Invalid --signal specification",
		"--mail-type=START": "Invalid --mail-type specification", "--gres=gpu:": "Invalid generic resource",
		"-n0":           `Invalid numeric value "0" for --ntasks.`,
		"--gres=fpga:x": "Invalid generic resource", "--gres=gpu:a:1,gpu:b:1": "Invalid generic resource", "-G a:1 --gres=gpu:b:1": "Invalid generic resource",
		"--reboot": "--reboot is not supported", "-n1 : -n2": "heterogeneous", "--wrap=echo hello": "not permitted with --wrap",
		"/": "directory", "/dev/zero": "over the limit of 4 MiB", "-F /dev/zero": "over the limit", "-M other": "No cluster 'other'",
	})
	for directive, want := range map[string]string{
		"--partiton=ps": "line 3: unrecognized option '--partiton': did you mean --partition?", "-J my job": "line 3: Invalid directive found in batch script: job",
		`-J "open`: "line 3: a quotation mark", "-J": "line 3: option '--job-name' requires", "hetjob": "heterogeneous",
		"-t 1h": "sbatch: error: Invalid --time specification\n", "--wrap=x": "--wrap belongs",
	} {
		site.Input = "#!/bin/sh\n\n#SBATCH " + directive + "\n#SBATCH -t 5\n"
		sbatch.Refuses(t, site, map[string]string{"": want})
	}
	site.Input = "#!/bin/sh\n" + strings.Repeat("#SBATCH -t 5\n", maxDirectives+1)
	sbatch.Refuses(t, site, map[string]string{"": "over the limit of 500"})
	site.Input = "#!/bin/sh\n#SBATCH -J " + strings.Repeat("x", api.MaxSpec)
	sbatch.Refuses(t, site, map[string]string{"": "line 2 is over the limit"})
	site.Env = []string{"HUGE=" + strings.Repeat("x", api.MaxEnvironment)}
	sbatch.Refuses(t, site, map[string]string{"--wrap=true": "the largest is HUGE"})
}

func TestAdviceGoesOnlyToATerminal(t *testing.T) {
	site := clitest.Sample()
	site.Input = "#!/bin/sh\n#SBATCH --contiguous\n#SLURM -N x\ntrue\n#SBATCH -t 5\n"
	sbatch.Prints(t, site, map[string]string{"": "Submitted batch job 42\n", "--parsable -M all": "42;lab\n", "-Q": ""})
	site.Terminal = true
	clitest.Answer(site, api.Submit, wire.Error{Code: wire.Invalid, Lead: "first", Text: "no such node"}.Hintf("the largest has 4"))
	want := "sbatch: line 5: this #SBATCH line does not count, because it comes after the first command, on line 4\n" +
		"sbatch: --contiguous has no effect: the network has no known layout\n" +
		"sbatch: line 3: #SLURM lines are not read: write them as #SBATCH lines\n" +
		"sbatch: error: first\nsbatch: error: Batch job submission failed: no such node\nsbatch: the largest has 4\n"
	if got := sbatch.Run(site); got.Err != want || got.Status != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	site := clitest.Sample()
	clitest.Answer(site, api.Await, api.Unreachable("an election"))
	if got := sbatch.Run(site, "-QW", "--wrap=true"); got != (clitest.Result{Status: 3}) {
		t.Errorf("got %+v, want the status of the worst task", got)
	}
}
