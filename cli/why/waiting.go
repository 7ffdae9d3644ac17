package why

import (
	"slices"
	"strings"

	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
)

// maxObstacles is how many lines about nodes are shown.
const maxObstacles = 40

func (t *teller) waiting(e *api.Explanation) {
	j := view.Job{Job: &e.Job, Now: e.Now}
	t.sayf("%s has waited %s. %s", title(j), units.FormatRoughly(j.Waited(j.Submitted)), e.Because)
	if j.Restarts > 0 && j.SystemComment != "" {
		t.sayf("It ran before, and went back to the queue: %s.", j.SystemComment)
	}
	t.obstacles(e.Obstacles)
	if e.Tried || e.Start != 0 {
		t.c.Printf("\n")
	}
	if e.Tried && !e.Limited {
		t.ahead(e)
	}
	t.forecast(e)
	if e.Tried {
		t.instead(j, e.Instead)
	}
}

func (t *teller) obstacles(all []api.Obstacle) {
	if len(all) == 0 {
		return
	}
	const widest = 24
	shown, width := all[:min(len(all), maxObstacles)], 0
	for _, o := range shown {
		width = max(width, min(widest, len(hostlist.Fold(o.Nodes))))
	}
	t.c.Printf("\nOn each node:\n")
	for _, o := range shown {
		t.sayf("  %-*s  %s", width, hostlist.Fold(o.Nodes), o.Why)
	}
	var rest []string
	for _, o := range all[len(shown):] {
		rest = append(rest, o.Nodes...)
	}
	if rest != nil {
		t.sayf("  and likewise on %s", units.Count(len(rest), "more node"))
	}
}

func (t *teller) ahead(e *api.Explanation) {
	var names []string
	for i := range e.Ahead {
		j := view.Job{Job: &e.Ahead[i]}
		names = append(names, j.User.Name+"'s "+j.Label())
	}
	switch {
	case e.AheadCount == 0 && e.Start == 0: // its turn is not what it waits for
	case e.AheadCount == 0:
		t.sayf("No waiting job is ahead of it on its nodes.")
	case e.AheadCount == 1:
		t.sayf("One job is ahead of it: %s. `sprio` shows why.", names[0])
	case e.AheadCount >= api.MaxAhead:
		t.sayf("%d or more jobs are ahead of it, led by %s. `sprio` shows why.", e.AheadCount, strings.Join(names, ", "))
	default:
		t.sayf("%d jobs are ahead of it, led by %s. `sprio` shows why.", e.AheadCount, strings.Join(names, ", "))
	}
}

func (t *teller) forecast(e *api.Explanation) {
	const distant = 300 * 24 * 60 * 60 // seconds; the planner gives a year to a job without a limit
	in := units.FormatRoughly(e.Start.Sub(e.Now))
	switch {
	case e.Job.Hold != 0:
		t.sayf("It has no expected start while it is held.")
	case e.Start == 0 && (e.Tried || e.Job.Reason == "Dependency"):
		t.sayf("No start can be foreseen yet.")
	case e.Start == 0:
	case e.Start.Unix()-e.Now.Unix() > distant && e.Where != nil:
		t.sayf("It should start on %s, but nobody can say when: the jobs or reservations in its way have no end in sight.", hostlist.Fold(e.Where))
	case e.Start.Unix()-e.Now.Unix() > distant && e.Rough:
		t.sayf("Nobody can say when it will start: the jobs before it have no end in sight.")
	case e.Rough:
		t.sayf("It should start in roughly %s, around %s, if the jobs before it run to their limits.", in, t.at(e.Start))
	case e.Where == nil:
		t.sayf("It can start at %s, in %s.", t.at(e.Start), in)
	default:
		t.sayf("It should start on %s by %s, in %s: sooner if jobs end before their limits, later if others overtake it.",
			hostlist.Fold(e.Where), t.at(e.Start), in)
	}
}

func (t *teller) instead(j view.Job, all []api.Alternative) {
	if len(all) == 0 {
		t.sayf("No smaller request would start now.")
		return
	}
	for i, a := range all {
		lead := "It would start now"
		if i > 0 {
			lead = "Or"
		}
		t.sayf("%s on %s with %s:", lead, hostlist.Fold(a.Where), strings.Join(a.Options, " "))
		t.sayf("  scontrol update %s", strings.Join(slices.Insert(slices.Clone(a.Keys), 0, "JobId="+target(j)), " "))
	}
}

// target names the job so that a shell leaves it alone: of an array, only the next task.
func target(j view.Job) string {
	ref := j.Ref()
	ref.Tasks = ref.Tasks.Lowest(1)
	return ref.String()
}
