package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// randomSite has a few unlike machines.
func randomSite(t *testing.T, dice *rand.Rand) *simulation {
	s := simulate(t)
	config := s.Config
	config.Settings.Licenses = map[string]int{"matlab": 2}
	s.commit(Command{Configure: &config})
	for i := range 1 + dice.IntN(4) {
		h := api.Hardware{Sockets: 1, CoresPerSocket: 2 + dice.IntN(6), ThreadsPerCore: 1 + dice.IntN(2), Memory: 2000 * api.MiB(1+dice.IntN(3))}
		for range dice.IntN(4) {
			h.GPUs = append(h.GPUs, api.GPU{Type: pick(dice, "a100", "t4")})
		}
		s.addMachine(fmt.Sprint("n", i), h)
	}
	return s
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func randomSpec(dice *rand.Rand) api.Spec {
	need := api.Need{
		MinNodes: pick(dice, 0, 0, 0, 1, 2), Tasks: pick(dice, 0, 0, 1, 3, 6), CPUsPerTask: pick(dice, 0, 1, 2, 3),
		TasksPerNode: pick(dice, 0, 0, 0, 0, 2), GPUs: pick(dice, 0, 0, 0, 1, 3), GPUsPerTask: pick(dice, 0, 0, 0, 0, 0, 1), GPUType: pick(dice, "", "", "t4"),
		Memory: pick[api.MiB](dice, 100, 700, 1500), MemoryPer: pick(dice, 0, api.PerNode, api.PerCPU), Exclusive: dice.IntN(10) == 0,
		Spread: dice.IntN(10) == 0, Licenses: pick(dice, "", "", "", "matlab", "matlab:2"),
	}
	need.MaxNodes = need.MinNodes * (1 + dice.IntN(2))
	return api.Spec{
		Name: pick(dice, "a", "b", "fails"), Need: need, NoRequeue: dice.IntN(5) == 0, KillOnInvalidDep: true,
		TimeLimit: time.Duration(1+dice.IntN(60)) * time.Minute, Comment: fmt.Sprint(1+dice.IntN(40), "m"),
	}
}

// checkHoldings fails if anything is given out twice, or a job has less than it asked for.
func checkHoldings(s *simulation) {
	licenses := 0
	for _, r := range s.running {
		licenses += r.licenses()["matlab"]
		need, tasks, gpus := r.Spec.Need, 0, 0
		for _, share := range r.Shares {
			tasks, gpus = tasks+share.Tasks, gpus+share.GPUs.Len()
			if share.CPUs.Len() < share.Tasks*max(1, need.CPUsPerTask) || share.GPUs.Len() < share.Tasks*need.GPUsPerTask ||
				need.TasksPerNode > 0 && share.Tasks > need.TasksPerNode || need.MemoryPer != 0 && share.Memory < need.Memory {
				s.t.Fatalf("%+v does not meet %+v", share, need)
			}
		}
		if need.Tasks > 0 && tasks != need.Tasks || gpus < need.GPUs || need.MaxNodes > 0 && len(r.Shares) > need.MaxNodes {
			s.t.Fatalf("%+v does not meet %+v", r.Shares, need)
		}
		if a := s.arrays[r.Array.ID]; a != nil && r.Array.Throttle > 0 && a.running > r.Array.Throttle {
			s.t.Fatalf("array %d runs %d tasks", a.ID, a.running)
		}
	}
	if licenses > 2 {
		s.t.Fatalf("%d licences are out", licenses)
	}
	for _, n := range s.nodeOrder {
		var cpus, gpus int
		for _, r := range n.jobs {
			share, _ := r.ShareOn(n.Name)
			cpus, gpus = cpus+share.CPUs.Len(), gpus+share.GPUs.Len()
		}
		used := n.occupancy()
		if used.cpus.Len() != cpus || used.gpus.Len() != gpus || used.memory > n.Hardware.Memory ||
			cpus > 0 && used.cpus.Max() >= n.Hardware.CPUs() || gpus > 0 && used.gpus.Max() >= len(n.Hardware.GPUs) {
			s.t.Fatalf("%s is overbooked: %+v", n.Name, used)
		}
	}
}

// Whatever people and machines do, nothing is given out twice, every task of every job
// gets one last state, memory empties, and a replica that restarts at random stays the same.
func TestRandomLives(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 0))
			s := randomSite(t, dice)
			s.afterEach = func() { checkHoldings(s) }
			tasks := map[api.JobID]int{}
			for range 120 {
				act(s, dice, tasks)
				if dice.IntN(10) == 0 {
					s.restartTwin()
				}
			}
			if dump(t, s.State) != dump(t, s.twin) {
				t.Fatal("the replicas differ")
			}
			for _, n := range s.nodeOrder {
				s.reattach(n.Name, "last")
			}
			for _, action := range []api.Action{api.Release, api.Resume} {
				s.commit(Command{User: root, Control: &api.JobControl{Action: action}})
			}
			for _, j := range s.queueNow() { // a rename can close a circle with a singleton, which a person would have to break
				if slices.ContainsFunc(j.Depends, func(d api.Dependency) bool { return d.On.ID > j.Ref().ID }) {
					s.update(root, j.Ref(), api.JobChange{Dependency: new("")})
				}
			}
			s.advance(60*24*time.Hour, func() {})
			s.now = s.now.Add(time.Hour)
			s.commit(Command{})
			if left := s.queueNow(); len(left)+len(s.arrays)+len(s.classes)+len(s.families)+len(s.queued)+len(s.dependents)+len(s.namesakes)+len(s.tasks)+len(s.Blobs()) > 0 {
				t.Fatalf("left in memory: %+v", left)
			}
			answer := NewAccounting(&api.HistoryQuery{}, root, nil)
			for _, row := range latestRows(s.history) {
				answer.Add(&row)
			}
			for _, j := range Collect(answer.Jobs()) {
				tasks[j.Ref().ID] -= max(1, j.Array.Tasks.Len())
			}
			for id, missing := range tasks {
				if missing != 0 {
					t.Errorf("job %d has %d tasks unaccounted for", id, missing)
				}
			}
		})
	}
}

