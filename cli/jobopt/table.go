package jobopt

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// identity is the options that label a job, or say how to submit it.
func (o *Options) identity() []getopt.Option {
	s := &o.Spec
	return []getopt.Option{
		o.option("-J --job-name=NAME", "the job's name", getopt.String(&s.Name), "JOB_NAME"),
		o.option("-A --account=NAME", "the account to record", getopt.String(&s.Account), "ACCOUNT"),
		o.option("-p --partition=LIST", "run in whichever of these partitions is ready first", getopt.List(&s.Partitions), "PARTITION"),
		o.option("-q --qos=NAME", "the quality of service: `sacctmgr list qos` lists them", getopt.String(&s.QOS), "QOS"),
		o.option("--comment=TEXT", "a note to keep with the job", getopt.String(&s.Comment)),
		o.option("--wckey=KEY", "a label to keep with the job", getopt.String(&s.WCKey), "WCKEY"),
		o.strict("--mail-type=LIST", "send mail at BEGIN, END, FAIL, REQUEUE, INVALID_DEPEND (or ALL of those), TIME_LIMIT or TIME_LIMIT_50, _80, _90; with ARRAY_TASKS, for each task", o.setMailTypes),
		o.option("--mail-user=ADDRESS", "where that mail goes (default: your user name)", getopt.String(&s.MailUser)),
		o.option("--test-only", "say when and where the job would start, and submit nothing", getopt.Flag(&o.TestOnly)),
		o.option("-Q --quiet", "print only errors", getopt.Flag(&o.Quiet)),
		o.option("-v --verbose", "give advice even where standard error is not a terminal", getopt.Flag(&o.Verbose)),
	}
}

// timing is the options that say when a job starts and ends.
func (o *Options) timing() []getopt.Option {
	s := &o.Spec
	instant := func(text string) (api.Time, error) { return o.c.Clock().ParseNext(text) }
	return []getopt.Option{
		o.strict("-t --time=LIMIT", "end the job after M, M:S, H:M:S, D-H, D-H:M or D-H:M:S; 0 is no limit",
			getopt.Parsed(&s.TimeLimit, units.ParseTimeLimit), "TIMELIMIT"),
		o.strict("--time-min=LIMIT", "accept a limit as short as this, to start sooner",
			getopt.Parsed(&s.TimeMin, units.ParseTimeLimit)),
		o.strict("-b --begin=TIME", "start no earlier than 2030-01-31T16:00, 16:00, tomorrow, now+2hours or the like",
			getopt.Parsed(&s.Begin, instant)),
		o.strict("--deadline=TIME", "give the job up if it cannot end by then", getopt.Parsed(&s.Deadline, instant)),
		o.option("-d --dependency=LIST", "wait for after, afterany, afterok, afternotok or aftercorr:ID[:ID...], or singleton; "+
			"join with a comma for all, or ? for any", getopt.String(&o.Dependency), o.only(Srun, "DEPENDENCY")...),
		o.option("-H --hold", "wait for scontrol release", getopt.Flag(&o.Hold)),
		o.option("--nice[=N]", "lower the priority by N, or by 100", getopt.Parsed(&s.Nice, ParseNice)),
		o.strict("--priority=N|TOP", fmt.Sprintf("fix the priority at N, whatever fair share and age say; above %d is for administrators", api.BasePriority), o.setPriority),
		o.strict("--signal=[B:]SIGNAL[@SECONDS]", "signal the steps, or with B: the script, that long (60 s) before the time limit",
			getopt.Parsed(&s.Warning, parseWarning), "SIGNAL"),
	}
}

