package plan

import (
	"cmp"
	"slices"
)

// mixedKinds is how many kinds of node, the smallest, are tried in every combination.
const mixedKinds = 5

// kind is nodes that count alike against any limit, for a job that takes them whole.
type kind struct {
	stock
	gpuType string
	nodes   []int
}

// byKind offers a job that takes whole nodes some kinds of them by themselves, since its limits may allow those and not others.
func (p *pass) byKind(o option) (options []option) {
	if !o.demand.need.Exclusive {
		return nil
	}
	offer := func(nodes []int) {
		if slices.Sort(nodes); len(nodes) < len(o.nodes) && o.demand.possible(p.site, nodes, asItIs) {
			some := o
			some.nodes = nodes
			options = append(options, some)
		}
	}
	kinds, mixed := p.kindsOf(o.nodes), 0
	if !o.demand.single() {
		mixed = min(mixedKinds, len(kinds))
	}
	for mix := uint64(1); mix < 1<<mixed; mix++ {
		var nodes []int
		for i := range eachBit(mix) {
			nodes = append(nodes, kinds[i].nodes...)
		}
		offer(nodes)
	}
	for _, k := range kinds[mixed:] {
		offer(k.nodes)
	}
	return options
}

// kindsOf sorts nodes into kinds, those with the fewest GPUs and then CPUs first.
func (p *pass) kindsOf(nodes []int) (kinds []kind) {
	for _, node := range nodes {
		d := &p.calendar.nodes[node]
		_, gpuType := d.node.gpus(d.whole.gpus)
		at := slices.IndexFunc(kinds, func(k kind) bool { return k.stock == stockOf(d.whole) && k.gpuType == gpuType })
		if at < 0 {
			at, kinds = len(kinds), append(kinds, kind{stock: stockOf(d.whole), gpuType: gpuType})
		}
		kinds[at].nodes = append(kinds[at].nodes, node)
	}
	slices.SortStableFunc(kinds, func(a, b kind) int {
		return cmp.Or(cmp.Compare(a.stock[gpuStock], b.stock[gpuStock]), slices.Compare(a.stock[:], b.stock[:]))
	})
	return kinds
}
