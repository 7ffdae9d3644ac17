package step

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/modules"
	"sitebox/node/fabric"
	"sitebox/node/supervisor"
)

// launch starts the tasks, each of which is sent to ended in the end. The function that it returns tidies up after them.
func (h *host) launch(spec *api.Tasks, ended chan<- *task) func() {
	unix.Umask(int(spec.Context.Umask)) // for the files that the host makes
	dir, env := h.workDir(spec), h.stepEnv(spec)
	wiring, bindings := h.wire(spec, env), h.bind(spec)
	streams := &streams{host: h, spec: spec, files: map[string]*os.File{}}
	for rank := range h.part().Ranks.All() {
		t := &task{host: h, spec: spec, rank: rank}
		argv := spec.Context.Args
		if own, ok := spec.Programs[rank]; ok {
			argv = own
		} else if spec.ProgramInTmpDir && len(argv) > 0 {
			argv = append([]string{filepath.Join(h.Local.TmpDir, argv[0])}, argv[1:]...)
		}
		t.plan = supervisor.Plan{
			Dir: dir, Umask: spec.Context.Umask, Limits: spec.Context.Limits, PIDVariable: "SLURM_TASK_PID",
			Argv: argv, Env: jobenv.Set(env, fmt.Sprint("SLURM_PROCID=", rank), fmt.Sprint("SLURM_LOCALID=", len(h.tasks)), "PWD="+dir),
		}
		unbound := bindings.apply(t, len(h.tasks))
		t.plan.Argv, t.plan.Env = modules.PrepareTask(h.Dir, dir, argv, t.plan.Env)
		if t.failure = cmp.Or(streams.connect(t), unbound); t.failure == nil {
			t.failure = wiring.connect(t)
		}
		h.tasks = append(h.tasks, t)
	}
	for _, t := range h.tasks {
		go func() {
			t.run()
			wiring.exited(t)
			ended <- t
		}()
	}
	go h.feed(slices.Clone(h.tasks))
	return wiring.close
}

// workDir leaves a directory that was asked for to fail when the tasks start.
func (h *host) workDir(spec *api.Tasks) string {
	dir := h.stagedDir(spec)
	err := unix.Access(dir+"/.", unix.X_OK)
	if err == nil || spec.DirChosen {
		return dir
	}
	h.complain("couldn't chdir to `%s': %s: going to /tmp instead", dir, strerror(err))
	return "/tmp"
}

// stagedDir leads a step of a staged job into this node's copy, whether srun is in another node's or in the original.
func (h *host) stagedDir(spec *api.Tasks) string {
	own, staged := jobenv.Lookup(h.Local.Fixed, api.StageDirVariable)
	if !staged {
		return spec.Dir
	}
	from, inCopy := jobenv.Lookup(spec.Context.Env, api.StageDirVariable)
	if !inCopy {
		from = h.Job.Spec.SubmitDir
	}
	dir, _ := api.Rebase(spec.Dir, from, own)
	return dir
}

// strerror writes a system call's error as the C library does.
func strerror(err error) string {
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

// stepEnv returns what all the node's tasks have in their environment.
func (h *host) stepEnv(spec *api.Tasks) []string {
	var v jobenv.Variables
	v.Add(h.index, "SLURM_NODEID")
	v.Add(jobenv.List(h.part().Ranks), "SLURM_GTIDS")
	if h.Layout.Step != api.InteractiveStep {
		v.Add(h.part().CPUs.Len(), "SLURM_CPUS_ON_NODE")
	}
	return jobenv.Set(fabric.Yield(h.Local.Apply(spec.Context.Env)), slices.Concat(spec.Variables, v)...)
}

// locate returns the program of a command that is in dir and nowhere in the PATH, which srun runs too. Otherwise it returns "".
func locate(command, dir string, env []string) string {
	runnable := func(in string) bool {
		path := jobenv.Resolve(dir, filepath.Join(in, command))
		info, err := os.Stat(path)
		return err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil
	}
	path, _ := jobenv.Lookup(env, "PATH")
	if strings.Contains(command, "/") || !runnable(".") || slices.ContainsFunc(filepath.SplitList(path), runnable) {
		return ""
	}
	return "./" + command
}