// size is the options that say how much a job needs.
func (o *Options) size() []getopt.Option {
	n := &o.Spec.Need
	return []getopt.Option{
		o.option("-N --nodes=MIN[-MAX]", "how many nodes", func(value string) (err error) {
			n.MinNodes, n.MaxNodes, err = ParseRange(value)
			return err
		}, o.only(Srun, "NNODES", "JOB_NUM_NODES")...),
		o.option("--use-min-nodes", "take the least of a range of nodes", getopt.Flag(&o.useMinNodes), "USE_MIN_NODES"),
		o.count("-n --ntasks=N", "how many tasks", &n.Tasks, 1, o.only(Srun, "NPROCS", "NTASKS")...),
		o.count("--ntasks-per-node --tasks-per-node=N", "tasks on each node or, with --ntasks, the most on any", &n.TasksPerNode, 1, o.only(Srun, "NTASKS_PER_NODE")...),
		o.count("--ntasks-per-gpu --ntasks-per-tres=N", "tasks for each GPU", &o.tasksPerGPU, 1),
		o.count("-c --cpus-per-task=N", "CPUs for each task", &n.CPUsPerTask, 1).Env(o.only(Srun, "SRUN_CPUS_PER_TASK")...),
		o.count("--cpus-per-gpu=N", "CPUs for each GPU", &n.CPUsPerGPU, 1, "CPUS_PER_GPU"),
		o.count("--mincpus=N", "the fewest CPUs on each node", &n.MinCPUs, 0),
		o.option("-O --overcommit", "let a node's tasks share one task's CPUs", getopt.Flag(&n.Overcommit), "OVERCOMMIT"),
		o.memory("--mem=SIZE", "memory on each node, in megabytes or with K, M, G or T; 0 is all of it", api.PerNode, "MEM_PER_NODE"),
		o.memory("--mem-per-cpu=SIZE", "memory for each CPU", api.PerCPU, "MEM_PER_CPU"),
		o.memory("--mem-per-gpu=SIZE", "memory for each GPU", api.PerGPU, "MEM_PER_GPU"),
		o.strict("--tmp=SIZE", "room in TMPDIR on each node", getopt.Parsed(&n.TmpDisk, units.ParseMemory)),
		o.option("-G --gpus=[TYPE:]N", "GPUs for the whole job", getopt.Parsed(&o.gpus, parseGPUs), "GPUS"),
		o.option("--gpus-per-node=[TYPE:]N", "GPUs on each node", getopt.Parsed(&o.gpusPerNode, parseGPUs), "GPUS_PER_NODE"),
		o.option("--gpus-per-task=[TYPE:]N", "GPUs for each task", getopt.Parsed(&o.gpusPerTask, parseGPUs), "GPUS_PER_TASK"),
		o.option("--gres=LIST", "for each node: gpu[:TYPE][:N]; gpumem[:TYPE]:SIZE, a share of one GPU or the least size of whole ones; "+
			"NAME[:N] of a counted resource; or none", func(value string) error {
			o.gres, o.NoGres = value, strings.EqualFold(value, "none")
			return nil
		}, "GRES"),
		o.option("--tres-per-task=LIST", "cpu=N and gres/gpu[:TYPE]=N for each task", o.setPerTask, "TRES_PER_TASK"),
		o.option("-L --licenses=NAME[:N],...", "licences to hold while the job runs", getopt.String(&n.Licenses)),
	}
}

// placement is the options that say where a job runs.
func (o *Options) placement() []getopt.Option {
	n := &o.Spec.Need
	return []getopt.Option{
		o.option("-C --constraint=EXPRESSION", "features that the nodes must have, joined by & and |", func(value string) error {
			n.Constraint = strings.ReplaceAll(value, ",", "&")
			return nil
		}, "CONSTRAINT"),
		o.option("--reservation=NAME", "run within this reservation", getopt.String(&n.Reservation), "RESERVATION"),
		o.option("-w --nodelist=LIST", "nodes that the job must have, or the path of a file of them", getopt.Parsed(&n.Nodes, Hosts)),
		o.option("-F --nodefile=FILE", "a file of nodes that the job must have", getopt.Parsed(&n.Nodes, hostFile)),
		o.option("-x --exclude=LIST", "nodes to keep off, or the path of a file of them", getopt.Parsed(&n.Exclude, Hosts)),
		o.strict("--exclusive[=user|mcs]", "take whole nodes, with user or mcs too", func(value string) error {
			if n.Exclusive = value != "oversubscribe"; !slices.Contains([]string{"", "user", "mcs", "exclusive", "oversubscribe", "1"}, value) {
				return fmt.Errorf("%.40q is neither user nor mcs", value)
			}
			return nil
		}, "EXCLUSIVE"),
		o.option("-s --oversubscribe", "undo --exclusive; jobs share nodes, and never cores", getopt.Assign(&n.Exclusive, false)),
		o.option("--spread-job", "spread the tasks over as many nodes as possible", getopt.Flag(&n.Spread), "SPREAD_JOB"),
		o.strict("-m --distribution=METHOD", "how steps deal tasks to nodes: block, cyclic, plane=N or arbitrary; "+
			"after a colon, to sockets: cyclic, block or fcyclic. A third part has no effect", o.setDistribution, "DISTRIBUTION"),
	}
}

