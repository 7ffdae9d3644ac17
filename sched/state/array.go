package state

import (
	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// array is what the records of an array have in common. It starts as one
// record, from which tasks are split as they start or are treated apart.
type array struct {
	ID                api.JobID
	All               ranges.Set
	Started           ranges.Set `cbor:",omitempty"`
	Succeeded, Failed ranges.Set `cbor:",omitempty"`
	// Told lists the events that have had their one letter for the whole array.
	Told []string `cbor:",omitempty"`

	records map[api.JobID]*record
	// live counts the records that have not settled, and running those that hold nodes.
	live, running int
}

func (s *State) addArray(a *array) {
	a.records = map[api.JobID]*record{}
	s.arrays[a.ID] = a
}

// split returns a record for just those of r's tasks that are among tasks, or nil
// if there are none. The new part gets a new id, so the array's own goes to its last task.
func (s *State) split(r *record, tasks ranges.Set) *record {
	rest := r.Array.Tasks.Minus(tasks)
	if len(rest) == 0 {
		return r
	}
	part := *r
	if part.Array.Tasks = r.Array.Tasks.Minus(rest); len(part.Array.Tasks) == 0 {
		return nil
	}
	part.ID, part.class = s.newID(), nil
	s.change(r, func() { r.Array.Tasks = rest })
	s.index(&part)
	if r.settled() { // its one row in the history becomes two
		s.effects.History = append(s.effects.History, r.Job, part.Job)
	}
	return &part
}

// narrow is split for a reference, which may name no tasks and so mean all.
func (s *State) narrow(r *record, ref api.Ref) *record {
	if len(ref.Tasks) == 0 {
		return r
	}
	return s.split(r, ref.Tasks)
}

// named lists the records that a reference names, in whole or in part.
func (s *State) named(ref api.Ref) (found []*record) {
	if a := s.arrays[ref.ID]; a != nil {
		matches := map[api.JobID]*record{}
		for id, r := range a.records {
			if ref.Matches(&r.Job) {
				matches[id] = r
			}
		}
		return inOrder(matches)
	}
	if r := s.jobs[ref.ID]; r != nil && len(ref.Tasks) == 0 {
		return []*record{r}
	}
	return nil
}

func (s *State) newID() api.JobID {
	s.NextJob++
	return s.NextJob - 1
}
