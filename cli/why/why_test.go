package why

import (
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
)

func TestEndedJobs(t *testing.T) {
	why := clitest.Command{Name: "sitebox why", Program: Run}
	for want, end := range map[string]func(*api.Job){
		"such as --time=2:00:00":     func(j *api.Job) { j.State, j.TimeLimit = api.Timeout, time.Hour },
		"with --mem":                 func(j *api.Job) { j.State, j.Reason = api.OutOfMemory, "OutOfMemory" },
		"such as --gres=gpumem:16G":  func(j *api.Job) { j.State, j.Reason, j.Spec.Need.GPUMemory = api.OutOfMemory, "OutOfGPUMemory", 8<<10 },
		"more with --tmp":            func(j *api.Job) { j.Reason = "OutOfScratch" },
		"program that SIGSEGV":       func(j *api.Job) { j.Exit = api.Exit{Code: 139} },
		"for another processor":      func(j *api.Job) { j.Exit = api.Exit{Signal: 4} },
		"make way for job 12":        func(j *api.Job) { j.State, j.Preemption = api.Preempted, &api.Preemption{For: 12} },
		"says: node n1 restarted.":   func(j *api.Job) { j.State, j.SystemComment = api.NodeFail, "node n1 restarted" },
		"cancelled by root":          func(j *api.Job) { j.State, j.CancelledBy = api.Cancelled, new(uint32(0)) },
		"never started: it could no": func(j *api.Job) { j.State, j.Started = api.Deadline, 0 },
		"exit code 3":                func(j *api.Job) { j.Spec.Name = "two\nlines\x1b[2J" },
	} {
		site := clitest.Sample()
		site.Jobs = site.Jobs[2:]
		end(&site.Jobs[0])
		if got := why.Run(site, site.Jobs[0].Ref().String()); got.Status != 0 || !strings.Contains(got.Out, want) || strings.Contains(got.Out, "\x1b") {
			t.Errorf("want %q in %+v", want, got)
		}
	}
}
