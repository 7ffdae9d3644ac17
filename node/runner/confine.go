package runner

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/jobenv"
	"sitebox/internal/ranges"
	"sitebox/node/cgroup"
	"sitebox/node/gpu/fence"
)

const (
	// mainGroup holds all of a job that is not a step.
	mainGroup = "main"
	// leastMemory leaves room for sitebox's own processes in a job that asked for next to none.
	leastMemory api.MiB = 32
)

// limitName returns what the settings and the status call a controller.
func limitName(c cgroup.Controller) string {
	return [...]string{"cores", "memory", "processes", "gpus"}[slices.Index(cgroup.Controllers(), c)]
}

// enforced lists the controllers that work, that the site wants, and that the hardware calls for. The caller holds mu.
func (r *Runner) enforced() []cgroup.Controller {
	return slices.DeleteFunc(cgroup.Controllers(), func(c cgroup.Controller) bool {
		return !r.cgroup.Has(c) || slices.Contains(r.confine.Off, limitName(c)) || !r.calledFor(c)
	})
}

// calledFor counts NVIDIA's cards even while their driver does not answer, or a job that started then could take any.
func (r *Runner) calledFor(c cgroup.Controller) bool {
	switch {
	case c == cgroup.CPUs:
		return len(r.hardware.KernelCPUs) > 0
	case c != cgroup.Devices || len(realGPUs(r.hardware)) > 0:
		return true
	}
	_, found := cgroup.DeviceAt("/dev/nvidiactl")
	return found && !r.hardware.Simulated
}

func realGPUs(h api.Hardware) []api.GPU {
	if h.Simulated {
		return nil
	}
	return h.GPUs
}

// Confinement says in a phrase how jobs are held.
func (r *Runner) Confinement() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cgroup.Dir == "" {
		return fmt.Sprintf("process trees only, with no limits enforced (%s)", r.cgroup.Missing[cgroup.Memory])
	}
	var on, off []string
	for _, c := range cgroup.Controllers() {
		if slices.Contains(r.enforced(), c) {
			on = append(on, limitName(c))
		} else if r.calledFor(c) {
			off = append(off, limitName(c))
		}
	}
	text := fmt.Sprintf("a cgroup (v%d) for each job, which limits %s", r.cgroup.Version(), cmp.Or(strings.Join(on, ", "), "nothing"))
	if len(on) > 0 && len(off) > 0 {
		text += ", but not " + strings.Join(off, ", ")
	}
	return text
}

// Unenforced lists the limits that this node should enforce and cannot, each with why, as "memory: cgroups need root or delegation".
func (r *Runner) Unenforced() (limits []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range cgroup.Controllers() {
		if why := r.cgroup.Missing[c]; why != "" && r.calledFor(c) && !slices.Contains(r.confine.Off, limitName(c)) {
			limits = append(limits, limitName(c)+": "+why)
		}
	}
	return limits
}

func (j *job) share() api.Share {
	share, _ := j.Job.ShareOn(j.r.cfg.Node)
	return share
}

// confine settles the job's cgroup and limits, for as long as it runs.
func (j *job) confine() {
	j.r.mu.Lock()
	site := j.r.confine
	j.Hardware, j.Cgroup = j.r.hardware, j.r.cgroup.Only(j.r.enforced()...) // the tree's, which has the controllers that the job's will
	j.r.mu.Unlock()
	j.Share, j.SwapPercent = j.share().Using(j.Job.Spec.Need.ThreadsPerCore), site.SwapPercent
	j.Pinned = len(j.Hardware.KernelCPUs) > 0 && !slices.Contains(site.Off, limitName(cgroup.CPUs))
	j.Limits = j.limitsOf(j.Share.CPUs, j.Share.Memory, j.Share.GPUs)
	j.Limits.Processes, j.Limits.Parent = cmp.Or(site.Processes, min(4096+1024*j.Share.CPUs.Len(), j.r.mostProcesses)), true
	j.chooseGroup(j.Cgroup)
}

// mostProcesses returns the most that one job may have by default: half of what the machine may.
func mostProcesses() int {
	most := 1 << 22
	for _, name := range []string{"pid_max", "threads-max"} {
		text, _ := os.ReadFile("/proc/sys/kernel/" + name)
		if n, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			most = min(most, n)
		}
	}
	return most / 2
}

// limitsOf returns the limits for all or part of the job's share.
func (j *job) limitsOf(cpus ranges.Set, memory api.MiB, gpus ranges.Set) (l cgroup.Limits) {
	if j.Pinned {
		l.CPUs = binding.Kernel(j.Hardware, cpus)
	}
	if memory > 0 {
		l.Memory = max(memory, leastMemory) << 20
		l.Swap = l.Memory / 100 * int64(j.SwapPercent)
	}
	if j.gpusOf(gpus).Fenced {
		l.Denied = fence.Machine().Denied(j.Hardware.GPUs, gpus)
	}
	return l
}

// gpusOf returns how the node's GPUs look to processes that have some of them.
func (j *job) gpusOf(own ranges.Set) jobenv.GPUs {
	all := realGPUs(j.Hardware)
	return jobenv.GPUs{All: all, Open: own, Fenced: j.Cgroup.Has(cgroup.Devices) && fence.Machine().Fits(all, own)}
}

// groupOf returns the cgroup of one of the job's supervised processes.
func (j *job) groupOf(member string) cgroup.Group {
	if isHost(member) {
		return j.Cgroup.Child(member, cgroup.CPUs, cgroup.Memory, cgroup.Devices)
	}
	return j.Cgroup.Child(mainGroup, cgroup.Memory)
}

// admit makes the cgroups that a process is about to join. That is done each time, since they go with an empty scope.
func (j *job) admit(member string, l *launchPlan) (err error) {
	if l.Outside, err = j.r.cgroup.Ready(); err != nil || l.free {
		return err
	}
	if l.Cgroup = j.groupOf(member); l.Cgroup.Exists() {
		return nil
	}
	if err := j.Cgroup.Make(j.Limits); err != nil {
		return err
	}
	return l.Cgroup.Make(l.limits)
}
