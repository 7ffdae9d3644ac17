package run

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/getopt"
)

// srun is one use of the command.
type srun struct {
	command
	manual *console.Manual
	step   stepOptions

	jobID                  string
	exact, overlap, whole  bool
	launcher               bool
	relative               int
	multiProg, preserveEnv bool
	// broadcast is where to copy the program, if it is not nil.
	broadcast              *string
	prolog, epilog         string
	taskProlog, taskEpilog string
	mpi, cpuBind           string
}

// stepOptions are those that govern a step while it runs.
type stepOptions struct {
	stdin, stdout, stderr  string
	appendOutput           bool
	label, unbuffered, pty bool
	killOnBadExit          bool
	// wait is how many seconds the other tasks may outlast the first, and zero for any.
	wait            int
	quitOnInterrupt bool
}

// SrunManual returns the command's tables.
func SrunManual() *console.Manual { return newSrun(new(console.Console)).manual }

func newSrun(c *console.Console) *srun {
	s := &srun{command: command{Options: jobopt.New(c, jobopt.Srun), c: c}}
	s.manual = &console.Manual{Command: getopt.Command{
		Usage: "srun [OPTION...] COMMAND [ARGUMENT...]",
		Summary: "Runs tasks as a step of the job that it is in, or else as a job of their own. " +
			"Within a job, the options that only choose or label a job have no effect.",
		StopAtOperand: true,
		Options:       s.Table(slices.Concat(s.placeOptions(), s.streamOptions(), s.lifeOptions(), otherOptions())...),
	}}
	return s
}

func (s *srun) placeOptions() []getopt.Option {
	return []getopt.Option{
		getopt.New("--jobid=ID", "run in this job, in place of SLURM_JOB_ID's", getopt.String(&s.jobID)),
		getopt.New("--exact", "take only the CPUs that the tasks need, so that other steps can run too; "+
			"-c and --exclusive imply it", getopt.Flag(&s.exact)).Env("SLURM_EXACT"),
		getopt.New("--whole", "take all the job's CPUs on the step's nodes, even with -c", getopt.Flag(&s.whole)).Env("SLURM_WHOLE"),
		getopt.New("--overlap", "share with the job's other steps, and wait for none", getopt.Flag(&s.overlap)).Env("SLURM_OVERLAP"),
		getopt.New("--external-launcher", "for mpirun's daemons: overlap, with all that the job has on each node", getopt.Flag(&s.launcher)),
		getopt.New("--cpu-bind --cpu_bind=[verbose,]TYPE", "bind each task to some of the step's CPUs: "+binding.CPUKinds, s.setCPUBind).Env("SLURM_CPU_BIND"),
		getopt.New("-r --relative=N", "pass over the job's first N nodes", getopt.Int(&s.relative, 0)),
		s.immediateOption("SLURM_IMMEDIATE"),
		getopt.New("--multi-prog", "COMMAND is a file with a line for each set of ranks: 0-3,7 or *, and a command "+
			"in which %t is the rank and %o its place in the set", getopt.Flag(&s.multiProg)),
		getopt.New("-E --preserve-env", "leave SLURM_NNODES and SLURM_NTASKS as they are for the job", getopt.Flag(&s.preserveEnv)),
		getopt.New("--bcast[=PATH]", "copy the program to each node first, to PATH or into the job's TMPDIR",
			func(path string) error { s.broadcast = &path; return nil }).Env("SLURM_BCAST"),
		getopt.New("--mpi=TYPE", "PMI-1, PMI-2 and PMIx are all served unless TYPE is none; "+
			"pmix fails at once without libpmix, and list names the types", s.setMPI).Env("SLURM_MPI_TYPE"),
	}
}

