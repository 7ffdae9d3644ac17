package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/node/runner"
	"sitebox/node/scripts"
)

// recheckPause is the longest time between the health checks of a node that has failed one.
const recheckPause = 30 * time.Second

// scriptsAide runs the site's prolog and epilog.
func (a *agent) scriptsAide(scheduler wire.Caller) runner.Aide {
	return runner.Aide{
		Before: func(ctx context.Context, g runner.Guest, _ *runner.Setting) error {
			path := a.currentCharter().Settings.Scripts.Prolog
			if path == "" {
				return nil
			}
			reason := a.runScript(ctx, "Prolog", path, a.jobVariables(g, "prolog_slurmd"))
			if reason == "" {
				return nil
			}
			a.drain(ctx, scheduler, reason)
			if g.Job.Restarts > 0 { // the job may be the cause, and must not take every node out of service in turn
				hold := api.JobControl{Action: api.HoldForUser, Filter: api.Filter{Jobs: []api.Ref{g.Job.Ref()}}}
				if _, err := api.Control.Call(ctx, a.asItself(scheduler), hold); err != nil {
					a.log.Warn("cannot hold a job whose prolog failed", "job", g.Name, "error", err)
				}
			}
			return fmt.Errorf("%w: %s", runner.ErrUnfit, reason)
		},
		After: func(ctx context.Context, g runner.Guest, end *api.End) {
			path := a.currentCharter().Settings.Scripts.Epilog
			if path == "" {
				return
			}
			if reason := a.runScript(ctx, "Epilog", path, append(a.jobVariables(g, "epilog_slurmd"), exitVariables(g, end)...)); reason != "" {
				a.drain(ctx, scheduler, reason)
			}
		},
	}
}

// runScript returns why a script failed, as a node's reason. One that ctx has cut short has not failed.
func (a *agent) runScript(ctx context.Context, kind, path string, variables []string) string {
	site := a.currentCharter().Settings
	env := jobenv.Set(variables, "PATH="+a.home.Bin()+":/usr/local/sbin:/usr/sbin:/sbin:"+jobenv.DefaultPath,
		sitedir.Variable+"="+string(a.home.Dir), "SLURMD_NODENAME="+a.name, "SLURM_CLUSTER_NAME="+site.Cluster, "HOME="+cmp.Or(os.Getenv("HOME"), "/"))
	failure := scripts.Run(ctx, path, env, site.Scripts.Limit())
	if failure == nil || ctx.Err() != nil {
		return ""
	}
	reason := kind + " error: " + failure.Reason
	if !slices.ContainsFunc(a.currentDescription().Condition.Closures, func(c api.Closure) bool { return c.Reason == reason }) {
		a.log.Warn("one of the site's scripts failed", "reason", reason, "output", failure.Output)
	}
	return reason
}

// jobVariables holds nothing of the user's environment.
func (a *agent) jobVariables(g runner.Guest, kind string) []string {
	share, _ := g.Job.ShareOn(a.name)
	v := jobenv.Variables(slices.Concat(jobenv.Allocation(&g.Job, a.currentCharter().Settings.Cluster), jobenv.OnNode(share)))
	v.Add(kind, "SLURM_SCRIPT_CONTEXT")
	v.Add(g.Account.UID, "SLURM_JOB_UID", "SLURM_UID")
	v.Add(g.Account.GID, "SLURM_JOB_GID")
	v.Add(g.Job.User.Group, "SLURM_JOB_GROUP")
	v.Add(g.Job.Restarts, "SLURM_JOB_RESTART_COUNT")
	v.Add(g.Job.Spec.WorkDir, "SLURM_JOB_WORK_DIR")
	v.AddIf(g.Job.Spec.Comment != "", g.Job.Spec.Comment, "SLURM_JOB_COMMENT")
	v.AddIf(g.Job.Spec.Need.Constraint != "", g.Job.Spec.Need.Constraint, "SLURM_JOB_CONSTRAINTS")
	v.AddIf(g.Job.Spec.Need.Reservation != "", g.Job.Spec.Need.Reservation, "SLURM_JOB_RESERVATION")
	if !g.Job.Spec.Interactive {
		stdin, stdout, stderr := jobenv.Streams(&g.Job)
		v = append(v, "SLURM_JOB_STDIN="+stdin, "SLURM_JOB_STDOUT="+stdout, "SLURM_JOB_STDERR="+stderr)
	}
	v.Add(g.TmpDir, "SITEBOX_JOB_TMPDIR")
	return v
}

// exitVariables gives the script's result on its own node, and elsewhere what the scheduler has told.
func exitVariables(g runner.Guest, end *api.End) []string {
	var v jobenv.Variables
	exit := cmp.Or(end.Exit, g.Job.Exit)
	v.Add(exit.Code<<8|exit.Signal, "SLURM_JOB_EXIT_CODE")
	v.Add(fmt.Sprint(exit.Code, ":", exit.Signal), "SLURM_JOB_EXIT_CODE2")
	return v
}

// drain takes this node out of service until a person resumes it, since only another job could show that it is mended.
// It waits for a scheduler, so that this is known before the job's place is free.
func (a *agent) drain(ctx context.Context, scheduler wire.Caller, reason string) {
	for {
		_, err := api.UpdateNodes.Call(ctx, a.asItself(scheduler), api.NodeChange{Nodes: []string{a.name}, State: api.DrainNode, Reason: &reason})
		if wire.Is(err, wire.Unreachable) && ctx.Err() == nil {
			continue
		}
		if err != nil {
			a.log.Error("cannot drain this node", "reason", reason, "error", err)
		}
		return
	}
}

// awaitHealth keeps jobs off a node that has just started, until keepHealthy has checked it.
func (a *agent) awaitHealth() {
	if !a.SubmitOnly && a.currentCharter().Settings.Scripts.HealthCheck != "" {
		a.setClosure(api.Closure{Kind: api.Unhealthy, Reason: api.Unchecked})
	}
}

// keepHealthy runs the health check at once, whenever its settings change, and from time to time.
func (a *agent) keepHealthy(ctx context.Context) {
	var last settings.Scripts
	var due time.Time
	for !a.SubmitOnly && ctx.Err() == nil {
		moved, now := a.moved.Next(), a.currentCharter().Settings.Scripts
		if now.HealthCheck == "" {
			a.setClosure(api.Closure{Kind: api.Unhealthy})
			last = now
			rest(ctx, units.Unlimited, moved)
			continue
		}
		if now != last || !time.Now().Before(due) {
			reason, pause := a.runScript(ctx, "Health check", now.HealthCheck, []string{"SLURM_SCRIPT_CONTEXT=health_check"}), now.Interval()
			if ctx.Err() != nil {
				return
			}
			if a.setClosure(api.Closure{Kind: api.Unhealthy, Reason: reason}); reason != "" {
				pause = min(pause, recheckPause)
			}
			last, due = now, time.Now().Add(pause)
		}
		rest(ctx, time.Until(due), moved)
	}
}
