package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/units"
)

// takeReservation removes the word reservation and the ReservationName, either of which may be missing.
func (ps *pairs) takeReservation() (name string, found bool) {
	for {
		value, ok := ps.take("ReservationName")
		if !ok {
			return name, found
		}
		name, found = cmp.Or(value, name), true
	}
}

func (s *control) createReservation(name string, ps pairs) error {
	return s.editReservation("Error creating the reservation", func(site *api.SiteInfo) (*api.ReservationEdit, error) {
		u := &reservationUpdate{Reservation: api.Reservation{Name: name}, site: site, clock: s.c.Clock()}
		if err := u.apply(ps); err != nil {
			return nil, err
		}
		if err := u.checkComplete(); err != nil {
			return nil, fmt.Errorf("%w.  No reservation created.", err)
		}
		for n := 1; u.Name == ""; n++ {
			first := strings.TrimPrefix(slices.Concat(u.Accounts, u.Users)[0], "-")
			if guess := fmt.Sprintf("%s_%d", first, n); findReservation(site, guess) == nil {
				u.Name = guess
			}
		}
		return &api.ReservationEdit{Reservation: u.Reservation, Create: true}, nil
	})
}

func (u *reservationUpdate) checkComplete() error {
	switch e := &u.Extent; {
	case u.Start == 0:
		return errors.New("A start time must be given")
	case u.Duration == 0:
		return errors.New("An end time or duration must be given")
	case e.Whole() && e.Nodes == "" && e.NodeCount == 0 && u.Licenses == "":
		return errors.New("CoreCnt, Nodes, NodeCnt, TRES or Licenses must be specified")
	case len(u.Users)+len(u.Accounts) == 0:
		return errors.New("Either Users/Groups and/or Accounts must be specified")
	}
	return nil
}

func (s *control) updateReservation(name string, ps pairs) error {
	if len(ps) == 0 {
		return noChanges()
	}
	return s.editReservation("Error updating the reservation", func(site *api.SiteInfo) (*api.ReservationEdit, error) {
		old := findReservation(site, name)
		if old == nil {
			return nil, console.Hinted("Requested reservation is invalid", "there is no reservation %s: `sinfo -T` lists them", name)
		}
		u := &reservationUpdate{Reservation: *old, site: site, clock: s.c.Clock()}
		err := u.apply(ps)
		return &api.ReservationEdit{Reservation: u.Reservation}, err
	})
}

func (s *control) deleteReservation(name string) error {
	return s.editReservation("delete_reservation ReservationName="+name, func(*api.SiteInfo) (*api.ReservationEdit, error) {
		return &api.ReservationEdit{Reservation: api.Reservation{Name: name}, Delete: true}, nil
	})
}

func findReservation(site *api.SiteInfo, name string) *api.Reservation {
	if i := slices.IndexFunc(site.Reservations, func(r api.Reservation) bool { return r.Name == name }); i >= 0 {
		return &site.Reservations[i]
	}
	return nil
}

// editReservation sends the edit that prepare makes from the site as it is, and confirms it.
func (s *control) editReservation(failure string, prepare func(*api.SiteInfo) (*api.ReservationEdit, error)) error {
	return s.editSite(failure, func(site *api.SiteInfo) error {
		edit, err := prepare(site)
		if err == nil {
			_, err = console.Call(s.c, api.Reserve, *edit)
		}
		switch {
		case err != nil || edit.Delete:
		case edit.Create:
			s.c.Printf("Reservation created: %s\n", console.Clean(edit.Reservation.Name))
		default:
			s.c.Printf("Reservation updated.\n")
		}
		return err
	})
}

func (s *control) showReservations(site api.SiteInfo, name string) error {
	all := slices.DeleteFunc(view.Reservations(site), func(r view.Reservation) bool { return name != "" && r.Name != name })
	if len(all) == 0 && name != "" {
		return s.notFound("Reservation", name)
	}
	return printRecords(s, site.Settings.Cluster, "reservations", all, s.reservationRecord, slurmjson.Reservation)
}

func (s *control) reservationRecord(v view.Reservation) record {
	clock := s.c.Clock()
	size, cores := v.Size()
	list := func(names []string) string { return view.OrNull(strings.Join(names, ",")) }
	var r record
	r.addf("ReservationName=%s StartTime=%s EndTime=%s Duration=%s",
		v.Name, clock.Format(v.From, ""), clock.Format(v.Until, ""), units.FormatClock(v.Duration.Truncate(time.Second)))
	r.addf("Nodes=%s NodeCnt=%d CoreCnt=%d Features=%s PartitionName=%s Flags=%s",
		view.OrNull(v.NodeList()), len(v.Members), cores, view.OrNull(v.Extent.Features), view.OrNull(v.Partition), strings.Join(v.FlagList(), ","))
	r.addf("TRES=%s", view.OrNull(size.TRES()))
	r.addf("Users=%s Groups=(null) Accounts=%s Licenses=%s State=%s BurstBuffer=(null) Watts=n/a",
		list(v.Users), list(v.Accounts), view.OrNull(v.Licenses), v.State())
	r.addf("MaxStartDelay=(null)")
	r.addIfSet("Comment", v.Comment)
	return r
}
