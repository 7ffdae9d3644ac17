package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
)

// supply is the CPUs, memory and GPUs of a ground taken together, as the running jobs give them up.
type supply struct {
	*ground
	whole, idle stock
	// releases are in order of time.
	releases []release
	overlaps map[*ground]float64
}

// stock counts CPUs, memory and GPUs.
type stock [3]int64

const gpuStock = 2

type release struct {
	minute int64
	stock
}

func stockOf(a amount) stock { return stock{int64(a.cpus), a.memory, int64(ones(a.gpus))} }

func (p *pass) supplyOf(g *ground) *supply {
	s := &supply{ground: g, overlaps: map[*ground]float64{g: 1}}
	for _, node := range g.open {
		d := &p.calendar.nodes[node]
		whole, left := stockOf(d.whole), d.whole
		for _, e := range d.entries[:d.ran] {
			e.gpus &= left.gpus // a shared one comes free with its last job
			left = left.minus(e.amount)
			s.releases = append(s.releases, release{int64(e.until.Sub(p.now)/time.Minute) + 1, stockOf(e.amount)})
		}
		for r, idle := range stockOf(left) {
			s.whole[r], s.idle[r] = s.whole[r]+whole[r], s.idle[r]+idle
		}
	}
	slices.SortFunc(s.releases, func(a, b release) int { return cmp.Compare(a.minute, b.minute) })
	return s
}

// minutes returns how long it is until some work is done, and a job of that size has room.
func (s *supply) minutes(work api.Use, size *api.Forecast) (most int64) {
	needs := stock{int64(size.CPUs), size.Memory, int64(size.GPUs)}
	for r, left := range (stock{work.CPUs, work.Memory, work.GPUs}) {
		if needs[r] == 0 {
			continue
		}
		at, free := int64(0), s.idle[r]
		for i := range s.releases {
			next := &s.releases[i]
			done := max(0, free) * (next.minute - at)
			if free >= needs[r] && done >= left {
				break
			}
			at, free, left = next.minute, free+next.stock[r], max(0, left-done)
		}
		most = max(most, at+left/max(1, free))
	}
	return most
}

// span returns for how many minutes some work would fill the idle nodes. It is never zero.
func (s *supply) span(work api.Use) float64 {
	span := 1e-9
	for r, n := range (stock{work.CPUs, work.Memory, work.GPUs}) {
		if s.whole[r] > 0 {
			span = max(span, float64(n)/float64(s.whole[r]))
		}
	}
	return span
}

// overlap returns what part of another ground's nodes are among these.
func (s *supply) overlap(other *ground) float64 {
	part, known := s.overlaps[other]
	if !known {
		common := keep(other.open, func(node int) bool {
			_, found := slices.BinarySearch(s.open, node)
			return found
		})
		part = float64(len(common)) / float64(len(other.open))
		s.overlaps[other] = part
	}
	return part
}
