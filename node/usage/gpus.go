package usage

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
)

func (job Job) readGPUs() []api.GPUReading {
	if job.GPUs == nil || len(job.Share.GPUs) == 0 {
		return nil
	}
	return job.GPUs()
}

// sampleGPUs books a while of each of the job's GPUs to the members that have processes on it. Where the driver names
// none, as for a container's, a GPU that is all the job's goes to its members by their effort on the CPUs.
func (g *Gauge) sampleGPUs(while time.Duration, effort map[*account]float64) {
	before, share := g.gpus, g.job.Share
	g.gpus = g.job.readGPUs()
	for index := range share.GPUs.All() {
		if index >= min(len(g.gpus), len(g.job.Hardware.GPUs)) {
			continue
		}
		now, size := g.gpus[index], g.job.Hardware.GPUs[index].Memory
		held := cmp.Or(share.GPUMemory, size)
		if !slices.Contains(now.Jobs, g.job.ID) { // the reading is older than the job, and tells of the one before
			now.Load, now.Memory, now.Processes = -1, 0, nil
		}
		var joules float64
		if index < len(before) && before[index].Energy >= 0 && now.Energy > before[index].Energy {
			joules = float64(now.Energy - before[index].Energy)
		} else if now.Energy < 0 && now.Power > 0 {
			joules = float64(now.Power) * while.Seconds()
		}
		memory, users := g.usersOf(now)
		if len(users) == 0 && share.GPUMemory == 0 {
			users = effort
			for a, part := range shares(effort) {
				memory[a] = api.MiB(float64(unclaimed(now, g.job.ID)) * part)
			}
		}
		parts := shares(users)
		for a := range effort {
			use, load := a.use(share.Node, index), float64(max(0, now.Load))/100*parts[a]
			if now.Load >= 0 {
				use.Watched += while
			}
			use.Busy, use.Memory, use.Held = use.Busy+time.Duration(load*float64(while)), max(use.Memory, memory[a]), held
			a.Joules += joules * parts[a] * float64(held) / float64(max(1, size))
			g.now.GPUs, g.now.GPUMemory = g.now.GPUs+float32(load), g.now.GPUMemory+memory[a]
		}
	}
}

// unclaimed returns the memory in use on a GPU, less that of the desktop and of other jobs.
func unclaimed(gpu api.GPUReading, job api.JobID) api.MiB {
	for _, p := range gpu.Processes {
		if p.Job != job && (p.Display || p.Job != 0) {
			gpu.Memory -= p.Memory
		}
	}
	return max(0, gpu.Memory)
}

// usersOf returns the members that have processes on a GPU, with their memory there and with equal weights.
func (g *Gauge) usersOf(gpu api.GPUReading) (memory map[*account]api.MiB, users map[*account]float64) {
	memory, users = map[*account]api.MiB{}, map[*account]float64{}
	for _, p := range gpu.Processes {
		for _, a := range g.Accounts {
			if slices.Contains(a.PIDs, p.PID) {
				memory[a], users[a] = memory[a]+max(0, p.Memory), 1
			}
		}
	}
	return memory, users
}

func (a *account) use(node string, index int) *api.GPUUse {
	i := slices.IndexFunc(a.GPUs, func(use api.GPUUse) bool { return use.Index == index })
	if i < 0 {
		i, a.GPUs = len(a.GPUs), append(a.GPUs, api.GPUUse{Node: node, Index: index})
	}
	return &a.GPUs[i]
}
