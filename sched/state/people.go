package state

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// putPeople adds or replaces some people. The change carries the revision that it was worked out from.
func (s *State) putPeople(change *api.People) *wire.Error {
	if change.Revision != s.People.Revision {
		return wire.Errorf(wire.Conflict, "the accounts were changed by someone else meanwhile").Hintf("nothing was changed: repeat the command")
	}
	next := api.People{Revision: change.Revision + 1, List: slices.Clone(s.People.List)}
	for _, person := range change.List {
		person.Revision = next.Revision
		if at, known := next.Search(person.Name); known {
			next.List[at] = person
		} else {
			next.List = slices.Insert(next.List, at, person)
		}
	}
	if len(next.List) > api.MaxPeople {
		return wire.Errorf(wire.Invalid, "the cluster would have %d accounts, and its limit is %d", len(next.List), api.MaxPeople)
	}
	s.People, s.effects.Site = next, true
	return nil
}