// inheritance is the options that say what a job finds around it.
func (o *Options) inheritance() []getopt.Option {
	export := map[Command][]string{Sbatch: {"SBATCH_EXPORT"}, Srun: {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}}[o.command]
	return []getopt.Option{
		o.option("-D --chdir --workdir=DIRECTORY", "where the job runs", o.Path(&o.Spec.WorkDir), o.only(Srun, "REMOTE_CWD", "WORKING_DIR")...),
		o.option("--export=LIST", "which variables the job gets: ALL, NONE, NIL, or [ALL,]NAME[=VALUE],...", o.setExport).Env(export...),
		o.option("--propagate[=LIST]", "which soft limits the job inherits: ALL, NONE, or names such as STACK", o.setPropagate),
	}
}

// ignore makes an option that changes nothing, and tells a terminal so. If it has
// a variable, that has the command's prefix coming in, and SLURM_ going out to the job.
func (o *Options) ignore(spec, why string, variable ...string) getopt.Option {
	option := getopt.Ignore(spec, why).Env(o.variables(variable...)...)
	option.Set = func(value string) error {
		for _, name := range variable {
			o.pass("SLURM_"+name, value)
		}
		if !o.readingEnv {
			o.Notice(fmt.Sprintf("%s has no effect: %s", option.Name(), why))
		}
		return nil
	}
	return option
}

// meaningless is the options that scripts carry from larger clusters, and that a job can do without.
func (o *Options) meaningless() []getopt.Option {
	const (
		clocks  = "only --cpu-freq sets a clock rate"
		network = "the network has no known layout"
	)
	return []getopt.Option{
		o.ignore("--acctg-freq=INTERVAL", "usage is sampled at least every 5 seconds"),
		o.ignore("--contiguous", network),
		o.ignore("-S --core-spec=N", "no cores are set aside"),
		o.ignore("--delay-boot=MINUTES", "nodes are not rebooted for jobs"),
		o.ignore("--extra=TEXT", "only --comment and --wckey are kept"),
		o.ignore("--gpu-freq=RATE", clocks, "GPU_FREQ"),
		o.ignore("--gres-flags=FLAGS", "cores near a job's GPUs are always preferred, and never required"),
		o.ignore("--mcs-label=LABEL", "there are no security categories"),
		o.ignore("--mem-bind=TYPE", "the kernel takes memory from near a task's cores", "MEM_BIND"),
		o.ignore("--network=TYPE", network),
		o.ignore("-k --no-kill[=off]", "a job ends, or is requeued, when it loses a node"),
		o.ignore("--power=FLAGS", clocks),
		o.ignore("--prefer=EXPRESSION", "nodes are picked by --constraint alone"),
		o.ignore("--profile=TYPE", "every job's usage is recorded"),
		o.ignore("--switches=N[@TIME]", network),
		o.ignore("--thread-spec=N", "no cores are set aside"),
		o.ignore("--tres-bind=TYPE", "--gpu-bind binds tasks to GPUs"),
		o.ignore("--wait-all-nodes=0|1", "a job starts only on nodes that are up"),
	}
}

// refused is the options without which a job would not do what was meant.
func (o *Options) refused() []getopt.Option {
	const (
		buffers    = "there are no burst buffers"
		containers = "start the container in the job, with Apptainer or the like"
		identity   = "a job runs as whoever submits it; use sudo or sg"
	)
	return []getopt.Option{
		getopt.Refuse("--bb=SPEC", buffers),
		getopt.Refuse("--bbf=FILE", buffers),
		getopt.Refuse("--cluster-constraint=LIST", "there is one cluster"),
		getopt.Refuse("--container=PATH", containers).Env(o.only(Sbatch, "SBATCH_CONTAINER")...),
		getopt.Refuse("--container-id=ID", containers),
		getopt.Refuse("--gid=GROUP", identity),
		getopt.Refuse("--gpus-per-socket=N", "use --gpus-per-node"),
		getopt.Refuse("--reboot", "nodes are not rebooted for jobs"),
		getopt.Refuse("--uid=USER", identity),
	}
}
