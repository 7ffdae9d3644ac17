package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

// meetingSteps bounds the search for a moment at which two reservations are both held.
const meetingSteps = 2000

// setting is a reservation that is being made or changed, with what it has to fit around.
type setting struct {
	*api.Reservation
	site *Site
	// rivals are the reservations that it would meet, and jobs those that would still run when it begins.
	rivals []*api.Reservation
	jobs   []Holding
}

func newSetting(site *Site, r *api.Reservation, now api.Time) *setting {
	s := &setting{Reservation: r, site: site}
	shares := func(r *api.Reservation) bool { return r.Has(api.Maint) || r.Has(api.Overlap) }
	for i := range site.Reservations {
		if other := &site.Reservations[i]; other.Name != r.Name && !shares(r) && !shares(other) && meet(r, other, now) {
			s.rivals = append(s.rivals, other)
		}
	}
	from, _ := r.Window(now)
	for h := range site.Running {
		if !r.Has(api.IgnoreJobs) && h.Until > max(from, now) && h.Job.Spec.Need.Reservation != r.Name {
			s.jobs = append(s.jobs, h)
		}
	}
	return s
}

// meet reports whether two reservations are ever held at once, from some time on.
func meet(a, b *api.Reservation, t api.Time) bool {
	for range meetingSteps {
		aFrom, aUntil := a.Window(t)
		bFrom, bUntil := b.Window(max(t, aFrom))
		if aUntil == 0 || bUntil == 0 || bFrom < aUntil {
			return aUntil != 0 && bUntil != 0
		}
		t = bFrom
	}
	return false
}

// CheckReservation refuses a reservation that has something which another has, or which a job will still hold.
func CheckReservation(site *Site, r *api.Reservation, now api.Time) error {
	s := newSetting(site, r, now)
	spare := s.spare()
	for i := range site.Nodes {
		n := &site.Nodes[i]
		if portion, ok := r.PortionOn(n.Name); ok {
			if want := n.reserved(portion); want.cpus > spare[i].cpus || want.gpus&^spare[i].gpus != 0 {
				return s.clash([]string{n.Name})
			}
		}
	}
	return s.checkLicenses()
}

// spare returns what each node has that no rival or job does. Memory follows the cores, so it is not counted.
func (s *setting) spare() []amount {
	spare, index := make([]amount, len(s.site.Nodes)), map[string]int{}
	for i := range s.site.Nodes {
		n := &s.site.Nodes[i]
		spare[i], index[n.Name] = n.capacity(), i
		for _, rival := range s.rivals {
			if portion, ok := rival.PortionOn(n.Name); ok {
				taken := n.reserved(portion)
				spare[i] = spare[i].minus(amount{cpus: taken.cpus, gpus: taken.gpus})
			}
		}
	}
	for _, h := range s.jobs {
		for _, share := range h.Shares {
			if i, ok := index[share.Node]; ok {
				spare[i] = spare[i].minus(amount{cpus: share.CPUs.Len(), gpus: maskOf(share.GPUs)})
			}
		}
	}
	return spare
}

// clash names what is in the way on some nodes.
func (s *setting) clash(nodes []string) error {
	for _, name := range nodes {
		for _, rival := range s.rivals {
			if _, ok := rival.PortionOn(name); ok {
				return refusal("Requested reservation overlaps with another reservation")(
					"reservation %s has %s at that time: pick other nodes or times, or add Flags=OVERLAP", rival.Name, name)
			}
		}
	}
	for _, h := range s.jobs {
		for _, share := range h.Shares {
			if slices.Contains(nodes, share.Node) {
				return nodesBusy("job %s may still run on %s when it begins: begin later, or add Flags=IGNORE_JOBS", h.Job.Ref(), share.Node)
			}
		}
	}
	return nodesBusy("too little of %s is in service", hostlist.Fold(nodes))
}

func nodesBusy(format string, args ...any) *wire.Error {
	return refusal("Requested nodes are busy")(format, args...)
}

func (s *setting) checkLicenses() error {
	wanted, err := ParseLicenses(s.Licenses)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		left := s.site.Licenses[name]
		for _, rival := range s.rivals {
			left -= countOf(rival.Licenses, name)
		}
		for _, h := range s.jobs {
			left -= h.Licenses[name]
		}
		if wanted[name] > left {
			return badLicense("the site has %d of the licence %s, and other reservations and jobs leave %d at that time",
				s.site.Licenses[name], name, max(0, left))
		}
	}
	return err
}