// latestRows keeps one row for each attempt, as the history's file does.
func latestRows(rows []api.Job) (kept []api.Job) {
	latest := map[api.Attempt]api.Job{}
	for _, j := range rows {
		latest[j.Attempt()] = j
	}
	for _, j := range latest {
		kept = append(kept, j)
	}
	return kept
}

func act(s *simulation, dice *rand.Rand, tasks map[api.JobID]int) {
	ref := api.Ref{ID: 1 + api.JobID(dice.Uint64N(uint64(s.NextJob)))}
	if dice.IntN(4) == 0 {
		ref.Tasks = ranges.Of(dice.IntN(5), dice.IntN(5))
	}
	node := pick(dice, s.nodeOrder...)
	switch n := dice.IntN(20); {
	case n < 8:
		sub := api.Submission{Spec: randomSpec(dice), Array: pick(dice, "", "", "0-4", "0-4%2"), Hold: dice.IntN(10) == 0}
		if dice.IntN(3) == 0 {
			sub.Dependency = pick(dice, "singleton", pick(dice, after, afterAny, afterOK, afterNotOK, afterCorr)+":"+fmt.Sprint(ref.ID))
		}
		if id, err := s.sbatch(root, sub); err == nil {
			tasks[id] = map[bool]int{true: 1, false: 5}[sub.Array == ""]
		}
	case n < 12:
		if dice.IntN(15) == 0 {
			s.commit(Command{User: root, Control: &api.JobControl{Action: api.Cancel}})
			if left := slices.DeleteFunc(s.queueNow(), func(j api.Job) bool { return j.State.Ended() }); len(left) > 0 {
				s.t.Fatalf("these escaped the cancelling of all: %+v", left)
			}
		}
		s.scontrol(root, pick(dice, api.Cancel, api.HoldJob, api.Release, api.Requeue, api.RequeueHold, api.Suspend, api.Resume), ref)
	case n < 13:
		s.update(root, ref, pick(dice, api.JobChange{Nice: new(dice.IntN(9))}, api.JobChange{Dependency: new("")},
			api.JobChange{Dependency: new(fmt.Sprint("aftercorr:", 1+dice.Uint64N(uint64(s.NextJob))))}, api.JobChange{Name: new("b")}, api.JobChange{TimeDelta: time.Minute}))
	case n < 14:
		var kept []api.Report
		for _, a := range s.Assigned(node.Name) {
			kept = append(kept, api.Report{Attempt: a.Job.Attempt()})
		}
		s.away[node.Name] = true
		s.commit(Command{Lose: node.Name})
		if s.advance(time.Minute, func() {}); dice.IntN(2) == 0 {
			s.reattach(node.Name, node.BootID, kept...)
		}
	case n < 15:
		s.reattach(node.Name, fmt.Sprint(dice.Int()))
	default:
		s.advance(time.Duration(dice.IntN(10))*time.Minute, func() {})
	}
}
