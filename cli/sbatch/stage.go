package sbatch

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/stage"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/ignore"
	"sitebox/internal/jobenv"
)

// How long a person is kept waiting while nothing moves: for a staged job to start, and for its copy to go on.
const startLimit, stallLimit = 2 * time.Second, 30 * time.Second

func (o *options) stageOptions() []getopt.Option {
	set := func(value string) error {
		switch strings.ToLower(strings.TrimSpace(value)) {
		case "", "1", "yes", "true", "on":
			o.Spec.Stage, o.noStage = true, false
		case "0", "no", "false", "off":
			o.Spec.Stage, o.noStage = false, true
		default:
			return fmt.Errorf("%.40q is neither yes nor no", value)
		}
		return nil
	}
	return []getopt.Option{
		getopt.New("--stage[=yes|no]", "copy this directory to the job's nodes, less what "+ignore.File+" names, and bring new and changed files back", set).
			Env("SBATCH_STAGE"),
		getopt.New("--no-stage", "do not, even if that is the site's default", func(string) error { return set("no") }),
	}
}

// prepareStaging checks the ignore file while there is someone to tell. A job that is
// submitted from a staged copy, which will not last, is staged from the original.
func (o *options) prepareStaging(job *api.Submission) error {
	spec := &job.Spec
	if job.NoStage = o.noStage; spec.Stage {
		if _, err := ignore.Load(spec.SubmitDir); err != nil {
			return err
		}
	}
	here := o.c.Getenv(api.StageDirVariable)
	home, original, _ := strings.Cut(o.c.Getenv(api.StageFromVariable), ":")
	job.Context.Env = jobenv.Unset(job.Context.Env, api.StageDirVariable, api.StageFromVariable)
	_, within := api.Rebase(spec.SubmitDir, here, original)
	if _, stays := api.Rebase(spec.WorkDir, here, original); !within || !stays || o.noStage {
		return nil
	}
	spec.Stage, spec.Origin.Node = true, home
	for _, path := range []*string{&spec.SubmitDir, &spec.WorkDir, &spec.Stdin, &spec.Stdout, &spec.Stderr} {
		*path, _ = api.Rebase(*path, here, original)
	}
	return nil
}

// showCopy keeps a person company while the files of a job that starts at once go to its nodes.
func showCopy(c *console.Console, id api.JobID) {
	_ = c.Out.Flush() // Run reports a failure
	query := api.JobQuery{Filter: api.Filter{Jobs: []api.Ref{{ID: id}}}, Steps: true}
	gauge := stage.Gauge{Console: c, Job: id}
	defer gauge.Clear()
	for moved, pause := time.Now(), 10*time.Millisecond; ; pause = min(2*pause, stage.Pause) {
		time.Sleep(pause)
		list, err := console.Call(c, api.Jobs, query)
		if err != nil || len(list.Jobs) == 0 || slices.ContainsFunc(list.Jobs, func(j api.Job) bool { return len(j.Steps) > 0 || j.State.Ended() }) {
			return
		}
		waits := !slices.ContainsFunc(list.Jobs, func(j api.Job) bool { return j.State != api.Pending })
		switch {
		case gauge.Show():
			moved = time.Now()
		case waits && (list.Jobs[0].Reason != "" || time.Since(moved) > startLimit):
			c.Sayf("the files will be copied when the job starts: `sitebox stage --watch` shows the progress")
			return
		case time.Since(moved) > stallLimit:
			return
		}
	}
}

// awaitStaged is await for a job whose files have to travel. It returns once the results are here.
func awaitStaged(c *console.Console, id api.JobID) error {
	_ = c.Out.Flush() // Run reports a failure
	// The gauge has a console of its own, since the wait may have things to say meanwhile.
	gauge := stage.Gauge{Console: &console.Console{Name: c.Name, Err: c.Err, ErrTerminal: c.ErrTerminal, Agent: c.Agent}, Job: id}
	ended := make(chan error, 1)
	go func() { ended <- await(c, id) }()
	var look <-chan time.Time
	if c.ErrTerminal {
		look = time.Tick(2 * stage.Pause)
	}
	for {
		select {
		case <-look:
			gauge.Show()
		case err := <-ended:
			for gauge.Show() {
				time.Sleep(stage.Pause)
			}
			return err
		}
	}
}
