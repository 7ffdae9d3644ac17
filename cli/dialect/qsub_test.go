package dialect

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/cli/console"
	"sitebox/cli/dialect/request"
	"sitebox/cli/sbatch"
	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

var qsubCommand = clitest.Command{Name: "qsub", Program: program(qsub)}

// lab returns the sample site, in a directory of the test's own, with a script on standard input.
func lab(t *testing.T, dialect, script string) *clitest.Site {
	t.Chdir(t.TempDir())
	site := clitest.Sample()
	site.Info.Settings.QsubDialect, site.Input = dialect, cmp.Or(script, "true\n")
	site.Info.Nodes[0].Features = []string{"intel"}
	return site
}

func submitted(t *testing.T, command clitest.Command, site *clitest.Site, line string) api.Submission {
	t.Helper()
	if got := command.Run(site, clitest.Words(line)...); got.Status != 0 {
		t.Fatalf("%s %s: %+v", command.Name, line, got)
	}
	return clitest.Sent(t, site, api.Submit)[0]
}

func nodes(count, ranks int, need api.Need) api.Need {
	need.MinNodes, need.MaxNodes, need.TasksPerNode = count, count, ranks
	return need
}

func TestResourcesBecomeANeed(t *testing.T) {
	for dialect, cases := range map[string]map[string]api.Need{
		jobenv.PBS: {
			"":                                   {},
			"-l nodes=2:ppn=3:gpus=1:intel:fast": nodes(2, 3, api.Need{GPUsPerNode: 1, Constraint: "intel&fast"}),
			"-l nodes=n1:ppn=2+n2:ppn=2":         nodes(2, 2, api.Need{Nodes: "n[1-2]"}),
			"-l nodes=intel":                     nodes(1, 1, api.Need{Constraint: "intel"}),
			"-l nodes=2:ppn=2,mem=4gb":           nodes(2, 2, api.Need{Memory: 2048, MemoryPer: api.PerNode}),
			"-l nodes=1 -l pmem=1GB,vmem=9gb":    nodes(1, 1, api.Need{Memory: 1024, MemoryPer: api.PerCPU}),
			"-l vmem=2097152":                    {Memory: 2, MemoryPer: api.PerNode},
			"-l procs=8,mem=1gb":                 {Tasks: 8, Memory: 128, MemoryPer: api.PerCPU},
			"-l ncpus=4,ngpus=1,matlab=2":        {CPUsPerTask: 4, GPUsPerNode: 1, Licenses: "matlab:2"},
			"-l select=1:ncpus=2:mem=954MB":      nodes(1, 1, api.Need{CPUsPerTask: 2, Memory: 954, MemoryPer: api.PerNode}),
			"-l select=2:mpiprocs=2:ncpus=4":     nodes(2, 2, api.Need{CPUsPerTask: 2}),
			"-l select=2:ncpus=4:mpiprocs=3":     nodes(2, 3, api.Need{MinCPUs: 4}),
			"-l select=ncpus=2:intel=true":       nodes(1, 1, api.Need{CPUsPerTask: 2, Constraint: "intel"}),
			"-l nodes=3 -l select=2,place=excl":  nodes(2, 1, api.Need{Exclusive: true}),
			"-l select=9,place=scatter":          nodes(9, 1, api.Need{}),
			"-l select=2:mem=1gb,place=pack":     nodes(1, 2, api.Need{Memory: 2048, MemoryPer: api.PerNode}),
			// There are three nodes, and one has GPUs, so these chunks share.
			"-l select=7:ncpus=2:mem=1gb":    {Tasks: 7, CPUsPerTask: 2, Memory: 512, MemoryPer: api.PerCPU},
			"-l select=4:ncpus=2:mpiprocs=2": nodes(2, 4, api.Need{}),
			"-l select=2:ngpus=1":            nodes(1, 2, api.Need{GPUsPerNode: 2}),
			"-l select=3:host=n2":            nodes(1, 3, api.Need{Nodes: "n2"}),
			"-l nodes=n1+n2+n1+n2":           nodes(2, 2, api.Need{Nodes: "n[1-2]"}),
			"-l select=5:ncpus=2:mpiprocs=2": {Tasks: 10},
			// Nothing that is asked for twice over is lost.
			"-l nodes=2,ncpus=3":                     nodes(2, 1, api.Need{CPUsPerTask: 2}),
			"-l procs=2,ncpus=4":                     {Tasks: 2, CPUsPerTask: 2},
			"-l select=1:mem=1gb,pmem=1gb":           nodes(1, 1, api.Need{Memory: 1024, MemoryPer: api.PerNode}),
			"-n -l nodes=1:gpus=1:exclusive_process": nodes(1, 1, api.Need{GPUsPerNode: 1, Exclusive: true}),
		},
		jobenv.SGE: {
			"":                                {MinNodes: 1, MaxNodes: 1},
			"-pe mpi 6 -l h_vmem=1G,gpu=2":    {Tasks: 6, Memory: 1024, MemoryPer: api.PerCPU, GPUsPerNode: 2},
			"-pe openmp 2-8 -l exclusive,gpu": {Tasks: 2, MinNodes: 1, MaxNodes: 1, Exclusive: true, GPUsPerNode: 1},
			"-pe orte -8 -l intel -q main@n1": {Tasks: 1, MinNodes: 1, MaxNodes: 1, Constraint: "intel", Nodes: "n1"},
			"-pe mpi 2 -q main@n1,main@n10":   {Tasks: 2, Exclude: "n2"},
			"-pe mpi 2 -q main@n1,gpu":        {Tasks: 2},
			"-pe mpi 2 -l h=N*&!(n1|x)":       {Tasks: 2, Exclude: "n1"},
			"-l slots=2,gpu=FALSE,h_vmem=9G,h_data=1M -l h_vmem=1G,s_vmem=INFINITY": {Tasks: 2, MinNodes: 1, MaxNodes: 1, Memory: 1024, MemoryPer: api.PerCPU},
			"-soft -l gpu=1 -hard -pe mpi 2":                                        {Tasks: 2},
		},
	} {
		site := lab(t, dialect, "")
		for line, want := range cases {
			if got := submitted(t, qsubCommand, site, line).Spec.Need; got != want {
				t.Errorf("%s %s\n got %+v\nwant %+v", dialect, line, got, want)
			}
		}
	}
}

