package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sitebox/internal/api"
)

// shortestRoom is how long room must last to be worth offering.
const shortestRoom = 2 * time.Minute

// Rooms lists the largest jobs of one node that could start now, behind all that wait:
// that with the most CPUs, and then that with the most GPUs of each type.
func Rooms(site *Site, queue Queue, now api.Time) []api.Room {
	queue.awaiting = true
	c := run(site, queue, now, nil).calendar
	l := c.lens(&Demand{need: &api.Need{}})
	largest := map[string]api.Room{}
	offer := func(r api.Room) {
		best := largest[r.GPUType]
		if cmp.Or(cmp.Compare(r.GPUs, best.GPUs), cmp.Compare(r.CPUs, best.CPUs), cmp.Compare(r.Memory, best.Memory)) > 0 {
			largest[r.GPUType] = r
		}
	}
	for _, part := range site.byDefault() {
		for _, node := range part.Members {
			d := &c.nodes[node]
			free := d.during(l, now, now.Add(shortestRoom))
			if !d.node.Up || free.cpus <= 0 || free.memory <= 0 || part.MinNodes > 1 {
				continue
			}
			plain := api.Room{Node: d.node.Name, Partition: part.Name, CPUs: free.cpus, Memory: free.memory}
			plain.For = d.lasts(l, amount{cpus: free.cpus, memory: free.memory}, now)
			offer(plain)
			all := d.node.Hardware.GPUs
			for _, gpus := range groups(free.gpus, func(a, b int) bool { return all[a].Type == all[b].Type }) {
				r := plain
				_, r.GPUType = d.node.gpus(gpus)
				r.GPUs, r.For = ones(gpus), d.lasts(l, amount{cpus: free.cpus, memory: free.memory, gpus: gpus}, now)
				offer(r)
			}
		}
	}
	rooms := slices.Collect(maps.Values(largest))
	slices.SortFunc(rooms, func(a, b api.Room) int { return cmp.Compare(a.GPUType, b.GPUType) })
	return rooms
}

// byDefault lists the partitions that take and start jobs, the default first.
func (s *Site) byDefault() (open []Partition) {
	for _, p := range s.Partitions {
		switch {
		case !p.State.Accepts() || !p.State.Starts():
		case p.Default:
			open = slices.Insert(open, 0, p)
		default:
			open = append(open, p)
		}
	}
	return open
}

// lasts returns for how many whole minutes an amount that is free now stays so, or zero if no end is in sight.
func (d *diary) lasts(l *lens, a amount, now api.Time) time.Duration {
	times := slices.Clone(d.starts)
	for _, c := range d.claims {
		from, until := c.window(now)
		next, _ := c.Window(until)
		times = append(times, from, next)
	}
	slices.Sort(times)
	for _, t := range times {
		if then := d.at(l, t); t > now && (then.cpus < a.cpus || then.memory < a.memory || a.gpus&^then.gpus != 0) {
			return t.Sub(now).Truncate(time.Minute)
		}
	}
	return 0
}
