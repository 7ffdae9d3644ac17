package state

import (
	"cmp"
	"slices"
	"sort"

	"sitebox/internal/api"
)

// nameKey is what singleton jobs take turns by.
type nameKey struct{ user, name string }

func (r *record) nameKey() nameKey { return nameKey{r.User.Name, r.Spec.Name} }

// namesakes are a user's unsettled jobs of one name.
type namesakes struct {
	// waiting is in the order of submission.
	waiting []*record
	// begun counts the records that wait no longer, by the id of their job or array.
	begun map[api.JobID]int
}

func bySubmission(a, b *record) int {
	return cmp.Or(cmp.Compare(a.Ref().ID, b.Ref().ID), cmp.Compare(a.ID, b.ID))
}

// tallyName enters an unsettled job among its namesakes, or takes it out.
func (s *State) tallyName(r *record, sign int) {
	key := r.nameKey()
	n := s.namesakes[key]
	if n == nil {
		n = new(namesakes)
		s.namesakes[key] = n
	}
	switch {
	case r.State != api.Pending:
		if n.begun == nil { // a waiting job with a name of its own does without
			n.begun = map[api.JobID]int{}
		}
		count(n.begun, r.Ref().ID, sign)
	case sign > 0:
		n.waiting = insertSorted(n.waiting, r, bySubmission)
	default:
		n.waiting = removeSorted(n.waiting, r, bySubmission)
	}
	if len(n.waiting)+len(n.begun) == 0 {
		delete(s.namesakes, key)
	}
}

// nextSingleton reviews the job whose turn it may be, now that a namesake has gone. An array may wait as several records.
func (s *State) nextSingleton(key nameKey) {
	n := s.namesakes[key]
	if n == nil {
		return
	}
	var first []*record
	for _, r := range n.waiting {
		if r.Ref().ID != n.waiting[0].Ref().ID {
			break
		}
		if slices.ContainsFunc(r.Depends, func(d api.Dependency) bool { return d.Kind == singleton }) {
			first = append(first, r)
		}
	}
	for _, r := range first {
		s.review(r)
	}
}

// judgeSingleton lets a waiting job go when no other of its user and name runs, or waits ahead of it.
func (s *State) judgeSingleton(r *record) verdict {
	n, own := s.namesakes[r.nameKey()], r.Ref().ID
	if n.waiting[0].Ref().ID < own || len(n.begun) > min(1, n.begun[own]) {
		return unmet
	}
	return met
}

// earlierNamesakes returns the waiting jobs that a singleton must let go first.
func (s *State) earlierNamesakes(job *api.Job) []*record {
	n := s.namesakes[nameKey{job.User.Name, job.Spec.Name}]
	if n == nil {
		return nil
	}
	return n.waiting[:sort.Search(len(n.waiting), func(i int) bool { return n.waiting[i].Ref().ID >= job.Ref().ID })]
}
