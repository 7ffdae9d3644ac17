package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/jobenv"
	"sitebox/internal/rawfile"
	"sitebox/internal/sitedir"
	"sitebox/node/account"
	"sitebox/node/supervisor"
)

const scriptFile = "slurm_script"

// begin takes the job on, and starts its script if that runs here. If it cannot, it sets End.
func (j *job) begin(launch *api.Launch) {
	err := j.start(launch)
	if err == nil {
		return
	}
	j.End = &api.End{At: api.At(clock.Now())}
	if !errors.Is(err, errInterrupted) {
		j.End.Cause, j.End.Exit, j.End.Detail = blame(err), api.Exit{Code: 1}, fmt.Sprintf("%s: %v", j.r.cfg.Node, err)
	} else if order, _ := j.latest(); wanted(order) {
		j.End.Cause, j.End.Detail = api.Lost, j.r.cfg.Node+" was shut down"
	}
	if j.r.ctx.Err() == nil { // or else the next agent starts it afresh
		j.update()
	}
}

func (j *job) start(launch *api.Launch) error {
	if err := j.setUp(launch.Cluster); err != nil {
		return err
	}
	setting, err := j.arrange()
	if err != nil {
		return err
	}
	j.Started = api.At(clock.Now())
	j.Clock.set(true)
	j.Notice = j.tune(mainGroup, j.Share.CPUs, j.Job.Spec.CPUFreq)
	j.startGauge(nil)
	if err := j.save(); err != nil || !j.runsScript() {
		return err
	}
	return j.startScript(launch, setting)
}

// blame says whose fault it is that the agent could not start a job. The agent touches only its
// own files, so a failed system call is the node's, unless it concerns whose those files are:
// one user must not be able to take every node out of service.
func blame(err error) api.Cause {
	if errors.Is(err, ErrUnfit) {
		return api.Lost
	}
	_, system := errors.AsType[syscall.Errno](err)
	if path, ok := errors.AsType[*fs.PathError](err); !system || ok && path.Op == "lchown" {
		return api.NeverStarted
	}
	return api.NodeFault
}

// setUp makes all that the job's processes share, and saves the record before anything that would need clearing away.
func (j *job) setUp(cluster string) (err error) {
	if err := makeDir(j.path("")); err != nil {
		return err
	}
	if j.Account, err = account.Find(j.Job.User, j.r.cfg.Node); err != nil {
		return errors.New(err.Error()) // whatever lies beneath it, it concerns one user
	}
	j.confine()
	j.Local = j.localVariables(cluster)
	if err := j.connect(); err != nil {
		return err
	}
	if err := j.offerSSH(); err != nil {
		return err
	}
	if err := j.speakDialect(cluster); err != nil {
		return err
	}
	if err := j.save(); err != nil {
		return err
	}
	return j.r.scratch.Make(j.name, j.Account.UID, j.Account.GID)
}

func (j *job) localVariables(cluster string) jobenv.Local {
	gpus := j.gpusOf(j.Share.GPUs)
	v := slices.Concat(gpus.Variables(j.Share.GPUs), jobenv.Allocation(&j.Job, cluster), jobenv.OnNode(j.Share))
	v.Add(j.Account.UID, "SLURM_JOB_UID")
	v.Add(j.Account.GID, "SLURM_JOB_GID")
	v.Add(j.r.cfg.Dir, sitedir.Variable)
	v.Add(j.r.cfg.Node, "HOSTNAME")
	return jobenv.Local{Fixed: v, TmpDir: j.r.scratch.Path(j.name), Bin: j.r.cfg.Dir.Bin(), HasGPUs: len(gpus.All) > 0}
}

// plan returns the part of a plan that puts a process inside the job.
func (j *job) plan(argv ...string) launchPlan {
	return launchPlan{Plan: supervisor.Plan{CPUs: j.Limits.CPUs, Binds: j.Binds, Account: &j.Account, Umask: 0o022, Argv: argv}}
}

func (j *job) startScript(launch *api.Launch, setting Setting) error {
	path := j.path(scriptFile)
	if err := writeOwned(path, launch.Script, j.Account); err != nil {
		return err
	}
	env := launch.Context.Env
	if launch.Context.LoginEnv {
		login, err := j.loginEnvironment()
		if err != nil {
			return err
		}
		env = jobenv.Set(login, env...)
	}
	env = jobenv.Set(j.Local.Apply(env), append(jobenv.Script(&j.Job), "PWD="+setting.Dir)...)
	argv := append([]string{path}, launch.Context.Args...)
	if prepare := j.r.cfg.Prepare; prepare != nil {
		argv, env = prepare(launch.Script, argv, env)
	}
	if argv[0] == path {
		argv = append(interpreter(launch.Script), argv...)
	}
	plan := j.plan(argv...)
	plan.Env, plan.PIDVariable = env, "SLURM_TASK_PID"
	plan.Dir, plan.Umask, plan.Limits = setting.Dir, launch.Context.Umask, launch.Context.Limits
	plan.Stdin, plan.Stdout, plan.Stderr = setting.Stdin, setting.Stdout, setting.Stderr
	plan.Append, plan.Notice = j.Job.Spec.Append, j.Notice
	_, err := j.crew.start(scriptName, func() (launchPlan, error) { return plan, nil })
	return err
}

// writeOwned makes a file that its owner alone can read and run.
func writeOwned(path string, data []byte, owner account.Account) error {
	if err := rawfile.Write(path, data, 0o700); err != nil || os.Geteuid() != 0 {
		return err
	}
	return os.Lchown(path, int(owner.UID), int(owner.GID))
}

// interpreter reads a #! line as the kernel does. Doing so here names the
// interpreter when it is missing, works on a disk mounted noexec, and cannot
// fail because a process that was forked just now still has the script open.
func interpreter(script []byte) []string {
	line, _, _ := bytes.Cut(script, []byte("\n"))
	command, ok := strings.CutPrefix(strings.TrimPrefix(string(line), "\uFEFF"), "#!")
	if command = strings.Trim(command, " \t\r"); !ok || command == "" {
		return []string{"/bin/sh"}
	}
	if i := strings.IndexAny(command, " \t"); i >= 0 {
		return []string{command[:i], strings.TrimLeft(command[i:], " \t")}
	}
	return []string{command}
}