func (s *srun) streamOptions() []getopt.Option {
	o := &s.step
	return []getopt.Option{
		getopt.New("-i --input=MODE", "give standard input to all tasks, none or one rank, or read a file", s.Path(&o.stdin)).Env("SLURM_STDINMODE"),
		getopt.New("-o --output=MODE", "show the output of all tasks, none or one rank, or write a file: "+
			"with %t, %n or %N, one for each task or node, on that node", s.Path(&o.stdout)).Env("SLURM_STDOUTMODE"),
		getopt.New("-e --error=MODE", "the same for standard error, which otherwise follows --output", s.Path(&o.stderr)).Env("SLURM_STDERRMODE"),
		getopt.New("--open-mode=append|truncate", "whether to keep what the output files hold",
			getopt.Parsed(&o.appendOutput, jobopt.ParseOpenMode)).Env("SLURM_OPEN_MODE"),
		getopt.New("-l --label", "start each line with its task's rank", getopt.Flag(&o.label)).Env("SLURM_LABELIO"),
		getopt.New("-u --unbuffered", "pass output on at once, and have the tasks write it at once", getopt.Flag(&o.unbuffered)).Env("SLURM_UNBUFFEREDIO"),
		getopt.New("--pty", "give rank 0 a terminal, and the other ranks no input or output", getopt.Flag(&o.pty)),
		s.x11Option(),
	}
}

func (s *srun) lifeOptions() []getopt.Option {
	o := &s.step
	program := func(p *string) getopt.Setter {
		return func(value string) error {
			if *p = value; strings.EqualFold(value, "none") {
				*p = ""
			}
			return nil
		}
	}
	return []getopt.Option{
		getopt.New("-K --kill-on-bad-exit[=0|1]", "end the step when any task fails", func(value string) (err error) {
			if o.killOnBadExit = true; value != "" {
				o.killOnBadExit, err = jobopt.ParseYes(value)
			}
			return err
		}).Env("SLURM_KILL_BAD_EXIT"),
		getopt.New("-W --wait=SECONDS", "end the step that long after its first task has ended", getopt.Int(&o.wait, 0)).Env("SLURM_WAIT"),
		getopt.New("--quit-on-interrupt", "end the step on the first Ctrl-C", getopt.Flag(&o.quitOnInterrupt)),
		getopt.New("-X --disable-status", "the same as --quit-on-interrupt", getopt.Flag(&o.quitOnInterrupt)).Env("SLURM_DISABLE_STATUS"),
		getopt.New("--prolog=PROGRAM", "run this here before the step, with the command as its arguments", program(&s.prolog)).Env("SLURM_PROLOG"),
		getopt.New("--epilog=PROGRAM", "the same, after the step", program(&s.epilog)).Env("SLURM_EPILOG"),
		getopt.New("--task-prolog=PROGRAM", "run this before each task; it may print lines that start with export, unset or print",
			program(&s.taskProlog)).Env("SLURM_TASK_PROLOG"),
		getopt.New("--task-epilog=PROGRAM", "run this after each task", program(&s.taskEpilog)).Env("SLURM_TASK_EPILOG"),
	}
}

func otherOptions() []getopt.Option {
	return append(copyOptions("--compress[=TYPE]", "--bcast-exclude=LIST"),
		getopt.Ignore("--accel-bind=TYPE", "--gpu-bind=closest binds tasks to the GPUs near them"),
		getopt.Ignore("--msg-timeout=SECONDS", "srun waits for as long as the job runs"),
		getopt.Ignore("--resv-ports[=N]", "no MPI that is served needs ports kept for it"),
		getopt.Ignore("--slurmd-debug=LEVEL", "a node's errors are always shown"),
		getopt.Ignore("-T --threads=N", "all nodes are reached at once"),
		getopt.Refuse("--het-group --pack-group=LIST", "heterogeneous jobs are not supported"),
		getopt.Refuse("-Z --no-allocate", "every task belongs to a job"),
	)
}

// copyOptions are those that concern the copying of a program to the nodes.
func copyOptions(compress, exclude string) []getopt.Option {
	return []getopt.Option{
		getopt.Ignore(compress, "files are sent as they are"),
		getopt.Ignore(exclude, "libraries are never sent"),
		getopt.Refuse("--send-libs[=yes|no]", "send each library with sbcast, or link the program statically"),
	}
}

func (s *srun) setMPI(value string) error {
	kind := strings.ToLower(value)
	if strings.HasPrefix(kind, "pmix_v") {
		kind = api.MPIPMIx
	}
	if !slices.Contains(append(mpiKinds(), "list"), kind) {
		return fmt.Errorf("%.40q is not one of %s", value, strings.Join(mpiKinds(), ", "))
	}
	s.mpi = kind
	return nil
}

func (s *srun) setCPUBind(value string) (err error) {
	if s.cpuBind = value; value != "help" {
		_, err = binding.ParseCPUs(value)
	}
	return err
}

func mpiKinds() []string { return []string{api.MPINone, api.MPIPMI2, api.MPIPMIx} }
