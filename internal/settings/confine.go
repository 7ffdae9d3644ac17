package settings

import (
	"cmp"
	"slices"
	"time"
)

// Confine is about how jobs are held to what they were given. Its zero value means the same as its defaults.
type Confine struct {
	Off             []string `toml:"off" comment:"What is scheduled but not enforced: any of cores, memory, processes and gpus."`
	SwapPercent     int      `toml:"swap_percent" comment:"How much swap a job may use, in percent of its memory."`
	Processes       int      `toml:"processes" comment:"How many processes and threads a job may have on a node. 0 is 4,096, and 1,024 for each CPU."`
	UnkillableAfter Span     `toml:"unkillable_after" comment:"How long a killed job's processes may take to die before their node takes no more jobs."`
}

// DefaultConfine enforces everything.
func DefaultConfine() Confine { return Confine{UnkillableAfter: Span(time.Minute)} }

// Patience returns UnkillableAfter, or its default.
func (c Confine) Patience() time.Duration {
	return cmp.Or(c.UnkillableAfter, DefaultConfine().UnkillableAfter).Std()
}

func (c Confine) check() error {
	errs := []error{
		unless(c.SwapPercent >= 0 && c.SwapPercent <= 1000, "confine.swap_percent must be from 0 to 1000"),
		unless(c.Processes == 0 || c.Processes >= 64 && c.Processes <= 1<<22, "confine.processes must be from 64 to %d, or 0", 1<<22),
		unless(c.UnkillableAfter == 0 || c.UnkillableAfter >= shortestTimeout, "confine.unkillable_after must be at least %s", shortestTimeout),
	}
	for _, name := range c.Off {
		known := slices.Contains([]string{"cores", "memory", "processes", "gpus"}, name)
		errs = append(errs, unless(known, "confine.off may list cores, memory, processes and gpus, but not %.40q", name))
	}
	return cmp.Or(errs...)
}