// PickPortions chooses what meets a reservation's extent, from the nodes that it names or else
// from the partition's that are in service. It keeps to the nodes of its present portions if it can.
func PickPortions(site *Site, r *api.Reservation, partition string, now api.Time) (portions []api.Portion, err error) {
	needs, err := needsOf(&r.Extent)
	if err != nil {
		return nil, err
	}
	s := newSetting(site, r, now)
	for _, need := range needs {
		kept := need
		kept.Nodes = cmp.Or(need.Nodes, hostlist.Fold(r.Nodes()))
		more, err := s.pick(kept, partition)
		if err != nil {
			more, err = s.pick(need, partition)
		}
		if err != nil {
			return nil, err
		}
		portions = append(portions, more...)
	}
	slices.SortFunc(portions, func(a, b api.Portion) int { return strings.Compare(a.Node, b.Node) })
	return portions, nil
}

// needsOf puts an extent as jobs' needs, so that it is placed as they would be. A task stands for a core or CPU.
func needsOf(e *api.Extent) ([]api.Need, error) {
	need := api.Need{Nodes: e.Nodes, Constraint: e.Features, Tasks: e.CPUs, GPUs: e.GPUs, GPUType: e.GPUType,
		Exclusive: e.Whole(), Memory: 1, MemoryPer: api.PerNode}
	names, err := hostlist.Expand(e.Nodes)
	if err != nil {
		return nil, badNodeName("%v", err)
	}
	count := cmp.Or(e.NodeCount, len(names))
	if e.Nodes == settings.AllNodes {
		need.Nodes, count = "", e.NodeCount
	}
	need.MinNodes, need.MaxNodes, need.Spread = count, count, count > 0
	if e.Whole() && count == 0 {
		return nil, nil
	}
	if !e.CountsCores() && e.GPUs > 0 {
		need.CPUsPerGPU, need.ThreadsPerCore = 1, 1
	}
	if len(e.Cores) > 0 {
		need.Tasks, need.ThreadsPerCore = e.Cores[0], 1
	}
	if len(e.Cores) <= 1 {
		return []api.Need{need}, nil
	}
	if len(e.Cores) != len(names) || e.GPUs > 0 {
		return nil, badNodeCount("a list of core counts needs as many Nodes, and no GPUs")
	}
	needs := make([]api.Need, len(names))
	for i, name := range names {
		needs[i] = need
		needs[i].Nodes, needs[i].Tasks, needs[i].MinNodes, needs[i].MaxNodes = name, e.Cores[i], 1, 1
	}
	return needs, nil
}

func (s *setting) pick(need api.Need, partition string) ([]api.Portion, error) {
	d, err := NewDemand(need, api.User{})
	if err == nil {
		_, err = Check(s.site, []string{partition}, d)
	}
	if err != nil {
		refused := *wire.AsError(err)
		refused.Lead, refused.Hint = "", strings.ReplaceAll(refused.Hint, "the job", "the reservation")
		return nil, &refused
	}
	spare := s.spare()
	var tried []int
	for _, nodes := range d.candidates(s.site, s.site.partition(partition)) {
		tried = keep(nodes, func(n int) bool { return d.required == nil || d.required[s.site.Nodes[n].Name] })
		seats := d.fit(s.site, keep(nodes, func(n int) bool { return s.site.Nodes[n].Up || s.Extent.Nodes != "" }), func(n int) room {
			return room{amount: spare[n], whole: s.site.Nodes[n].capacity(), tasks: maxCount}
		})
		if seats != nil {
			return s.portions(seats), nil
		}
	}
	return nil, s.clash(s.site.names(tried))
}

func (s *setting) portions(seats []seat) []api.Portion {
	portions := make([]api.Portion, len(seats))
	for i, seat := range seats {
		n := &s.site.Nodes[seat.node]
		if portions[i].Node = n.Name; !s.Extent.Whole() {
			portions[i].Cores = seat.cpus / n.threads()
			portions[i].GPUs, _ = n.gpus(seat.gpus)
		}
	}
	return portions
}
