package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/sched/plan"
)

// viewCache remembers the views of a few Sights, since most jobs have the same and every pass reads it.
type viewCache struct {
	mu    sync.Mutex
	known map[api.Sight]map[string]api.View
}

// of returns a map that the caller must not change.
func (c *viewCache) of(sight api.Sight) map[string]api.View {
	const most = 64
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known[sight] == nil {
		if c.known == nil || len(c.known) == most {
			c.known = map[api.Sight]map[string]api.View{}
		}
		c.known[sight] = sight.Views()
	}
	return c.known[sight]
}

// withSight adds to a site's bars those that come of each job's Sight. Many classes have the same.
func (s *State) withSight(others func(*api.Job) map[string]plan.Bar, responding func(node string) bool) func(*api.Job) map[string]plan.Bar {
	type key struct {
		sightKey
		user string
	}
	known := map[key]map[string]plan.Bar{}
	return func(job *api.Job) map[string]plan.Bar {
		k := key{sightKey: sightKeyOf(job.Spec)}
		if k.sight.NoAccount != "" { // the only bar that names the user
			k.user = job.User.Name
		}
		own, done := known[k]
		if !done {
			own = s.unsighted(job, responding)
			known[k] = own
		}
		bars := others(job)
		if len(bars) == 0 {
			return own
		}
		maps.Copy(bars, own)
		return bars
	}
}

// unsighted returns the nodes that a job is kept from for want of its account or its directory, or for all that anyone knows.
func (s *State) unsighted(job *api.Job, responding func(node string) bool) map[string]plan.Bar {
	spec := job.Spec
	home := spec.Origin.Node
	if home == "" {
		return nil
	}
	views, bars := s.views.of(spec.Sight), map[string]plan.Bar{}
	// A directory that is nowhere keeps the job from no node: it starts, and fails with the cause.
	somewhere := spec.Sight.InSight != "" || slices.ContainsFunc(s.nodeOrder, func(n *node) bool { return views[n.Name] == api.Unseen })
	for _, n := range s.nodeOrder {
		switch view := views[n.Name]; {
		case view == api.NoAccount:
			bars[n.Name] = noAccount(job.User, spec.Sight.NoAccount)
		case view == api.Unseen && responding(n.Name):
			bars[n.Name] = plan.Bar{Reason: "DirectoryUnchecked", Why: "the node has yet to say whether it has the job's account and directory: a mount there may hang"}
		case spec.Stage && !responding(home):
			bars[n.Name] = plan.Bar{Reason: "SubmitHostDown:" + home, Why: "the job's files are to be copied from " + home + ", which is off"}
		case view == api.InSight || view == api.Unseen || view == api.NoDir && !somewhere:
		case spec.DirChosen:
			bars[n.Name] = plan.Bar{Reason: "NoSuchDirectory", Why: "the directory of the job's --chdir is not there, or is closed to its user"}
		case !spec.Interactive:
			bars[n.Name] = plan.Bar{
				Reason: "DirectoryNotShared:use_--stage",
				Why:    "the directory that the job was submitted from, on " + home + ", is not seen there: `sbatch --stage` would copy it",
			}
		}
	}
	return bars
}

func noAccount(user api.User, nodes string) plan.Bar {
	return plan.Bar{
		Reason: "NoAccount:sitebox_user_add_--existing_" + user.Name,
		Why:    fmt.Sprintf("%s has no account on %s: `sudo sitebox user add --existing %[1]s` makes one", user.Name, nodes),
	}
}

// ErrOutOfSight is among the causes of a refusal that rests on a job's Sight.
var ErrOutOfSight = errors.New("no node that could run the job sees its directory")

type outOfSight struct{ error }

func (e outOfSight) Unwrap() []error { return []error{e.error, ErrOutOfSight} }

// admitSight refuses a job that only nodes without its directory could ever run. One that lacks only an account waits, with a notice.
func (s *State) admitSight(job *api.Job) (notices []string, err error) {
	spec := job.Spec
	if spec.Sight.OtherDir+spec.Sight.NoDir+spec.Sight.NoAccount == "" {
		return nil, nil
	}
	// Nodes that have not been heard from may yet turn out to do, and so may those that lack only the account.
	bars := s.unsighted(job, func(node string) bool { return spec.Stage && node == spec.Origin.Node })
	views := spec.Sight.Views()
	var blind, barred []string
	for _, n := range s.nodeOrder {
		if _, is := bars[n.Name]; is && views[n.Name] != api.Unseen {
			if barred = append(barred, n.Name); views[n.Name] != api.NoAccount {
				blind = append(blind, n.Name)
			}
		}
	}
	switch {
	case s.couldRunWithout(job, barred):
		return nil, nil
	case s.couldRunWithout(job, blind):
		return []string{"the job will wait, since " + noAccount(job.User, spec.Sight.NoAccount).Why}, nil
	}
	refusal := invalid("Requested node configuration is not available", "`sitebox doctor` says which machines share your directories")
	refusal.Lead = fmt.Sprintf("the job needs a node that does not see %s of %s (%s): use `sbatch --stage` to copy it there, or submit from a shared directory",
		spec.SubmitDir, spec.Origin.Node, hostlist.Fold(blind))
	if spec.DirChosen {
		refusal.Lead = fmt.Sprintf("the job needs a node that has no directory %s open to you (%s): make it there, or leave out --chdir and add --stage",
			spec.WorkDir, hostlist.Fold(blind))
	}
	return nil, outOfSight{refusal}
}

func (s *State) couldRunWithout(job *api.Job, nodes []string) bool {
	bars := map[string]plan.Bar{}
	for _, node := range nodes {
		bars[node] = plan.Bar{Reason: plan.BadConstraints}
	}
	site := s.site()
	site.Bars = func(*api.Job) map[string]plan.Bar { return bars }
	demand, err := plan.NewDemand(job.Spec.Need, job.User)
	if err != nil {
		return false
	}
	_, barred := plan.Barred(site, job, demand)
	return !barred
}