// However chunks are laid out, the job has all of their ranks, and no less of anything else.
func TestChunksLoseNothing(t *testing.T) {
	site, dice := lab(t, jobenv.PBS, ""), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		count, cpus, ranks, memory := 1+dice.IntN(12), 1+dice.IntN(8), 1+dice.IntN(4), 1+dice.IntN(3000)
		line := fmt.Sprintf("-l select=%d:ncpus=%d:mpiprocs=%d:mem=%dmb", count, cpus, ranks, memory)
		need := submitted(t, qsubCommand, site, line).Spec.Need
		tasks := max(need.Tasks, need.MinNodes*need.TasksPerNode)
		allCPUs := max(tasks*max(1, need.CPUsPerTask), need.MinNodes*need.MinCPUs)
		allMemory := int(need.Memory) * map[api.Per]int{api.PerNode: need.MinNodes, api.PerCPU: allCPUs}[need.MemoryPer]
		if tasks != count*ranks || allCPUs < count*max(cpus, ranks) || allCPUs >= count*(cpus+ranks) || allMemory < count*memory {
			t.Fatalf("%s gave %+v", line, need)
		}
	}
}

func TestFilesAndDirectories(t *testing.T) {
	home := request.Caller(new(console.Console)).HomeDir
	for dialect, cases := range map[string]map[string]string{
		jobenv.PBS: {
			"":                                    "~ ./%x.o%A ./%x.e%A",
			"-d . -j eo":                          ". ./%x.e%A ./%x.e%A",
			"-o logs -e new/":                     "~ ./logs/%x.o%A ./new/%x.e%A",
			"-o login1:/tmp/50%.$PBS_JOBID -j oe": "~ /tmp/50%%.%j.lab /tmp/50%%.%j.lab",
			"-o localhost:out -e ~" + request.Caller(new(console.Console)).Username + "/err": "~ ./out ~/err",
			"-t 1-3 -o out -e /dev/null":           "~ ./out-%a /dev/null",
			"-J 1-3 -o ~/out.^array_index^":        "~ ~/out.%a ./%x.e%A.%a",
			"-o ${PBS_O_WORKDIR}/at␣12:30 -e $X/e": "~ ./at 12:30 ./$X/e",
		},
		jobenv.SGE: {
			"":                             "~ ~/%x.o%A ~/%x.e%A",
			"-cwd -j y":                    ". ./%x.o%A ",
			"-wd logs -t 2-8:2 -e $JOB_ID": "./logs ./logs/%x.o%A.%a ./logs/%A",
			"-cwd -t 1 -o $JOB_NAME_$TASK_ID -e logs": ". ./%x_%a ./logs/%x.e%A.%a",
		},
	} {
		site := lab(t, dialect, "")
		if err := os.Mkdir("logs", 0o755); err != nil {
			t.Fatal(err)
		}
		for line, want := range cases {
			s := submitted(t, qsubCommand, site, line).Spec
			if _, err := os.Stat(home); err != nil && strings.HasPrefix(want, "~") {
				continue // such a job starts here
			}
			if got := strings.NewReplacer(s.SubmitDir, ".", home, "~").Replace(s.WorkDir + " " + s.Stdout + " " + s.Stderr); got != want {
				t.Errorf("%s %s: got %q, want %q", dialect, line, got, want)
			}
		}
	}
}

