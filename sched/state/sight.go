package state

import (
	"cmp"
	"slices"

	"sitebox/internal/api"
	"sitebox/sched/plan"
)

// A job's Sight says which nodes have its user's account and its directory. Jobs with the same Sight
// are of one class, whatever their directories, so a thousand directories cost the planner no more than one.

// sightKey is what unsighted reads of a job.
type sightKey struct {
	sight                      api.Sight
	home                       string
	staged, chosen, unattended bool
}

func sightKeyOf(spec *api.Spec) sightKey {
	return sightKey{spec.Sight, spec.Origin.Node, spec.Stage, spec.DirChosen, !spec.Interactive}
}

// Originate fills in where a submission comes from, and whether it is staged. It returns the nodes to ask about it.
func (s *State) Originate(sub *api.Submission, user api.User) (nodes []string, err error) {
	spec := &sub.Spec
	home := user.Node
	if _, known := s.Peer(spec.Origin.Node); known && spec.Stage {
		home = spec.Origin.Node
	}
	depends, _, _ := parseDependency(sub.Dependency) // a fault is reported when the job is admitted
	spec.Origin = api.Origin{
		Node: home, Umask: sub.Context.Umask, Follows: sub.Dependency != "",
		Paired: slices.ContainsFunc(depends, func(d api.Dependency) bool { return d.Kind == afterCorr }),
	}
	if spec.Dialect != "" && spec.WorkDir == spec.SubmitDir { // qsub's way of saying what sbatch takes for granted
		spec.DirChosen = false
	}
	byDefault := s.Config.Settings.Stage.Default && !sub.NoStage && !spec.DirChosen
	spec.Stage = !spec.Interactive && (spec.Stage || byDefault)
	if _, within := api.Rebase(spec.WorkDir, spec.SubmitDir, ""); spec.Stage && spec.DirChosen && !within {
		return nil, invalid("--stage copies the directory that the job is submitted from, and --chdir leads out of it",
			"submit the job from %s, or leave out one of the two", spec.WorkDir)
	}
	return s.onlookers(home), nil
}

// onlookers names the nodes that run jobs, and a job's home.
func (s *State) onlookers(home string) (nodes []string) {
	for _, n := range s.nodeOrder {
		nodes = append(nodes, n.Name)
	}
	if s.nodes[home] == nil {
		nodes = append(nodes, home)
	}
	return nodes
}

// Doubt is a waiting job, and the nodes that it might have if they looked again.
type Doubt struct {
	Job   api.Job
	Nodes []string
}

// Doubts returns one job for each look near the head of each family that is kept from a node. The rest come to the head in their turn.
func (s *State) Doubts() (doubts []Doubt) {
	const head = 16
	doubtful := map[sightKey][]string{}
	for handle, family := range s.families {
		key := handle.Value().sight
		nodes, known := doubtful[key]
		if !known && key.home != "" {
			views := s.views.of(key.sight)
			nodes = slices.DeleteFunc(s.onlookers(key.home), func(node string) bool { return views[node] == api.InSight })
			doubtful[key] = nodes
		}
		if len(nodes) == 0 {
			continue
		}
		for class := range family.Heads(head) {
			var looks []api.Look
			for _, job := range class.Jobs[:min(head, len(class.Jobs))] {
				if look := job.Spec.Look(); !slices.Contains(looks, look) {
					looks, doubts = append(looks, look), append(doubts, Doubt{*job, nodes})
				}
			}
		}
	}
	slices.SortFunc(doubts, func(a, b Doubt) int { return cmp.Compare(a.Job.ID, b.Job.ID) })
	return doubts
}

// Sighting is a new Sight for the jobs that are of one class with Job, and have the same Look.
type Sighting struct {
	Job   api.JobID `cbor:"1,keyasint"`
	Look  api.Look  `cbor:"2,keyasint"`
	Sight api.Sight `cbor:"3,keyasint"`
}

func (s *State) sight(sightings []Sighting) {
	for _, seen := range sightings {
		if r := s.jobs[seen.Job]; r != nil && r.class != nil {
			s.resight(r.class, seen.Look, seen.Sight)
		}
	}
}

func (s *State) resight(class *plan.Class, look api.Look, sight api.Sight) {
	for _, job := range slices.Clone(class.Jobs) {
		if r := s.jobs[job.ID]; r.Spec.Look() == look {
			s.change(r, func() { r.respec(func(spec *api.Spec) { spec.Sight = sight }) })
		}
	}
}

// misplace sends a job back to the queue from a node that no longer sees its directory, and keeps its like from there too.
func (s *State) misplace(r *record, node, detail string) {
	views := r.Spec.Sight.Views()
	views[node] = api.OtherDir
	sight := api.SightOf(views)
	if class := s.classes[classOf(r)]; class != nil {
		s.resight(class, r.Spec.Look(), sight)
	}
	s.end(r, api.NodeFail, func() {
		r.respec(func(spec *api.Spec) { spec.Sight = sight })
		r.Reason, r.SystemComment = "NodeDown", detail
		r.Again = r.requeueable() || node == r.Shares[0].Node // where its script has not begun
	})
}
