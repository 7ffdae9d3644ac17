package runner

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"sitebox/internal/binding"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
	"sitebox/node/cpufreq"
)

// tuningSuffix names a file, for the job or for one of its steps, with the clock rates that it found.
const tuningSuffix = ".rates"

// tune carries out --cpu-freq, and returns a line for the user if it cannot. The job runs either way.
func (j *job) tune(name string, cpus ranges.Set, request string) (notice string) {
	if request == "" {
		return ""
	}
	if err := j.setRates(name, cpus, request); err != nil {
		return fmt.Sprintf("slurmstepd: error: --cpu-freq has no effect on %s: %v", j.r.cfg.Node, err)
	}
	return ""
}

func (j *job) setRates(name string, cpus ranges.Set, request string) error {
	wanted, err := binding.ParseFrequency(request)
	if err != nil {
		return err
	} else if len(j.Hardware.KernelCPUs) == 0 {
		return fmt.Errorf("its CPUs are simulated")
	}
	threads := max(1, j.Hardware.ThreadsPerCore) // those of a core have one clock
	for cpu := range slices.Clone(cpus).All() {
		cpus = cpus.Union(ranges.Set{{First: cpu - cpu%threads, Last: cpu - cpu%threads + threads - 1}})
	}
	earlier := j.foundBySteps() // first, since one of them may end meanwhile
	found, err := cpufreq.Read(j.r.sys, binding.Kernel(j.Hardware, cpus))
	for i, policy := range found {
		found[i] = cmp.Or(earlier[policy.Dir], policy)
	}
	if _, missing := os.Stat(j.path(name + tuningSuffix)); missing != nil { // or else an earlier agent has been here
		if err := os.WriteFile(j.path(name+tuningSuffix), wire.Marshal(found), 0o600); err != nil {
			return err
		}
	}
	for _, policy := range found {
		policy, failure := policy.With(wanted)
		if failure == nil {
			failure = policy.Set()
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// foundBySteps returns, by Dir, the rates that running steps have replaced. A step that shares a core with one must put those back, and not that one's.
func (j *job) foundBySteps() map[string]cpufreq.Policy {
	byDir := map[string]cpufreq.Policy{}
	entries, _ := os.ReadDir(j.path(""))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), tuningSuffix); ok && isHost(name) {
			for _, policy := range j.foundBy(name) {
				byDir[policy.Dir] = policy
			}
		}
	}
	return byDir
}

// foundBy returns the rates that tune has saved under a name, if it has.
func (j *job) foundBy(name string) (found []cpufreq.Policy) {
	data, err := os.ReadFile(j.path(name + tuningSuffix))
	if err != nil || wire.Unmarshal(data, &found) != nil {
		return nil
	}
	return found
}

// untune puts back the rates that tune found, unless a restart of the machine has.
func (j *job) untune(name string) {
	found := j.foundBy(name)
	if len(found) == 0 || j.Boot != j.r.boot {
		return
	}
	for _, policy := range found {
		if err := policy.Set(); err != nil && os.Geteuid() == 0 {
			j.warn("cannot put a clock rate back", err)
		}
	}
	_ = os.Remove(j.path(name + tuningSuffix)) // at worst they are put back twice
}
