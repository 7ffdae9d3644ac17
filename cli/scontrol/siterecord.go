package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

func (s *control) nodeRecord(n view.Node) record {
	h, clock, features := n.Hardware, s.c.Clock(), view.OrNull(strings.Join(n.Features, ","))
	var r record
	r.addf("NodeName=%s Arch=%s CoresPerSocket=%d ", n.Name, h.Arch, h.CoresPerSocket)
	r.addf("CPUAlloc=%d CPUEfctv=%d CPUTot=%d CPULoad=%.2f", n.UsedCPUs.Len(), h.CPUs()-n.Condition.Kept.CPUs.Len(), h.CPUs(), n.Load.Average)
	r.addf("AvailableFeatures=%s", features)
	r.addf("ActiveFeatures=%s", features)
	r.addf("Gres=%s", view.OrNull(n.Gres()))
	if s.details {
		r.addf("GresDrain=%s", n.GresDrained())
		r.addf("GresUsed=%s", n.GresUsed())
	}
	r.addf("NodeAddr=%s NodeHostName=%s Port=%d Version=%s", n.Host(), n.Name, n.Port(), api.SlurmVersion)
	r.addf("OS=%s", h.OS)
	r.addf("RealMemory=%d AllocMem=%d FreeMem=%d Sockets=%d Boards=1", h.Memory, n.UsedMemory, n.Load.FreeMemory, h.Sockets)
	if kept := n.Condition.Kept; len(kept.CPUs) > 0 || kept.Memory > 0 {
		r.addf("CPUSpecList=%s MemSpecLimit=%d", view.OrNull(kept.CPUs.String()), kept.Memory)
	}
	r.addf("State=%s ThreadsPerCore=%d TmpDisk=%d Weight=%d Owner=N/A MCS_label=N/A",
		strings.Join(n.States(), "+"), h.ThreadsPerCore, h.TmpDisk, n.Weight)
	if len(n.Partitions) > 0 {
		r.addf("Partitions=%s ", strings.Join(n.Partitions, ","))
	}
	r.addf("BootTime=%s", clock.Format(n.Booted, "None"))
	r.addf("CfgTRES=%s", n.Capacity().TRES())
	r.addf("AllocTRES=%s", n.InUse().TRES())
	if n.Why() != "" {
		r.addf("Reason=%s [%s@%s]", n.Why(), cmp.Or(n.ReasonBy, "sitebox"), clock.Format(n.ReasonAt, "Unknown"))
	}
	r.addIfSet("GresReason", strings.Join(n.Condition.GPUTroubles(), "; "))
	r.addIfSet("ReservationName", n.Reservation)
	r.addIfSet("Comment", n.Comment)
	return r
}

func orUnlimited[N int | int64](n N) string {
	if n == 0 {
		return "UNLIMITED"
	}
	return fmt.Sprint(n)
}

// access writes who may use a partition. As in Slurm, a list of those who may not takes the place of ALL.
func access(kind string, allow, deny []string) string {
	allowed, denied := "Allow"+kind+"="+cmp.Or(strings.Join(allow, ","), "ALL"), "Deny"+kind+"="+strings.Join(deny, ",")
	switch {
	case len(deny) == 0:
		return allowed
	case len(allow) == 0:
		return denied
	}
	return allowed + " " + denied
}

