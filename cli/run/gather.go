package run

import (
	"slices"

	"sitebox/internal/api"
)

// gathers is the exchanges among the step's hosts that some have joined and others have not.
type gathers map[gatherKey]*gather

type gatherKey struct {
	name  string
	round int
}

type gather struct {
	among []int
	data  map[int][]byte // by part
}

func (g gathers) add(part int, joined api.Gather) {
	key := gatherKey{joined.Name, joined.Round}
	if g[key] == nil {
		g[key] = &gather{among: joined.Among, data: map[int][]byte{}}
	}
	g[key].data[part] = joined.Data
}

// settle answers the exchanges that are complete, and those that never will be.
func (g gathers) settle(hosts []*remote) {
	for key, open := range g {
		missing := func(part int) bool { _, has := open.data[part]; return !has }
		hopeless := func(part int) bool { return missing(part) && (part < 0 || part >= len(hosts) || hosts[part].isGone()) }
		outcome := api.Gathered{Name: key.name, Round: key.round}
		if !slices.ContainsFunc(open.among, missing) {
			for _, part := range open.among {
				outcome.Data = append(outcome.Data, open.data[part])
			}
		} else if !slices.ContainsFunc(open.among, hopeless) {
			continue
		}
		for part := range open.data {
			hosts[part].link.Send(api.ToHost{Gathered: &outcome})
		}
		delete(g, key)
	}
}
