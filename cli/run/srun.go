package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/hostlist"
	"sitebox/internal/jobenv"
)

// Srun runs the command, and returns its exit status.
func Srun(args []string) int {
	return console.Main("srun", args, func(c *console.Console, args []string) error {
		s := newSrun(c)
		return s.exitAs("SLURM_EXIT_ERROR", s.main(args))
	})
}

func (s *srun) main(args []string) error {
	argv, err := s.parse(args)
	if err != nil {
		return err
	}
	l := &launch{cmd: &s.command, stepOptions: s.step}
	if s.multiProg {
		if l.programs, err = readPrograms(argv); err != nil {
			return err
		}
	}
	l.name = cmp.Or(s.Spec.Name, filepath.Base(argv[0]))
	s.catchSignals()
	if s.jobID = cmp.Or(s.jobID, enclosingJob(s.c)); s.jobID == "" {
		return s.runAlone(l, args, argv)
	}
	if s.TestOnly {
		return errors.New("--test-only is for a new job, and this srun is in one already")
	}
	if l.job, err = s.findJob(s.jobID); err != nil {
		return err
	}
	if l.need, err = s.needWithin(l, argv[0]); err != nil {
		return err
	}
	defer l.end()
	exit, err := s.runStep(l, argv)
	return cmp.Or(err, console.Exit(exit.Status()))
}

// parse returns the command. Within a job, the variables that describe it are no options: see needWithin.
func (s *srun) parse(args []string) ([]string, error) {
	own := s.c.Env
	if enclosingJob(s.c) != "" {
		own = jobenv.Unset(own, jobVariables()...)
	}
	if err := s.ReadEnv(&s.manual.Command, func(name string) (string, bool) { return jobenv.Lookup(own, name) }); err != nil {
		return nil, err
	}
	argv, err := s.c.ParseArgs(s.manual, args)
	switch {
	case err != nil:
		return nil, err
	case s.mpi == "list":
		s.c.Printf("MPI plugin types are...\n\t%s\n", strings.Join(mpiKinds(), "\n\t"))
		return nil, console.Exit(0)
	case s.cpuBind == "help":
		s.c.Printf("--cpu-bind takes %s, after quiet or verbose and a comma if you like.\n", binding.CPUKinds)
		return nil, console.Exit(0)
	case len(argv) == 0 || argv[0] == "":
		s.c.Sayf("fatal: No command given to execute.")
		return nil, console.Exit(1)
	case isHeterogeneous(argv):
		return nil, errors.New("heterogeneous steps are not supported: use --multi-prog, or an srun for each part")
	case s.overlap && s.Spec.Need.Exclusive:
		return nil, errors.New("--exclusive and --overlap are mutually exclusive")
	}
	return argv, s.openDisplay()
}

// isHeterogeneous finds Slurm's " : " between the parts of a step.
func isHeterogeneous(argv []string) bool {
	i := slices.Index(argv, ":")
	return i == 0 || i > 0 && i+1 < len(argv) && strings.HasPrefix(argv[i+1], "-")
}

// runAlone gets a job for the step, and gives it back afterwards.
func (s *srun) runAlone(l *launch, args, argv []string) error {
	job, err := s.Submission(args)
	if err != nil {
		return err
	}
	job.Spec.Name, job.Command = l.name, jobopt.Shorten(argv[0])
	written := job.Spec.Need
	written.Nodes = s.Spec.Need.Nodes // in its order and with its repeats, which a job's list has lost
	if l.need, err = s.distribution(written); err != nil {
		return err
	}
	asked := &job.Spec.Need
	if len(l.need.Arbitrary) > 0 {
		asked.Tasks = len(l.need.Arbitrary)
		if asked.Nodes, err = hostlist.Tidy(l.need.Need.Nodes); err != nil {
			return err
		}
	} else if asked.Tasks+asked.TasksPerNode+asked.MinNodes == 0 {
		asked.Tasks = l.programs.tasks()
	}
	a, err := s.allocate(job, "Unable to allocate resources", func(id api.JobID) { s.infof("job %d queued and waiting for resources", id) })
	if err != nil {
		return err
	}
	l.job = a.job
	l.need.Need = api.Need{
		MinNodes: len(a.job.Shares), CPUsPerTask: asked.CPUsPerTask, GPUsPerTask: asked.GPUsPerTask,
		Overcommit: asked.Overcommit || len(l.need.Arbitrary) > 0,
	}
	for _, share := range a.job.Shares {
		l.need.Need.Tasks += max(1, share.Tasks)
	}
	s.immediate, s.Spec.TimeLimit = 0, 0 // they were the job's
	exit, err := s.runStep(l, argv)
	// A step that has run to its end on the job's first node alone has its result there, and the job may end alongside it.
	var ending sync.WaitGroup
	if ending.Go(l.end); err != nil || l.forced || len(l.job.Shares) > 1 {
		ending.Wait()
	}
	a.finish(l, exit, err)
	ending.Wait()
	return cmp.Or(err, console.Exit(exit.Status()))
}

