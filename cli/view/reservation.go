package view

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
)

// Reservation is a reservation at its present occurrence, or its next.
type Reservation struct {
	*api.Reservation
	From, Until api.Time
	Held        bool
	// Members are the nodes of which it has some.
	Members []Node
}

// Reservations returns the site's, oldest first.
func Reservations(site api.SiteInfo) []Reservation {
	all, nodes := make([]Reservation, len(site.Reservations)), Nodes(site)
	for i := range all {
		r := &site.Reservations[i]
		all[i] = Reservation{Reservation: r, Held: r.Active(site.Now)}
		all[i].From, all[i].Until = r.Window(site.Now)
		all[i].Members = slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { _, ok := r.PortionOn(n.Name); return !ok })
	}
	return all
}

// State returns ACTIVE or INACTIVE.
func (r Reservation) State() string { return [...]string{"INACTIVE", "ACTIVE"}[Bit(r.Held)] }

// NodeList returns its nodes.
func (r Reservation) NodeList() string { return hostlist.Fold(Names(r.Members)) }

// Size returns its CPUs and any GPUs that were counted out for it, and its cores.
func (r Reservation) Size() (size Size, cores int) {
	for _, n := range r.Members {
		portion, _ := r.PortionOn(n.Name)
		if portion.Cores == 0 {
			portion.Cores = n.Hardware.Sockets * n.Hardware.CoresPerSocket
		}
		cores += portion.Cores
		size.CPUs += portion.Cores * n.Hardware.ThreadsPerCore
		size.GPUs += portion.GPUs.Len()
	}
	return size, cores
}

// ReservationFlags lists those that can be set, in the order in which Slurm shows them.
func ReservationFlags() []api.ReservationFlag {
	return []api.ReservationFlag{api.Maint, api.Overlap, api.IgnoreJobs, api.Hourly, api.Daily, api.Weekday, api.Weekend, api.Weekly, api.AnyNodes, api.PartNodes}
}

// FlagList returns its flags, with those by which Slurm tells how the nodes were named.
func (r Reservation) FlagList() []string {
	flags := []string{}
	for _, flag := range ReservationFlags() {
		if flag == api.AnyNodes && r.Extent.Nodes != "" {
			flags = append(flags, "SPEC_NODES")
		}
		if flag == api.AnyNodes && r.Extent.Nodes == settings.AllNodes && r.Partition == "" {
			flags = append(flags, "ALL_NODES")
		}
		if r.Has(flag) {
			flags = append(flags, string(flag))
		}
	}
	return flags
}

// ReservedLicenses counts those of the reservations that are held now.
func ReservedLicenses(site api.SiteInfo) map[string]int {
	reserved := map[string]int{}
	for _, r := range site.Reservations {
		for name, count := range api.Counts(r.Licenses) {
			reserved[name] += count * Bit(r.Active(site.Now))
		}
	}
	return reserved
}
