package state

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

func randomServers(t *testing.T, dice *rand.Rand) *simulation {
	s := simulate(t)
	for i := range 2 + dice.IntN(2) {
		name, h := fmt.Sprint("n", i), server(1+dice.IntN(2), 2+dice.IntN(4), 1+dice.IntN(2), 2*dice.IntN(3))
		h.Resources = map[string]int{"fpga": dice.IntN(3)}
		s.addMachine(name, h)
		c := api.Condition{TmpRoom: 1000, Kept: pick(dice, api.Kept{}, api.Kept{CPUs: ranges.Of(0), Memory: 500})}
		if len(h.GPUs) > 0 {
			c.GPUs = []api.GPUCondition{pick(dice, api.GPUCondition{Fault: "gone"}, api.GPUCondition{Holder: "bob"}, api.GPUCondition{Outside: 12 << 10})}
		}
		s.setCondition(name, c)
	}
	return s
}

func randomPlacedSpec(dice *rand.Rand) api.Spec {
	return api.Spec{TimeLimit: time.Duration(1+dice.IntN(50)) * time.Minute, Comment: fmt.Sprint(1+dice.IntN(50), "m"), Need: api.Need{
		Tasks: pick(dice, 0, 0, 2, 4), CPUsPerTask: pick(dice, 0, 1, 2, 3), GPUs: pick(dice, 0, 0, 0, 1, 2), Exclusive: dice.IntN(15) == 0,
		GPUMemory: pick[api.MiB](dice, 0, 0, 8<<10, 15<<10, 30<<10), TmpDisk: pick[api.MiB](dice, 0, 0, 300, 600), Resources: pick(dice, "", "", "", "fpga"),
		TasksPerSocket: pick(dice, 0, 0, 0, 1, 2), ThreadsPerCore: pick(dice, 0, 0, 1), SpreadCores: dice.IntN(5) == 0, Reservation: pick(dice, "", "", "", "r0", "r1"),
	}}
}

func randomReservation(dice *rand.Rand, now api.Time) api.Reservation {
	return api.Reservation{
		Name: fmt.Sprint("r", dice.IntN(2)), Users: []string{"ada"}, Start: now.Add(time.Duration(dice.IntN(90)) * time.Minute),
		Duration: time.Duration(5+dice.IntN(30)) * time.Minute, Flags: pick(dice, nil, []api.ReservationFlag{api.Hourly}),
		Extent: pick(dice, api.Extent{Nodes: "n0"}, api.Extent{NodeCount: 1}, api.Extent{Cores: []int{2}}, api.Extent{GPUs: 1}),
	}
}

// checkNode counts afresh what jobs hold of a node, against its hardware and its condition.
func checkNode(s *simulation, n *node) {
	c, threads := &n.Condition, n.Hardware.ThreadsPerCore
	holders, gpuMemory := map[int]int{}, map[int]api.MiB{}
	memory, tmp, fpgas := c.Kept.Memory, api.MiB(0), 0
	for cpu := range c.Kept.CPUs.All() {
		holders[cpu/threads] = threads
	}
	for _, gpu := range c.GPUs {
		if gpuMemory[gpu.Index] = gpu.Outside; gpu.Outside == 0 {
			gpuMemory[gpu.Index] = 40 << 10
		}
	}
	for _, r := range n.jobs {
		share, _ := r.ShareOn(n.Name)
		need := &r.Spec.Need
		memory, tmp, fpgas = memory+share.Memory, tmp+need.TmpDisk, fpgas+min(1, len(need.Resources))
		onSocket := map[int]int{}
		for cpu := range share.CPUs.All() {
			holders[cpu/threads]++
			onSocket[cpu/threads/n.Hardware.CoresPerSocket]++
		}
		for gpu := range share.GPUs.All() {
			if gpuMemory[gpu] += share.GPUMemory; share.GPUMemory == 0 { // it may have what no desktop has
				gpuMemory[gpu] += 40<<10 - outside(c, gpu)
			}
		}
		perTask := max(1, need.CPUsPerTask)
		switch {
		case share.CPUs.Len()%threads != 0, need.ThreadsPerCore == 1 && share.CPUs.Len()/threads < share.Tasks*perTask:
			s.t.Fatalf("job %d has the CPUs %s for %+v", r.ID, share.CPUs, *need)
		case need.SharesGPU() && !need.Exclusive && (share.GPUs.Len() != 1 || share.GPUMemory != need.GPUMemory):
			s.t.Fatalf("job %d has %+v for its share of a GPU", r.ID, share)
		case need.TasksPerSocket > 0 && share.Tasks > need.TasksPerSocket*len(onSocket):
			s.t.Fatalf("job %d has %d tasks on the sockets %v", r.ID, share.Tasks, onSocket)
		}
	}
	for core, count := range holders {
		if count != threads {
			s.t.Fatalf("core %d of %s has %d threads given out", core, n.Name, count)
		}
	}
	for gpu, used := range gpuMemory {
		if used > 40<<10 {
			s.t.Fatalf("GPU %d of %s has %d MiB given out", gpu, n.Name, used)
		}
	}
	if memory > n.Hardware.Memory || tmp > c.TmpRoom || fpgas > n.Hardware.Resources["fpga"] {
		s.t.Fatalf("%s has given out %d MiB, %d of scratch and %d FPGAs", n.Name, memory, tmp, fpgas)
	}
}

