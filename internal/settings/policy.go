package settings

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Priority says what counts towards a waiting job's turn. Each weight is the most points that its part can give.
type Priority struct {
	FairShare int `toml:"fair_share" comment:"Points for a user who has used nothing lately. They fall with use."`
	QOS       int `toml:"qos" comment:"Points for the QOS of the highest Priority. The others get their part."`
	Partition int `toml:"partition_factor" comment:"Points for the partition of the highest priority_factor."`
	Age       int `toml:"age" comment:"Points for a job that has waited for max_age."`
	Short     int `toml:"short" comment:"Points that a job nears as its wait outgrows its time limit."`

	MaxAge   Span `toml:"max_age" comment:"The wait after which age counts no further."`
	HalfLife Span `toml:"half_life" comment:"The time in which past use fades to a half. With none, it stays until it is reset."`
	Patience Span `toml:"patience" comment:"How long later jobs may pass a user's oldest one, before it goes first."`

	GPUCost    int `toml:"gpu_cost" comment:"How many CPUs a GPU counts as, in fair share."`
	MemoryUnit int `toml:"memory_unit" comment:"How many megabytes count as one CPU, where that is more than a job's CPUs. 0 ignores memory."`
}

// DefaultPriority returns weights under which use outweighs age, and an administrator's ranking outweighs use.
func DefaultPriority() Priority {
	return Priority{
		FairShare: 100_000, QOS: 200_000, Partition: 200_000, Age: 5000, Short: 1000,
		MaxAge: Span(7 * day), HalfLife: Span(7 * day), Patience: Span(day),
		GPUCost: 16, MemoryUnit: 8192,
	}
}

// InForce returns p, or the defaults if it comes from a store that has no such settings.
func (p Priority) InForce() Priority { return cmp.Or(p, DefaultPriority()) }

func (p Priority) check() error {
	const heaviest = 100_000_000
	p = p.InForce()
	numbers := []int{p.FairShare, p.QOS, p.Partition, p.Age, p.Short, p.GPUCost, p.MemoryUnit}
	return cmp.Or(
		unless(slices.Min(numbers) >= 0 && slices.Max(numbers) <= heaviest, "the numbers in [priority] must be from 0 to %d", heaviest),
		unless(p.MaxAge >= Span(time.Minute), "priority.max_age must be at least 1m: set priority.age to 0 to ignore age"),
		unless(p.HalfLife == 0 || p.HalfLife >= Span(time.Minute), "priority.half_life must be at least 1m, or none"),
		unless(p.Patience >= shortestTimeout, "priority.patience must be at least %s", shortestTimeout))
}

// Rules are what a site asks of every job.
type Rules struct {
	RequireMemory   bool `toml:"require_mem" comment:"Refuse a job that names no amount of memory."`
	RequireTime     bool `toml:"require_time" comment:"Refuse a job that names no time limit."`
	RequireAccount  bool `toml:"require_account" comment:"Refuse users whom sacctmgr has not added to an account."`
	DefaultTime     Span `toml:"default_time" comment:"The limit of a job that names none, in a partition with no default_time of its own."`
	InteractiveTime Span `toml:"interactive_time" comment:"The longest time limit for salloc and srun, such as 24h, or none."`
}

func (r Rules) check() error {
	return unless(r.DefaultTime >= 0 && r.InteractiveTime >= 0, "a time in [rules] cannot be negative")
}

func checkOperators(names []string) error {
	odd := func(name string) bool {
		return strings.TrimPrefix(name, "@") == "" || strings.ContainsAny(name, ",\t\n")
	}
	return unless(!slices.ContainsFunc(names, odd), "each of operators must be one user's name, or @ and a group's")
}
