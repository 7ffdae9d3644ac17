// Package settings holds the choices that apply to a whole site, and their form as a TOML document.
package settings

import "time"

// Settings are stored in the replicated state under their Go names, and shown under their TOML names.
type Settings struct {
	Cluster string `toml:"cluster" comment:"The cluster's name, as jobs and sacct show it."`

	Voters       int      `toml:"voters" comment:"How many nodes hold the queue and elect the scheduler: 1, 3 or 5."`
	PinnedVoters []string `toml:"pinned_voters" comment:"Nodes that always vote, in place of ones that pick themselves."`
	VoterTimeout Span     `toml:"voter_timeout" comment:"How long a voter may stay away before a spare takes its place."`
	NodeTimeout  Span     `toml:"node_timeout" comment:"How long a node may stay away before its jobs count as lost."`
	LogEntries   int      `toml:"log_entries" comment:"How many changes the voters log before they write a snapshot."`

	MemoryPerCPU int64 `toml:"memory_per_cpu" comment:"Megabytes for each CPU of a job that names no amount. 0 shares a node's memory out by its CPUs."`
	KillWait     Span  `toml:"kill_wait" comment:"The time from SIGTERM to SIGKILL when a job is ended."`
	KeepEnded    Span  `toml:"keep_ended" comment:"How long an ended job stays in squeue and scontrol. It stays in sacct for good."`

	MaxArraySize   int `toml:"max_array_size" comment:"One more than the highest index that an array may have."`
	MaxJobsPerUser int `toml:"max_jobs_per_user" comment:"How many jobs one user may have in the queue. An array counts once until its tasks start."`

	QsubDialect string `toml:"qsub_dialect" comment:"What qstat speaks, and qsub where a script has no directives: pbs or sge."`

	Operators []string `toml:"operators" comment:"Users, and groups as @NAME, who may manage jobs, nodes, partitions and accounts without being root."`

	Priority Priority `toml:"priority"`
	Rules    Rules    `toml:"rules"`

	Scratch Scratch `toml:"scratch"`
	Scripts Scripts `toml:"scripts"`

	Licenses   map[string]int `toml:"licenses,inline" comment:"Things counted across the cluster, such as { matlab = 2 }."`
	Mail       Mail           `toml:"mail"`
	Confine    Confine        `toml:"confine"`
	Web        Web            `toml:"web"`
	Stage      Stage          `toml:"stage"`
	Partitions []Partition    `toml:"partition"`
}

// Default returns settings that suit a lab with no administrator.
func Default(cluster string) Settings {
	return Settings{
		Cluster:        cluster,
		Voters:         3,
		VoterTimeout:   Span(time.Minute),
		NodeTimeout:    Span(30 * time.Minute),
		LogEntries:     8192,
		KillWait:       Span(30 * time.Second),
		KeepEnded:      Span(5 * time.Minute),
		MaxArraySize:   100_001,
		MaxJobsPerUser: 200_000,
		QsubDialect:    "pbs",
		Confine:        DefaultConfine(),
		Web:            DefaultWeb(),
		Priority:       DefaultPriority(),
		Scripts:        DefaultScripts(),
		Partitions:     []Partition{{Name: "main", Default: true, Nodes: AllNodes, State: Up}},
	}
}

// Partition returns the partition of that name, or nil.
func (s *Settings) Partition(name string) *Partition {
	return s.find(func(p *Partition) bool { return p.Name == name })
}

// DefaultPartition returns the partition of the jobs that name none, or nil.
func (s *Settings) DefaultPartition() *Partition {
	return s.find(func(p *Partition) bool { return p.Default })
}

func (s *Settings) find(match func(*Partition) bool) *Partition {
	for i := range s.Partitions {
		if match(&s.Partitions[i]) {
			return &s.Partitions[i]
		}
	}
	return nil
}
