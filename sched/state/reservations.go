package state

import (
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

func noReservation(name string) *wire.Error {
	return wire.Errorf(wire.NotFound, "Requested reservation is invalid").Hintf("there is no reservation %s: `sinfo -T` lists them", name)
}

// reservation returns the one of that name, unless it has ended.
func (s *State) reservation(name string, now api.Time) *api.Reservation {
	i := slices.IndexFunc(s.Reservations, func(r api.Reservation) bool { return r.Name == name && !r.Ended(now) })
	if i < 0 {
		return nil
	}
	return &s.Reservations[i]
}

// reservations lists those that have not ended by some time, with the nodes that they have as things are.
func (s *State) reservations(now api.Time) []api.Reservation {
	all := s.lasting(now)
	for i := range all {
		if r := &all[i]; r.Has(api.PartNodes) || r.Extent.Whole() && r.Extent.Nodes == settings.AllNodes && r.Partition == "" {
			r.Portions = s.allOf(r.Partition)
		}
	}
	return all
}

// allOf returns the whole of a partition's nodes or, for "", of the site's.
func (s *State) allOf(partition string) (portions []api.Portion) {
	p := s.Config.Settings.Partition(partition)
	if partition == "" {
		p = &settings.Partition{Nodes: settings.AllNodes}
	}
	if p == nil {
		return nil
	}
	for _, i := range s.members(p) {
		portions = append(portions, api.Portion{Node: s.nodeOrder[i].Name})
	}
	slices.SortFunc(portions, func(a, b api.Portion) int { return strings.Compare(a.Node, b.Node) })
	return portions
}

// checkEdit refuses an edit that the state has moved on from.
func (s *State) checkEdit(edit *api.ReservationEdit, now api.Time) *wire.Error {
	name := edit.Reservation.Name
	switch old := s.reservation(name, now); {
	case edit.Create && old != nil:
		return invalid("Duplicate reservation name", "there is a reservation %s already: scontrol update changes it", name)
	case edit.Create:
	case old == nil:
		return noReservation(name)
	case !edit.Delete && edit.Reservation.Revision != old.Revision:
		return wire.Errorf(wire.Conflict, "the reservation has changed since it was read").Hintf("repeat the change")
	case edit.Delete:
		for _, r := range s.jobs {
			if r.Spec.Need.Reservation == name && !r.State.Ended() {
				return invalid("Requested reservation is in use", "`squeue -R %s` lists its jobs, and `scancel -R %[1]s` ends them", name)
			}
		}
	}
	return nil
}

// lasting lists the reservations that have not ended.
func (s *State) lasting(now api.Time) []api.Reservation {
	return slices.DeleteFunc(slices.Clone(s.Reservations), func(r api.Reservation) bool { return r.Ended(now) })
}

// reserve carries out an edit that the leader has admitted, and forgets the reservations that have ended.
func (s *State) reserve(edit *api.ReservationEdit) *wire.Error {
	if err := s.checkEdit(edit, s.now); err != nil {
		return err
	}
	r, all := edit.Reservation, s.lasting(s.now)
	r.Revision++
	switch i := slices.IndexFunc(all, func(other api.Reservation) bool { return other.Name == r.Name }); {
	case i < 0:
		all = append(all, r)
	case edit.Delete:
		all = slices.Delete(all, i, i+1)
	default:
		s.followEnd(&all[i], &r)
		all[i] = r
	}
	s.Reservations = all
	return nil
}

// followEnd keeps the limits of a reservation's running jobs in step with its end.
func (s *State) followEnd(old, changed *api.Reservation) {
	_, was := old.Window(s.now)
	_, is := changed.Window(s.now)
	if !changed.Active(s.now) || is == was {
		return
	}
	for _, r := range inOrder(s.running) {
		if r.Spec.Need.Reservation != old.Name || !r.active() {
			continue
		}
		until := func(end api.Time) time.Duration { return time.Duration(end.Unix()-r.Started.Unix()) * time.Second }
		limit := r.TimeLimit
		if p := s.Config.Settings.Partition(r.Partition); p != nil && limit >= until(was) { // it was cut short
			limit = max(limit, plan.TimeLimit(r.Spec, p))
		}
		s.change(r, func() { r.TimeLimit = max(time.Second, min(limit, until(is))) })
	}
}

// reservedPartition returns the partition of the reservation that a job names, if that has one.
func (s *State) reservedPartition(spec *api.Spec) []string {
	for _, r := range s.Reservations {
		if r.Name == spec.Need.Reservation && r.Partition != "" {
			return []string{r.Partition}
		}
	}
	return nil
}

// admitToReservation checks that a job may use the reservation that it names, if any.
func (s *State) admitToReservation(user api.User, spec *api.Spec, now api.Time) error {
	switch r := s.reservation(spec.Need.Reservation, now); {
	case spec.Need.Reservation == "":
	case r == nil:
		return noReservation(spec.Need.Reservation)
	case !plan.Admitted(r, s.book(), user.Name, spec.Account):
		return invalid("Access denied to requested reservation",
			"it is not for %s with the account %s: `scontrol show reservation %s` says whom it is for", user.Name, spec.Account, r.Name)
	}
	return nil
}
