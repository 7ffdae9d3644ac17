package jobopt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/jobenv"
)

// Submission returns the job that the options describe, with what it inherits from this process.
// Args are the command's own, for the record. The caller adds a default name, and the script if there is one.
func (o *Options) Submission(args []string) (api.Submission, error) {
	need, err := o.Need()
	if err != nil {
		return api.Submission{}, err
	}
	spec := o.Spec
	spec.Need = need
	if spec.Need.Nodes, err = hostlist.Tidy(spec.Need.Nodes); err != nil {
		return api.Submission{}, err
	}
	if spec.SubmitDir, err = unix.Getwd(); err != nil {
		return api.Submission{}, fmt.Errorf("cannot tell the current directory, which may have been removed: %w", err)
	}
	spec.DirChosen, spec.WorkDir = spec.WorkDir != "", Absolute(spec.SubmitDir, spec.WorkDir)
	spec.Interactive = o.command != Sbatch
	spec.SubmitHost, _ = os.Hostname()

	env, login := o.Exported(jobenv.Strip(o.c.Env))
	env = jobenv.Set(env, o.Passed()...)
	if o.Export != "" {
		env = jobenv.Set(env, "SLURM_EXPORT_ENV="+o.Export)
	}
	if o.Dependency != "" {
		env = jobenv.Set(env, "SLURM_JOB_DEPENDENCY="+o.Dependency)
	}
	return api.Submission{
		Spec: spec, Dependency: o.Dependency, Hold: o.Hold, TestOnly: o.TestOnly,
		SubmitLine: Shorten(strings.Join(append([]string{o.c.Name}, o.masked(args)...), " ")),
		Context:    api.Context{Env: env, LoginEnv: login, Umask: jobenv.Umask(), Limits: o.Limits()},
	}, nil
}

// Absolute places path in dir. It tidies the result unless path has "..", whose meaning depends on links.
func Absolute(dir, path string) string {
	full := jobenv.Resolve(dir, cmp.Or(path, "."))
	if slices.Contains(strings.Split(path, "/"), "..") {
		return full
	}
	return filepath.Clean(full)
}

// Shorten cuts text that is kept only for show, so that a long command line cannot take a job over api.MaxSpec.
func Shorten(text string) string {
	const most = api.MaxSpec / 8
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// Submit sends a job, and gives a terminal any advice about it. Cluster is set in the answer only if --clusters named it.
// For TestOnly it prints the forecast or the refusal, and its error ends the command with the right status.
func (o *Options) Submit(ctx context.Context, job api.Submission) (api.Submitted, error) {
	if err := checkSize(job.Context); err != nil {
		return api.Submitted{}, err
	}
	cluster, err := o.c.NamedCluster()
	if err != nil {
		return api.Submitted{}, err
	}
	answer, err := api.Submit.Call(ctx, o.c.Agent, job)
	answer.Cluster = cluster
	for _, notice := range slices.Concat(o.notices, answer.Notices) {
		if o.Verbose || o.c.ErrTerminal && !o.Quiet {
			o.c.Sayf("%s", notice)
		}
	}
	switch {
	case !job.TestOnly:
		return answer, err
	case err != nil:
		return answer, console.Baref("allocation failure: %w", err)
	}
	f := answer.Forecast
	o.c.Sayf("Job %d to start at %s using %d processors on nodes %s in partition %s",
		answer.ID, o.c.Clock().Format(f.Start, "Unknown"), f.CPUs, hostlist.Fold(f.Where), answer.Partition)
	return answer, console.Exit(0)
}

// checkSize refuses, before it is sent, an environment that the scheduler would refuse.
func checkSize(inherited api.Context) error {
	total, largest := 0, ""
	for _, text := range slices.Concat(inherited.Env, inherited.Args) {
		if total += len(text); len(text) > len(largest) {
			largest = text
		}
	}
	if total <= api.MaxEnvironment {
		return nil
	}
	return fmt.Errorf("the environment and arguments take %d KiB, over the limit of %d; the largest is %.40s: unset some, or use --export",
		total>>10, api.MaxEnvironment>>10, jobenv.Name(largest))
}
