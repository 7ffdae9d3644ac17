package runner

import (
	"cmp"
	"fmt"
	"os"
	"slices"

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
	found, err := cpufreq.Read(j.r.sys, binding.Kernel(j.Hardware, cpus))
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

// untune puts back the rates that tune found, unless a restart of the machine has.
func (j *job) untune(name string) {
	data, err := os.ReadFile(j.path(name + tuningSuffix))
	var found []cpufreq.Policy
	if err != nil || wire.Unmarshal(data, &found) != nil || j.Boot != j.r.boot {
		return
	}
	for _, policy := range found {
		if err := policy.Set(); err != nil && os.Geteuid() == 0 {
			j.warn("cannot put a clock rate back", err)
		}
	}
	_ = os.Remove(j.path(name + tuningSuffix)) // at worst they are put back twice
}
