package state

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
)

const (
	maxReservations = 500
	// maxReservationSize bounds, in bytes, what is asked for. A class of 10,000 names fits.
	maxReservationSize = 256 << 10
	// lateStart is how far in the past a reservation that does not recur may begin.
	lateStart = 10 * time.Minute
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

// AdmitReservation checks an edit, and fills in what the reservation is to have.
func (s *State) AdmitReservation(edit *api.ReservationEdit, now api.Time, responding func(node string) bool) error {
	r := &edit.Reservation
	if err := s.checkEdit(edit, now); err != nil {
		return err
	}
	if edit.Delete {
		*r = api.Reservation{Name: r.Name}
		return nil
	}
	old := cmp.Or(s.reservation(r.Name, now), new(api.Reservation))
	if err := s.vetReservation(r, old, now); err != nil {
		return err
	}
	site := s.busySite(responding)
	r.Portions = old.Portions
	if r.Partition == old.Partition && reflect.DeepEqual(r.Extent, old.Extent) && !edit.Create {
		asBefore := r.Start == old.Start && r.Duration <= old.Duration && r.Licenses == old.Licenses && slices.Equal(r.Flags, old.Flags)
		if asBefore || plan.CheckReservation(site, r, now) == nil {
			return nil
		}
	}
	if err := s.pickPortions(site, r, now); err != nil {
		return err
	}
	return plan.CheckReservation(site, r, now)
}

func (s *State) pickPortions(site *plan.Site, r *api.Reservation, now api.Time) (err error) {
	if e := &r.Extent; e.Whole() && e.Nodes == settings.AllNodes && e.NodeCount == 0 {
		r.Portions = s.allOf(r.Partition)
		return nil
	}
	partition := r.Partition
	if usual := s.Config.Settings.DefaultPartition(); partition == "" && usual != nil && r.Extent.Nodes == "" && r.Extent.GPUs == 0 {
		partition = usual.Name
	}
	if partition == "" {
		everywhere := &settings.Partition{Name: settings.AllNodes, Nodes: settings.AllNodes}
		site.Partitions, partition = []plan.Partition{{Partition: everywhere, Members: s.members(everywhere)}}, everywhere.Name
	}
	r.Portions, err = plan.PickPortions(site, r, partition, now)
	return err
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

func (s *State) vetReservation(r, old *api.Reservation, now api.Time) error {
	const (
		badTime = "Invalid time specified"
		badForm = "Requested reservation is invalid"
	)
	e := &r.Extent
	mixed := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") != strings.HasPrefix(names[0], "-") })
	}
	r.Portions = nil
	switch err := settings.CheckName("reservation", r.Name); {
	case err != nil:
		return invalid(badForm, "%v", err)
	case len(wire.Marshal(r)) > maxReservationSize:
		return invalid(badForm, "a reservation may take %d kB to describe: name accounts in place of users", maxReservationSize>>10)
	case old.Name == "" && len(s.lasting(now)) >= maxReservations:
		return invalid(badForm, "a site may have %d reservations: let one recur, with Flags=DAILY or WEEKLY", maxReservations)
	case r.Start <= 0 || r.Duration < time.Second || r.Duration > 100*365*24*time.Hour:
		return invalid(badTime, "a reservation must end after it starts, and within 100 years")
	case r.Period() == 0 && (r.Ended(now) || r.Start != old.Start && r.Start.Add(lateStart) < now):
		return invalid(badTime, "that is in the past: StartTime=now begins at once, and scontrol delete ends a reservation")
	case r.Period() > 0 && r.Duration > r.Period():
		return invalid(badTime, "each occurrence must end before the next begins")
	case len(r.Users)+len(r.Accounts) == 0 || mixed(r.Users) || mixed(r.Accounts):
		return invalid(badForm, "Users or Accounts must list those who may use it, or else, each after a minus, those who may not")
	case r.Partition != "" && s.Config.Settings.Partition(r.Partition) == nil:
		return invalid("Invalid partition name specified", "there is no partition %s: `sinfo` lists them", r.Partition)
	case r.Has(api.PartNodes) && (r.Partition == "" || e.Nodes != settings.AllNodes || !e.Whole() || e.NodeCount > 0):
		return invalid(badForm, "PART_NODES goes with Nodes=ALL and a PartitionName, and with no counts")
	case e.Whole() && e.Nodes == "" && e.NodeCount == 0 && r.Licenses == "", slices.Contains(e.Cores, 0):
		return invalid(badForm, "it would reserve nothing: give Nodes, NodeCnt, CoreCnt, TRES or Licenses")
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
	case !r.Admits(user.Name, spec.Account):
		return invalid("Access denied to requested reservation",
			"it is not for %s with the account %s: `scontrol show reservation %s` says whom it is for", user.Name, spec.Account, r.Name)
	}
	return nil
}
