package state

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/units"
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
	case s.strangeAccount(r.Accounts) != "":
		return invalid("Invalid account or account/partition combination specified", "there is no account %.40s: `sacctmgr list accounts` lists them", s.strangeAccount(r.Accounts))
	case r.Partition != "" && s.Config.Settings.Partition(r.Partition) == nil:
		return invalid("Invalid partition name specified", "there is no partition %s: `sinfo` lists them", r.Partition)
	case r.Has(api.PartNodes) && (r.Partition == "" || e.Nodes != settings.AllNodes || !e.Whole() || e.NodeCount > 0):
		return invalid(badForm, "PART_NODES goes with Nodes=ALL and a PartitionName, and with no counts")
	case e.Whole() && e.Nodes == "" && e.NodeCount == 0 && r.Licenses == "", slices.Contains(e.Cores, 0):
		return invalid(badForm, "it would reserve nothing: give Nodes, NodeCnt, CoreCnt, TRES or Licenses")
	}
	return nil
}

// shutOut says so if a job is too long ever to fit between the occurrences of a reservation.
func (s *State) shutOut(job *api.Job, now api.Time) string {
	if !slices.ContainsFunc(s.lasting(now), func(r api.Reservation) bool { return r.Period() > 0 && job.TimeLimit > r.LongestGap() }) {
		return ""
	}
	demand, err := plan.NewDemand(job.Spec.Need, job.User)
	if err != nil {
		return ""
	}
	r := plan.ShutOut(s.busySite(func(string) bool { return true }), job, demand, now)
	if r == nil {
		return ""
	}
	return fmt.Sprintf("reservation %s recurs on the nodes that the job needs: it cannot start until its time limit is under %s",
		r.Name, units.FormatTimeLimit(r.LongestGap()))
}

// strangeAccount returns one of a reservation's accounts that the site does not have. Until it defines some, any will do.
func (s *State) strangeAccount(names []string) string {
	b := s.book()
	for _, name := range names {
		if name = strings.TrimPrefix(name, "-"); !b.Open() && b.Accounts.Get(strings.ToLower(name)) == nil {
			return name
		}
	}
	return ""
}
