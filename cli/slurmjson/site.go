package slurmjson

import (
	"strings"

	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

// Node is an entry of scontrol show node.
func Node(n view.Node) Object {
	h := n.Hardware
	return Object{
		"name": n.Name, "hostname": n.Name, "address": n.Host(), "port": n.Port(), "version": api.SlurmVersion,
		"architecture": h.Arch, "operating_system": h.OS, "boot_time": instant(n.Booted),
		"state": n.States(), "partitions": list(n.Partitions), "weight": n.Weight, "comment": n.Comment, "reservation": n.Reservation,
		"reason": n.Why(), "reason_set_by_user": n.ReasonBy, "reason_changed_at": instant(n.ReasonAt),
		"boards": 1, "sockets": h.Sockets, "cores": h.CoresPerSocket, "threads": h.ThreadsPerCore,
		"cpus": h.CPUs(), "effective_cpus": h.CPUs(), "alloc_cpus": n.UsedCPUs.Len(), "alloc_idle_cpus": h.CPUs() - n.UsedCPUs.Len(),
		"cpu_load": n.LoadPercent(), "real_memory": h.Memory, "alloc_memory": n.UsedMemory, "free_mem": set(n.Load.FreeMemory),
		"temporary_disk": h.TmpDisk, "features": list(n.Features), "active_features": list(n.Features),
		"gres": n.Gres(), "gres_used": n.GresUsed(), "gres_drained": n.GresDrained(), "tres": n.Capacity().TRES(), "tres_used": n.InUse().TRES(),
	}
}

// Partition is an entry of scontrol show partition.
func Partition(p view.Partition) Object {
	return Object{
		"name":      p.Name,
		"partition": Object{"state": []string{strings.ToUpper(string(p.State))}},
		"nodes":     Object{"configured": hostlist.Fold(view.Names(p.Members)), "total": len(p.Members), "allowed_allocation": ""},
		"cpus":      Object{"total": p.Capacity().CPUs},
		"tres":      Object{"configured": p.Capacity().TRES(), "billing_weights": ""},
		"accounts":  Object{"allowed": strings.Join(p.AllowAccounts, ","), "deny": strings.Join(p.DenyAccounts, ",")},
		"groups":    Object{"allowed": strings.Join(p.AllowGroups, ",")},
		"qos":       Object{"allowed": strings.Join(p.AllowQOS, ","), "deny": strings.Join(p.DenyQOS, ","), "assigned": p.QOS},
		"priority":  Object{"job_factor": p.Factor(), "tier": p.Tier()},
		"defaults":  Object{"time": minutes(p.DefaultTime.Std())},
		"minimums":  Object{"nodes": p.MinNodes},
		"maximums":  Object{"nodes": bound(p.MaxNodes), "time": minutes(p.Limit())},
	}
}

// Group is an entry of sinfo: nodes of a partition that are alike. There must be at least one.
func Group(p view.Partition, nodes []view.Node) Object {
	span := func(get func(view.Node) int64) Object {
		least, most := view.Span(nodes, get)
		return Object{"minimum": least, "maximum": most}
	}
	counts := func(t view.Tally, o Object) Object {
		o["allocated"], o["idle"], o["other"], o["total"] = t.Allocated, t.Idle, t.Other, t.Total()
		return o
	}
	first, names := nodes[0], view.Names(nodes)
	addresses := make([]string, len(nodes))
	for i, n := range nodes {
		addresses[i] = n.Host()
	}
	nodeTally, cpuTally := view.Tallies(nodes)
	cpus := counts(cpuTally, span(func(n view.Node) int64 { return int64(n.Hardware.CPUs()) }))
	cpus["load"] = span(view.Node.LoadPercent)
	memory := span(func(n view.Node) int64 { return n.Hardware.Memory })
	leastFree, mostFree := view.Span(nodes, func(n view.Node) int64 { return n.Load.FreeMemory })
	memory["free"], memory["allocated"] = Object{"minimum": set(leastFree), "maximum": set(mostFree)}, first.UsedMemory
	features := strings.Join(first.Features, ",")
	return Object{
		"partition": Partition(p), "node": Object{"state": first.States()}, "port": first.Port(), "comment": first.Comment, "reservation": first.Reservation,
		"nodes": counts(nodeTally, Object{"nodes": names, "hostnames": names, "addresses": addresses}), "cpus": cpus, "memory": memory,
		"sockets":  span(func(n view.Node) int64 { return int64(n.Hardware.Sockets) }),
		"cores":    span(func(n view.Node) int64 { return int64(n.Hardware.CoresPerSocket) }),
		"threads":  span(func(n view.Node) int64 { return int64(n.Hardware.ThreadsPerCore) }),
		"disk":     span(func(n view.Node) int64 { return n.Hardware.TmpDisk }),
		"weight":   span(func(n view.Node) int64 { return int64(n.Weight) }),
		"features": Object{"total": features, "active": features},
		"gres":     Object{"total": first.Gres(), "used": first.GresUsed()},
		"reason":   Object{"description": first.Why(), "time": first.ReasonAt.Unix(), "user": first.ReasonBy},
	}
}