// partitionRecord gives every key a value, because Open OnDemand fails on one that has none.
func partitionRecord(p view.Partition, memoryPerCPU api.MiB) record {
	usual, size := "NONE", p.Capacity()
	if p.DefaultTime != 0 {
		usual = units.FormatClock(p.DefaultTime.Std())
	}
	memory := "DefMemPerNode=UNLIMITED"
	if memoryPerCPU != 0 {
		memory = fmt.Sprint("DefMemPerCPU=", memoryPerCPU)
	}
	var r record
	r.addf("PartitionName=%s", p.Name)
	r.addf("%s %s %s", access("Groups", p.AllowGroups, nil), access("Accounts", p.AllowAccounts, p.DenyAccounts), access("Qos", p.AllowQOS, p.DenyQOS))
	r.addIfSet("AllowUsers", strings.Join(p.AllowUsers, ","))
	r.addf("AllocNodes=ALL Default=%s QoS=%s", [...]string{"NO", "YES"}[view.Bit(p.Default)], cmp.Or(p.QOS, "N/A"))
	r.addf("DefaultTime=%s DisableRootJobs=NO ExclusiveUser=NO GraceTime=%.0f Hidden=NO", usual, p.GraceTime.Std().Seconds())
	r.addf("MaxNodes=%s MaxTime=%s MinNodes=%d LLN=NO MaxCPUsPerNode=UNLIMITED", orUnlimited(p.MaxNodes), units.FormatClock(p.Limit()), p.MinNodes)
	r.addf("Nodes=%s", view.OrNull(hostlist.Fold(view.Names(p.Members))))
	r.addIfSet("Features", strings.Join(p.Features, ","))
	r.addf("PriorityJobFactor=%d PriorityTier=%d RootOnly=NO ReqResv=NO OverSubscribe=NO", p.Factor(), p.Tier())
	r.addf("OverTimeLimit=NONE PreemptMode=%s", p.Preemption())
	r.addf("State=%s TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE", strings.ToUpper(string(p.State)), size.CPUs, size.Nodes)
	r.addf("JobDefaults=(null)")
	r.addf("%s MaxMemPerNode=UNLIMITED", memory)
	r.addf("TRES=%s", view.OrNull(size.TRES()))
	return r
}

func (s *control) showConfig(site api.SiteInfo, _ string) error {
	if s.json {
		return errors.New("show config has no JSON form, as in Slurm: see sitebox config")
	}
	set := site.Settings
	var licenses []string
	for _, name := range slices.Sorted(maps.Keys(set.Licenses)) {
		licenses = append(licenses, fmt.Sprintf("%s:%d", name, set.Licenses[name]))
	}
	memory := [2]string{"DefMemPerCPU", strconv.FormatInt(set.MemoryPerCPU, 10)}
	if set.MemoryPerCPU == 0 {
		memory = [2]string{"DefMemPerNode", "UNLIMITED"}
	}
	seconds := func(span settings.Span) string { return fmt.Sprintf("%.0f sec", span.Std().Seconds()) }
	s.c.Printf("Configuration data as of %s\n", s.c.Clock().Format(site.Now, ""))
	for _, entry := range [][2]string{
		{"AccountingStorageTRES", "cpu,mem,node,billing,gres/gpu"},
		{"AccountingStorageType", "accounting_storage/slurmdbd"}, // tools take any other to mean that sacct will not work
		{"ClusterName", set.Cluster},
		memory,
		{"EnforcePartLimits", "NO"},
		{"GresTypes", "gpu"},
		{"JobRequeue", "1"},
		{"KillWait", seconds(set.KillWait)},
		{"Licenses", view.OrNull(strings.Join(licenses, ","))},
		{"MaxArraySize", strconv.Itoa(set.MaxArraySize)},
		{"MaxJobCount", strconv.Itoa(set.MaxJobsPerUser)},
		{"MaxMemPerNode", "UNLIMITED"},
		{"MinJobAge", seconds(set.KeepEnded)},
		{"PrivateData", "none"},
		{"SchedulerParameters", fmt.Sprint("max_script_size=", api.MaxScript)},
		{"SchedulerType", "sched/backfill"},
		{"SelectType", "select/cons_tres"},
		{"SelectTypeParameters", "CR_CORE_MEMORY"},
		{"SlurmctldHost[0]", site.Scheduler},
		{"SlurmdTimeout", seconds(set.NodeTimeout)},
		{"SLURM_VERSION", api.SlurmVersion},
	} {
		s.c.Printf("%-23s = %s\n", entry[0], console.Clean(entry[1]))
	}
	s.c.Printf("\n")
	s.printPing(site.Scheduler, "UP")
	return nil
}

func (s *control) ping([]string) error {
	site, err := s.c.Site()
	host, state := site.Scheduler, "UP"
	if err != nil {
		host, state = "unknown", "DOWN"
	}
	if s.json {
		ping := slurmjson.Object{"hostname": host, "pinged": state, "mode": "primary"}
		return errors.Join(err, slurmjson.Print(s.c, site.Settings.Cluster, "pings", []slurmjson.Object{ping}))
	}
	s.printPing(host, state)
	return err
}

func (s *control) printPing(host, state string) {
	s.c.Printf("Slurmctld(primary) at %s is %s\n", console.Clean(host), state)
}
