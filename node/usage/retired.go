package usage

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/node/supervisor"
)

// Retire adds a member that has ended, and that is no step, to those that did so before. It must be called once for each.
func (g *Gauge) Retire(name string, p *supervisor.Process) {
	task, devices := g.Member(name, p)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Retirees == nil {
		g.Retirees = &account{}
	}
	all := g.Retirees
	virtual := max(all.Used.Total[api.Virtual], task.Total[api.Virtual])
	all.Used, all.Joules = all.Used.Plus(task), all.Joules+devices.Joules
	all.Used.Total[api.Virtual] = virtual // most came one after another, so their peaks do not add up
	for _, gpu := range devices.GPUs {
		use := all.use(gpu.Node, gpu.Index)
		use.Watched, use.Busy, use.Memory, use.Held = use.Watched+gpu.Watched, use.Busy+gpu.Busy, max(use.Memory, gpu.Memory), gpu.Held
	}
}

// Retired returns what the retired members have used, as one task with that place, and whether there were any.
func (g *Gauge) Retired(rank int, node string) (api.Usage, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := g.Retirees
	if all == nil {
		return api.Usage{}, false
	}
	return all.Used.Of(rank, node).Plus(api.Usage{Joules: all.Joules, GPUs: slices.Clone(all.GPUs)}), true
}