func (s *srun) runStep(l *launch, argv []string) (api.Exit, error) {
	if err := s.describeTasks(l, argv); err != nil {
		return api.Exit{}, err
	}
	if err := l.create(); err != nil {
		return api.Exit{}, err
	}
	l.tasks.Variables = s.stepVariables(l.layout)
	if s.broadcast != nil {
		if err := s.sendProgram(l); err != nil {
			return api.Exit{}, err
		}
	}
	if err := s.runHook("--prolog", s.prolog, l); err != nil {
		return api.Exit{}, err
	}
	exit, err := l.run()
	if err := s.runHook("--epilog", s.epilog, l); err != nil {
		s.c.Errorf("%v", err)
	}
	return exit, err
}

// describeTasks fills in all that does not depend on where the tasks run.
func (s *srun) describeTasks(l *launch, argv []string) error {
	here, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("cannot tell the current directory, which may have been removed: %w", err)
	}
	env, _ := s.Exported(s.inherited(&l.job))
	if _, exported := jobenv.Lookup(env, "PATH"); !exported && !s.multiProg {
		if path, err := exec.LookPath(argv[0]); err == nil && filepath.IsAbs(path) { // or else the node could not find it
			argv = append([]string{path}, argv[1:]...)
		}
	}
	l.tasks = api.Tasks{
		Context: api.Context{Env: jobenv.Set(env, s.Passed()...), Args: argv, Umask: jobenv.Umask(), Limits: s.Limits()},
		Dir:     jobopt.Absolute(here, s.Spec.WorkDir), DirChosen: s.Spec.WorkDir != "",
		Prolog: s.taskProlog, Epilog: s.taskEpilog, TimeLimit: s.Spec.TimeLimit, MPI: s.mpi,
	}
	if !s.launcher && !isLauncher(argv[0]) { // or else the daemon binds its own ranks
		l.tasks.CPUBind, l.tasks.GPUBind = s.cpuBind, cmp.Or(s.Spec.GPUBind, l.job.Spec.GPUBind)
		shape := binding.Shape(s.Spec.Need, l.job.Spec.Need)
		l.tasks.TasksPerSocket, l.tasks.TasksPerCore = shape.TasksPerSocket, shape.TasksPerCore
		l.tasks.ImpliedBind, l.tasks.OverSockets = binding.Implied(s.Spec.Need, l.job.Spec.Need), l.need.OverSockets
	}
	return nil
}

// inherited returns the environment, less what describes any job but the step's own.
func (s *srun) inherited(job *api.Job) []string {
	if enclosingJob(s.c) == fmt.Sprint(job.ID) {
		return s.c.Env
	}
	return jobenv.Strip(s.c.Env)
}

func (s *srun) stepVariables(layout api.Layout) []string {
	v := jobenv.Variables(jobenv.Step(layout))
	if s.preserveEnv {
		v = jobenv.Unset(v, "SLURM_NNODES", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE")
	}
	v.AddIf(s.Spec.Name != "", s.Spec.Name, "SLURM_JOB_NAME")
	v.AddIf(s.Spec.Need.TasksPerNode > 0, s.Spec.Need.TasksPerNode, "SLURM_NTASKS_PER_NODE")
	return v
}

// runHook runs a program here, with the step's variables.
func (s *srun) runHook(option, program string, l *launch) error {
	if program == "" {
		return nil
	}
	hook := exec.Command(program, l.tasks.Context.Args...)
	hook.Env = jobenv.Set(s.c.Env, append(l.tasks.Variables, fmt.Sprint("SLURM_JOB_ID=", l.job.ID))...)
	hook.Stdout, hook.Stderr = os.Stdout, os.Stderr
	if err := hook.Run(); err != nil {
		return fmt.Errorf("%s: %w", option, err)
	}
	return nil
}

// sendProgram copies the program to the step's nodes, and has the tasks run the copy.
func (s *srun) sendProgram(l *launch) error {
	argv := l.tasks.Context.Args
	source, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return fmt.Errorf("--bcast: %w", err)
	}
	name := fmt.Sprintf("slurm_bcast_%d.%d", l.job.ID, l.layout.Step)
	to := api.Delivery{Path: *s.broadcast, Force: true}
	switch {
	case to.Path == "":
		to.Path, to.InTmpDir = name, true
	case strings.HasSuffix(to.Path, "/"):
		to.Path = jobenv.Resolve(l.tasks.Dir, to.Path+name)
	default:
		to.Path = jobenv.Resolve(l.tasks.Dir, to.Path)
	}
	l.tasks.Context.Args, l.tasks.ProgramInTmpDir = append([]string{to.Path}, argv[1:]...), to.InTmpDir
	return s.interruptibly(func(ctx context.Context) error {
		return broadcast(ctx, s.c, &l.job, l.layout.Nodes(), source, to, false)
	})
}