func TestWhatChoosesTheDialect(t *testing.T) {
	const pbs, sge = "42.lab\n", "Your job 42 (\"STDIN\") has been submitted\n"
	for _, c := range []struct{ setting, variable, script, line, want string }{
		{"pbs", "", "true", "", pbs},
		{"sge", "", "true", "", sge},
		{"pbs", "sge", "true", "", sge},
		{"sge", "pbs", "true", "", pbs},
		{"pbs", "pbs", "#$ -cwd", "", sge},
		{"pbs", "", "true\n#$ -cwd", "", sge},
		{"sge", "sge", "#PBS -j oe", "-l nodes=1", pbs},
		{"sge", "", "#PBS -j oe\n#$ -j y", "", sge},
		{"pbs", "", "#$ -j y\n#PBS -j oe", "", pbs},
		{"sge", "", "#PBS -j oe\ncat <<END\n#$ -j y\nEND", "", pbs},
		{"pbs", "", "#$Id: job 7 $\n#$HOME/bin/old\n#PBS_NODEFILE is set\ntrue", "", pbs},
		{"pbs", "", "true", "-hold_jid 7", sge},
		{"sge", "", "#PBS -t 1-3", "", "42[].lab\n"},
		{"sge", "", "#$ -t 1-9 -tc 2", "-terse", "42.1-9:1\n"},
		{"pbs", "", "#PBS -bad\n#X -z", "-C #X", ""},
	} {
		site := lab(t, c.setting, c.script)
		site.Env = []string{jobenv.DialectVariable + "=" + c.variable}
		qsubCommand.Prints(t, site, map[string]string{c.line: c.want})
	}
}

