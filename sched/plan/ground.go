package plan

import (
	"reflect"
	"slices"

	"sitebox/internal/api"
)

// ground is the nodes of a partition that some jobs could use, whatever their size. A pass works out each once.
type ground struct {
	site *Site
	// all meet the request. Of those that are up, open are free of bars, and barred are the rest.
	all, up, open, barred []int
	bars                  map[string]Bar
	// withGPUs, once it is set, has all the open nodes that have a GPU to give now.
	withGPUs []int
	// lens sees the GPUs and counted resources that the jobs could have.
	lens *lens
	// ever is about the open nodes with nothing on them, and now about them as they are.
	ever, now misfits
	// These say whether earlier jobs are known to wait for some of the open nodes, and for all.
	contested, allContested bool
}

// groundKey is all that a ground depends on.
type groundKey struct {
	part *Partition
	// bars is the address of a map, which the ground keeps in being.
	bars uintptr
	// particulars is nil for the many jobs that have none.
	particulars any
}

type particulars struct {
	constraint, exclude, nodes, reservation, gpuType, resources, userNode string
	sockets, cores, threads                                               int
	gpuMemory, slice                                                      api.MiB
	exclusive, tied, only                                                 bool
}

// groundsOf returns a ground for each alternative of a job's constraint.
func (p *pass) groundsOf(job *api.Job, d *Demand, part *Partition) []*ground {
	n, key, bars := d.need, groundKey{part: part}, p.site.barsOf(job)
	own := particulars{n.Constraint, n.Exclude, n.Nodes, n.Reservation, n.GPUType, n.Resources, "",
		n.Sockets, n.CoresPerSocket, n.ThreadsPerCore, n.GPUMemory, d.slice, n.Exclusive, false, d.only != nil}
	if job.User.Local {
		own.userNode = job.User.Node
	}
	if d.required != nil {
		bounded := d.within(part)
		own.tied = bounded != nil && bounded.tied()
	}
	if own != (particulars{}) {
		key.particulars = own
	}
	if len(bars) > 0 {
		key.bars = reflect.ValueOf(bars).Pointer()
	}
	if p.grounds[key] == nil {
		kind := &Demand{need: &api.Need{GPUType: n.GPUType, GPUMemory: n.GPUMemory, Reservation: n.Reservation, Exclusive: n.Exclusive}}
		kind.slice, kind.resources, kind.particular = d.slice, d.resources, d.particular
		for _, nodes := range d.candidates(p.site, part) {
			if own.tied {
				nodes = keep(nodes, func(node int) bool { return d.required[p.site.Nodes[node].Name] })
			}
			p.grounds[key] = append(p.grounds[key], p.site.newGround(nodes, bars, p.calendar.lens(kind)))
		}
	}
	return p.grounds[key]
}

func (s *Site) newGround(nodes []int, bars map[string]Bar, l *lens) *ground {
	g := &ground{site: s, all: nodes, up: keep(nodes, func(n int) bool { return s.Nodes[n].Up }), bars: bars, lens: l}
	if g.open = g.up; len(bars) > 0 {
		free := func(n int) bool { return bars[s.Nodes[n].Name] == Bar{} }
		g.open, g.barred = keep(g.up, free), keep(g.up, func(n int) bool { return !free(n) })
	}
	return g
}

// waitedFor reports whether an earlier job waits for any of the open nodes.
func (g *ground) waitedFor(contested []bool) bool {
	g.contested = g.contested || slices.ContainsFunc(g.open, func(n int) bool { return contested[n] })
	return g.contested
}