func outside(c *api.Condition, gpu int) api.MiB {
	if len(c.GPUs) > 0 && gpu == c.GPUs[0].Index {
		return c.GPUs[0].Outside
	}
	return 0
}

// checkReservation fails if a job outside it is on what it has, or one within it runs beyond its time or nodes.
func checkReservation(s *simulation, r *api.Reservation) {
	_, until := r.Window(s.now)
	for _, n := range s.nodeOrder {
		portion, has := r.PortionOn(n.Name)
		left := n.Hardware.CPUs() - n.Condition.Kept.CPUs.Len()
		for _, job := range n.jobs {
			share, _ := job.ShareOn(n.Name)
			switch inside := job.Spec.Need.Reservation == r.Name; {
			case job.Started.Add(job.TimeLimit) <= s.now:
			case inside && (!has || !r.Active(s.now) || job.Started.Add(job.TimeLimit) > until):
				s.t.Fatalf("job %d runs on %s at %s, beyond %+v", job.ID, n.Name, clock(s.now), *r)
			case !inside && has && r.Active(s.now):
				left -= share.CPUs.Len()
				if portion.Cores == 0 || left < portion.Cores*n.Hardware.ThreadsPerCore || len(share.GPUs.Intersect(portion.GPUs)) > 0 {
					s.t.Fatalf("job %d has %+v at %s, within %+v", job.ID, share, clock(s.now), *r)
				}
			}
		}
	}
}

func TestNothingOfAServerIsGivenOutTwice(t *testing.T) {
	var started, shared, reserved, explained int
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 5))
			s := randomServers(t, dice)
			check := func() {
				for _, n := range s.nodeOrder {
					checkNode(s, n)
				}
				for _, r := range s.reservations(s.now) {
					checkReservation(s, &r)
				}
			}
			for range 60 {
				if r := randomReservation(dice, s.now); dice.IntN(8) == 0 && s.reservation(r.Name, s.now) == nil {
					_ = s.reserveNow(r) // many clash
				}
				id, err := s.sbatch(api.User{Name: "ada"}, api.Submission{Spec: randomPlacedSpec(dice)})
				s.advance(time.Duration(dice.IntN(8))*time.Minute, check)
				if r := s.jobs[id]; err == nil && r != nil && r.State == api.Pending {
					explained += checkExplanation(s, id)
				}
			}
			for _, j := range s.history {
				started, shared, reserved = started+1, shared+int(min(1, j.Shares[0].GPUMemory)), reserved+min(1, len(j.Spec.Need.Reservation))
			}
			if s.restartTwin(); dump(t, s.State) != dump(t, s.twin) {
				t.Fatal("a replica that came from a snapshot differs")
			}
		})
	}
	if min(started/10, shared, reserved, explained) < 10 {
		t.Errorf("too little was tried: %d jobs ran, %d on shares, %d in reservations, and %d were explained", started, shared, reserved, explained)
	}
}

// checkExplanation wants a sentence for every waiting job, and changes nothing by asking. It counts those that got as far as the nodes.
func checkExplanation(s *simulation, id api.JobID) int {
	e, err := Why(s.lend, api.Ref{ID: id}, root, s.now, s.reachable)
	if err != nil || e.Because == "" || e.Because == "Its reason is "+e.Job.Reason+"." || e.Tried && len(e.Obstacles) == 0 {
		s.t.Fatalf("job %d, which waits for %s: %+v, %v", id, e.Job.Reason, e, err)
	}
	return min(1, len(e.Obstacles))
}
