package sinfo

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

type (
	field = table.Field[group]
	node  = view.Node
)

// fieldSets sorts the fields by what they do to lines.
type fieldSets struct {
	// Nodes share a line only if they agree in the partition and distinct fields on show and, with --exact, the measured ones.
	partition, distinct, measured, other table.Fields[group]
}

func (o *options) fields(cluster string) fieldSets {
	return fieldSets{partitionFields(), o.distinctFields(), measuredFields(), otherFields(cluster)}
}

func (s fieldSets) all() table.Fields[group] {
	return slices.Concat(s.partition, s.distinct, s.measured, s.other)
}

// sortable is all, with partitions in the order of the settings if the keys have a # to ask for that.
func (s fieldSets) sortable(keys string) table.Fields[group] {
	fields := s.all()
	for i, f := range fields {
		if (f.Letter == 'P' || f.Letter == 'R') && strings.Contains(keys, "#") {
			fields[i].Rank = func(g group) int64 { return int64(g.partition.Place) }
		}
	}
	return fields
}

func partitionFields() table.Fields[group] {
	of := func(spec, head, help string, text func(view.Partition) string) field {
		return table.New(spec, head, help, func(g group) string { return text(g.partition) })
	}
	limit := func(span settings.Span, none string) string {
		if span == 0 {
			return none
		}
		return units.FormatTimeLimit(span.Std())
	}
	return table.Fields[group]{
		of("%P Partition", "PARTITION", "the partition, with a * if it is the default", func(p view.Partition) string {
			return p.Name + strings.Repeat("*", view.Bit(p.Default))
		}),
		of("%R PartitionName", "PARTITION", "the partition", func(p view.Partition) string { return p.Name }),
		of("%a Available", "AVAIL", "its state: up, down, drain or inactive", func(p view.Partition) string { return string(p.State) }),
		of("%l Time", "TIMELIMIT", "the longest time limit", func(p view.Partition) string { return limit(p.MaxTime, "infinite") }).
			By(func(g group) int64 { return int64(g.partition.Limit()) }),
		of("%L DefaultTime", "DEFAULTTIME", "the limit of a job that names none", func(p view.Partition) string { return limit(p.DefaultTime, "n/a") }).
			By(func(g group) int64 { return int64(g.partition.DefaultTime) }),
		of("%s Size", "JOB_SIZE", "how many nodes a job may have", jobSize),
		of("%M PreemptMode", "PREEMPT_MODE", "what befalls a job that must make way", view.Partition.Preemption),
		table.Number("%I PriorityJobFactor", "PRIO_JOB_FACTOR", "what it adds to priority", func(g group) int { return g.partition.Factor() }),
		table.Number("%p PriorityTier Priority", "PRIO_TIER", "jobs of a higher tier go first", func(g group) int { return g.partition.Tier() }),
		of("%g Groups", "GROUPS", "who may submit", func(p view.Partition) string { return cmp.Or(strings.Join(p.AllowGroups, ","), "all") }),
	}
}

func jobSize(p view.Partition) string {
	switch least := max(1, p.MinNodes); p.MaxNodes {
	case 0:
		return fmt.Sprintf("%d-infinite", least)
	case least:
		return strconv.Itoa(least)
	default:
		return fmt.Sprintf("%d-%d", least, p.MaxNodes)
	}
}

// common makes a field in which all the nodes of a line agree.
func common(spec, head, help string, text func(node) string) field {
	return table.New(spec, head, help, func(g group) string {
		if len(g.nodes) == 0 {
			return "n/a"
		}
		return text(g.nodes[0])
	})
}

// stateRank follows the numbers that Slurm has for states, which give its order of lines.
func stateRank(g group) int64 {
	if len(g.nodes) == 0 {
		return 0
	}
	n := g.nodes[0]
	base := slices.Index([]string{"DOWN", "IDLE", "ALLOCATED", "MIXED"}, n.Base())
	return int64(1 + base + 8*view.Bit(n.Reservation != "") + 16*view.Bit(n.Drain) + 32*view.Bit(n.Completing) +
		64*view.Bit(!n.Responding) + 128*view.Bit(n.Maintenance))
}

func (o *options) distinctFields() table.Fields[group] {
	features := func(n node) string { return view.OrNull(strings.Join(n.Features, ",")) }
	host := common("%n NodeHost", "HOSTNAMES", "the node's name", func(n node) string { return n.Name })
	host.Compare = hostlist.Compare
	return table.Fields[group]{
		common("%t StateCompact", "STATE", "the state, as mix or drng; a * marks a node that is out of reach",
			func(n node) string { _, short := n.State(); return short }).By(stateRank),
		common("%T StateLong", "STATE", "the state, as mixed or draining", func(n node) string { long, _ := n.State(); return long }).By(stateRank),
		common("StateComplete", "STATECOMPLETE", "the state with all its flags", func(n node) string {
			return strings.ToLower(strings.Join(n.States(), "+"))
		}).By(stateRank),
		common("%E Reason", "REASON", "why it is out of service", func(n node) string { return cmp.Or(n.Why(), "none") }),
		common("%u User", "USER", "who took it out", func(n node) string { return cmp.Or(n.ReasonBy, "Unknown") }),
		common("%U UserLong", "USER", "the same, with the uid", func(n node) string {
			if account, err := user.Lookup(n.ReasonBy); err == nil {
				return fmt.Sprintf("%s(%s)", n.ReasonBy, account.Uid)
			}
			return cmp.Or(n.ReasonBy, "Unknown")
		}),
		common("%H TimeStamp", "TIMESTAMP", "when it was taken out", func(n node) string { return o.c.Clock().Format(n.ReasonAt, "Unknown") }).
			By(highest(func(n node) int64 { return int64(n.ReasonAt) })),
		common("%i Reservation", "RESERVATION", "the reservation that has it now", func(n node) string { return n.Reservation }),
		common("Comment", "COMMENT", "an administrator's note", func(n node) string { return view.OrNull(n.Comment) }),
		common("%f Features", "AVAIL_FEATURES", "what --constraint can ask for", features),
		common("%b features_act", "ACTIVE_FEATURES", "what --constraint can ask for", features),
		common("%G Gres", "GRES", "its GPUs and counted resources", func(n node) string { return view.OrNull(n.Gres()) }),
		common("GresUsed", "GRES_USED", "the GPUs that jobs hold", node.GresUsed),
		table.Number("AllocMem", "ALLOCMEM", "the megabytes that jobs hold", highest(func(n node) int64 { return n.UsedMemory })),
		host,
		common("%o NodeAddr", "NODE_ADDR", "its address", node.Host),
		table.Number("Port", "PORT", "its port", highest(func(n node) int64 { return int64(n.Port()) })),
	}
}