func TestArgumentsOutrankDirectives(t *testing.T) {
	site := lab(t, jobenv.PBS, "#!/bin/sh\n#PBS -N old -A lab -m abe -W depend=after:1\n\t #PBS -l walltime=90,nodes=2 -q gpu@lab\ntrue\n#PBS -h\n")
	job := submitted(t, qsubCommand, site, "-N new -l nodes=3 -J 1-9 -W depend=afterok:7.lab:8[].lab -W depend=afteranyarray:9[2],max_run_subjobs=2")
	got := []any{job.Spec.Name, job.Spec.Account, job.Spec.MailType, job.Spec.TimeLimit, job.Spec.Need.MinNodes, job.Spec.Partitions, job.Hold, job.Array, job.Dependency}
	want := []any{"new", "lab", []string{"BEGIN", "END", "FAIL"}, 90 * time.Second, 3, []string{"gpu"}, false, "1-9%2", "afterok:7,afterok:8,afterany:9_2"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	site = lab(t, jobenv.PBS, "#$ -ac allow=X,old -P lab -soft\ntrue\n#$ -h\n")
	job = submitted(t, qsubCommand, site, "-dc old -hold_jid 3 -hold_jid s*,fit -l h_rt=1::,s_rt=0:50:0")
	got = []any{job.Spec.Comment, job.Spec.Account, job.Hold, job.Dependency, job.Spec.TimeLimit, job.Spec.Warning.Before}
	if want = []any{"allow=X", "lab", true, "afterany:3,afterany:8", time.Hour, 10 * time.Minute}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatRunsTheScript(t *testing.T) {
	for _, c := range []struct{ dialect, script, line, want string }{
		{"pbs", "true\n", "", "#!/bin/zsh\ntrue\n"},
		{"pbs", "true\n", "-S /bin/csh@n1 -F a␣'b␣c'", "#!/bin/csh\ntrue\n|a|b c"},
		{"pbs", "#!/bin/python\n", "-S /bin/bash", "#!/bin/python\n"},
		{"pbs", "", "-N x -- echo -n $a", string(request.Exec()) + "|echo|-n|$a"},
		{"sge", "#!/bin/sh\ntrue\n", "-S /bin/bash - -n", "#!/bin/bash\ntrue\n|-n"},
		{"sge", "#!/bin/bash -l\n", "-S /bin/bash", "#!/bin/bash -l\n"},
		{"pbs", "", "-b y echo -n $a", "#!/bin/zsh\necho -n $a\n"},
		{"sge", "", "-b y -shell n echo $a", string(request.Exec()) + "|echo|$a"},
	} {
		site := lab(t, c.dialect, c.script)
		site.Env = []string{"SHELL=/bin/zsh"}
		job := submitted(t, qsubCommand, site, c.line)
		if got := strings.Join(append([]string{string(job.Script)}, job.Context.Args...), "|"); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestVariables(t *testing.T) {
	site := lab(t, jobenv.PBS, "")
	site.Env = []string{"A=1", "B=2", "PBS_ARRAYID=3", "JOB_ID=4"}
	for line, want := range map[string][]string{
		"-v A,C='x,y',D=it's,E -v F=": {"PBS_O_TZ=UTC", "A=1", "C=x,y", "D=it's", "F="},
		"-V -v B=3":                   {"TZ=UTC", "A=1", "JOB_ID=4", "PBS_O_TZ=UTC", "B=3"},
		"-V -pe smp 2":                {"TZ=UTC", "A=1", "B=2", "PBS_ARRAYID=3", "SGE_O_TZ=UTC", "PE=smp"},
	} {
		if got := submitted(t, qsubCommand, site, line).Context; !slices.Equal(got.Env, want) || got.LoginEnv == strings.HasPrefix(line, "-V") {
			t.Errorf("%s gave %q and login %v", line, got.Env, got.LoginEnv)
		}
	}
}

func TestValuesOfVariablesAreNotRecorded(t *testing.T) {
	job := submitted(t, qsubCommand, lab(t, jobenv.PBS, ""), "-v B=2 -vKEY=secret,B=2 -l nodes=1")
	if want := "qsub -v B=... -vKEY,B=... -l nodes=1"; job.SubmitLine != want {
		t.Errorf("got %q, want %q", job.SubmitLine, want)
	}
}

// Every user is shown a job's name and Command.
func TestACommandLineIsAsPrivateAsAScript(t *testing.T) {
	for _, line := range []string{"-b y /bin/login␣secret secret", "-- /bin/login secret"} {
		if s := submitted(t, qsubCommand, lab(t, jobenv.PBS, ""), line); s.Spec.Name != "login" || s.Command != "" {
			t.Errorf("%s gave %q and %q", line, s.Spec.Name, s.Command)
		}
	}
}

func TestScriptsAsPeopleSaveThem(t *testing.T) {
	for _, clean := range []string{"#PBS -N \"a b\"\n#PBS -l nodes=2\n", "#!/bin/sh\n#$ -N \"a b\"\n#$ -cwd -pe mpi 2\n"} {
		site := lab(t, jobenv.PBS, clean)
		want := submitted(t, qsubCommand, site, "").Spec
		for _, saved := range []string{
			"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
			strings.NewReplacer(" -", "\u00a0–", `"a b"`, "“a b”").Replace(clean),
			strings.ReplaceAll(clean, "2\n", "2\t# two\n"),
		} {
			site.Input = saved
			if got := submitted(t, qsubCommand, site, "").Spec; !reflect.DeepEqual(got, want) {
				t.Errorf("%q\n got %+v\nwant %+v", saved, got, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	qsubCommand.Refuses(t, lab(t, jobenv.PBS, ""), map[string]string{
		"-l scratch=1gb":               `unknown resource "scratch"`,
		"-l select=1:ncpu=2":           `unknown resource "ncpu": did you mean ncpus?`,
		"-l h_rt=60":                   "SITEBOX_QSUB_DIALECT=sge",
		"-l select=0":                  "not a count",
		"-l nodes=1:ppn=2+1:ppn=3":     "differ",
		"-l select=1:mem=1gb,mem=2gb":  "keep one",
		"-l nodes=n1+n2+n1":            "differ",
		"-cwd -l h=(n1":                "not a pattern",
		"-cwd -l h=n1||n2":             "not a pattern",
		"-cwd -q main@n1 -l h=n2":      "no node matches",
		"-l nodes=2,procs=2":           "neither nodes nor select",
		"-l mem=4000":                  "as in 4000mb",
		"-l walltime=2h":               "HOURS:MINUTES:SECONDS",
		"-l place=group=rack":          "is not free",
		"-W depend=before:7":           `"before" is not`,
		"-W depend=afterok:":           "not a job id",
		"-W x=NACCESSPOLICY:SINGLEJOB": `unknown attribute "x"`,
		"-W stagein=a@b:c":             "not supported",
		"-t 3-1":                       "backwards",
		"-N a/b":                       "slash",
		"-I -J 1-2":                    "one shell",
		"-v =1":                        "no name",
		"-pe mpi":                      "requires NAME N",
		"-cwd -l h_vmen=1G":            "did you mean h_vmem?",
		"-cwd -t 0-3":                  "from 1 up",
		"-b y":                         "name the command",
		"missing.pbs":                  "no such file",
		"- -l walltime=1 more":         `"more" follows the script`,
	})
	qsubCommand.Refuses(t, lab(t, jobenv.SGE, ""), map[string]string{"-cdw": "did you mean -cwd?"})
	qsubCommand.Refuses(t, lab(t, jobenv.PBS, "#PBS -V\n"), map[string]string{"-cwd": "the script is written for PBS"})
	qsubCommand.Refuses(t, lab(t, jobenv.PBS, "\n#PBS -l nodes=1, mem=1gb\n"), map[string]string{"": `line 2: "mem=1gb" is not an option`})
}

func TestTheSchedulersCauseIsAlwaysShown(t *testing.T) {
	site := lab(t, jobenv.PBS, "")
	clitest.Answer(site, api.Submit, wire.Errorf(wire.Invalid, "Invalid feature specification").Hintf("no node has big"))
	if got := qsubCommand.Run(site, "-l", "nodes=1:big"); got.Status != 1 || !strings.Contains(got.Err, "no node has big") {
		t.Errorf("got %+v", got)
	}
}

func TestSbatchReadsPBSLines(t *testing.T) {
	command := clitest.Command{Name: "sbatch", Program: sbatch.Run}
	site := lab(t, jobenv.SGE, "#!/bin/sh\n#PBS lines follow\n#PBS -N old -t 1-3 -v A=1 -o log.%A -W umask=27\n#PBS -l nodes=2:ppn=3:gpus=1,walltime=30,mem=2gb\n")
	job := submitted(t, command, site, "--mem-per-cpu=5")
	s := job.Spec
	got := []any{s.Name, job.Array, s.Stdout, s.Stderr, s.WorkDir, s.TimeLimit, s.Dialect, s.Need, slices.Contains(job.Context.Env, "A=1"), job.Context.Umask}
	want := []any{"old", "1-3", s.SubmitDir + "/log.%A-%a", "", s.SubmitDir, time.Minute, jobenv.PBS,
		nodes(2, 3, api.Need{GPUsPerNode: 1, Memory: 5, MemoryPer: api.PerCPU}), true, uint32(0o27)}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	site.Input = "#!/bin/sh\n#PBS -N old -l nosuch=1\n"
	command.Refuses(t, site, map[string]string{"": `"nosuch"`})
	if s := submitted(t, command, site, "--ignore-pbs").Spec; s.Name != "sbatch" || s.Dialect != "" {
		t.Errorf("got %+v", s)
	}
}

// Slurm passes over the resources that it does not know, and counts minutes and megabytes.
func TestPBSLinesNeverStopASlurmScript(t *testing.T) {
	site := lab(t, jobenv.PBS, `#!/bin/sh
#SBATCH -J new -t 10 -n 8
#PBS -l nosuch=1,walltime=30,mem=400,select=2:model=x
#PBS -W x=NACCESSPOLICY:SINGLEJOB
#PBS -I -N old -t 1-2 -o log.%a
`)
	s := submitted(t, clitest.Command{Name: "sbatch", Program: sbatch.Run}, site, "").Spec
	got := []any{s.Name, s.TimeLimit, s.Stdout, s.Dialect, s.Need}
	want := []any{"old", 30 * time.Minute, s.SubmitDir + "/log.%a", "", nodes(2, 0, api.Need{Tasks: 8, Memory: 200, MemoryPer: api.PerNode})}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