func highest(get func(node) int64) func(group) int64 {
	return func(g group) int64 { _, most := view.Span(g.nodes, get); return most }
}

// least makes a field that shows the least that a line's nodes have, with a + if some have more.
func least[N int | int64](spec, head, help string, amount func(node) N) field {
	get := func(n node) int64 { return int64(amount(n)) }
	return table.New(spec, head, help, func(g group) string {
		low, high := view.Span(g.nodes, get)
		return strconv.FormatInt(low, 10) + strings.Repeat("+", view.Bit(high > low))
	}).By(func(g group) int64 { low, _ := view.Span(g.nodes, get); return low })
}

// spread makes a field that shows the range of a reading over a line's nodes.
func spread(spec, head, help string, get func(node) int64, format func(int64) string) field {
	return table.New(spec, head, help, func(g group) string {
		inReach := slices.DeleteFunc(slices.Clone(g.nodes), func(n node) bool { return !n.Responding })
		switch low, high := view.Span(inReach, get); {
		case len(inReach) == 0:
			return "N/A"
		case low == high:
			return format(low)
		default:
			return format(low) + "-" + format(high)
		}
	}).By(highest(get))
}

func measuredFields() table.Fields[group] {
	sockets := least("%X Sockets", "SOCKETS", "sockets on each node", func(n node) int { return n.Hardware.Sockets })
	cores := least("%Y Cores", "CORES", "cores in each socket", func(n node) int { return n.Hardware.CoresPerSocket })
	threads := least("%Z Threads", "THREADS", "threads in each core", func(n node) int { return n.Hardware.ThreadsPerCore })
	return table.Fields[group]{
		least("%c CPUs", "CPUS", "CPUs on each node", func(n node) int { return n.Hardware.CPUs() }),
		sockets, cores, threads,
		table.New("%z SocketCoreThread", "S:C:T", "those three together", func(g group) string {
			return sockets.Text(g) + ":" + cores.Text(g) + ":" + threads.Text(g)
		}),
		least("%m Memory", "MEMORY", "megabytes of memory", func(n node) api.MiB { return n.Hardware.Memory }),
		least("%d Disk", "TMP_DISK", "megabytes of scratch disk", func(n node) api.MiB { return n.Hardware.TmpDisk }),
		least("%w Weight", "WEIGHT", "the lightest node is used first", func(n node) int { return n.Weight }),
		spread("%e FreeMem", "FREE_MEM", "megabytes that nothing uses", func(n node) int64 { return n.Load.FreeMemory },
			func(mib int64) string { return strconv.FormatInt(mib, 10) }),
		spread("%O CPUsLoad", "CPU_LOAD", "the load average", node.LoadPercent,
			func(percent int64) string { return fmt.Sprintf("%.2f", float64(percent)/100) }),
	}
}

func otherFields(cluster string) table.Fields[group] {
	nodes := func(g group) view.Tally { tally, _ := view.Tallies(g.nodes); return tally }
	cpus := func(g group) view.Tally { _, tally := view.Tallies(g.nodes); return tally }
	busyNodes := func(g group) int64 { return int64(nodes(g).Allocated) }
	fixed := table.Fixed[group]
	return table.Fields[group]{
		table.Hosts("%N NodeList", "NODELIST", "the nodes", func(g group) string { return hostlist.Fold(view.Names(g.nodes)) }).Wide(9),
		table.Number("%D Nodes", "NODES", "how many they are", func(g group) int { return len(g.nodes) }),
		table.New("%A NodeAI", "NODES(A/I)", "nodes allocated/idle", func(g group) string {
			return fmt.Sprintf("%d/%d", nodes(g).Allocated, nodes(g).Idle)
		}).By(busyNodes),
		table.New("%F NodeAIOT", "NODES(A/I/O/T)", "nodes allocated/idle/other/total", func(g group) string { return nodes(g).String() }).By(busyNodes),
		table.New("%C CPUsState", "CPUS(A/I/O/T)", "CPUs allocated/idle/other/total", func(g group) string { return cpus(g).String() }).
			By(func(g group) int64 { return int64(cpus(g).Allocated) }),
		table.New("%V Cluster", "CLUSTER", "the cluster's name", func(group) string { return cluster }),
		fixed("%v Version", "VERSION", api.SlurmVersion),
		fixed("%r Root", "ROOT", "no"),
		fixed("%h OverSubscribe", "OVERSUBSCRIBE", "NO"),
		fixed("%S AllocNodes", "ALLOCNODES", "all"),
		fixed("%B MaxCPUsPerNode", "MAX_CPUS_PER_NODE", "UNLIMITED"),
		fixed("Extra", "EXTRA", view.Null),
	}
}
