package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// partitionUpdate is a partition that is being changed within its site.
type partitionUpdate struct {
	settings.Partition
	site *api.SiteInfo
}

func (u *partitionUpdate) keys() keys {
	return keys{
		{"Nodes", "a host list, or ALL for every node, later ones too; += and -= adjust it", u.setNodes},
		{"State", "UP, DOWN (jobs wait), DRAIN (new jobs are refused) or INACTIVE (both)", getopt.Parsed(&u.State, parsePartitionState)},
		{"Default", "yes for the partition of the jobs that name none", getopt.Parsed(&u.Default, jobopt.ParseYes)},
		{"MaxTime", "the longest time limit, or UNLIMITED", getopt.Parsed(&u.MaxTime, parseSpan)},
		{"DefaultTime", "the limit of a job that names none, or NONE", getopt.Parsed(&u.DefaultTime, parseSpan)},
		{"MinNodes", "the fewest nodes that a job may have", count(&u.MinNodes)},
		{"MaxNodes", "the most nodes that a job may have, or UNLIMITED", func(value string) error {
			if noLimit(value) {
				value = "0"
			}
			return count(&u.MaxNodes)(value)
		}},
		{"Features", "what a node must have to be in it, so that new nodes fall into place", listOf(&u.Features)},
		{"AllowGroups", "the groups that may submit, or ALL; += and -= adjust this and the lists below", listOf(&u.AllowGroups)},
		{"AllowUsers", "the users who may, beside those groups", listOf(&u.AllowUsers)},
		{"AllowAccounts", "the accounts that may, with those beneath them, or ALL", listOf(&u.AllowAccounts)},
		{"DenyAccounts", "the accounts that may not", listOf(&u.DenyAccounts)},
		{"AllowQos", "the QOS that may be used, or ALL", listOf(&u.AllowQOS)},
		{"DenyQos", "those that may not", listOf(&u.DenyQOS)},
		{"QoS", "a QOS whose limits hold for every job in it", getopt.String(&u.QOS)},
		{"PriorityTier", "jobs of a higher tier go first, and may preempt", change(&u.PriorityTier, count)},
		{"PriorityJobFactor", "counts towards its jobs' priority", change(&u.PriorityFactor, count)},
		{"Priority", "sets both of those", func(value string) error {
			return cmp.Or(change(&u.PriorityTier, count)(value), change(&u.PriorityFactor, count)(value))
		}},
		{"PreemptMode", "OFF, or REQUEUE or CANCEL for its jobs when one of a higher tier needs the room", func(value string) error {
			u.PreemptMode = settings.PreemptMode(strings.ToLower(value))
			return nil
		}},
		{"GraceTime", "the seconds that a preempted job gets to end", func(value string) error {
			var seconds int
			err := count(&seconds)(value)
			u.GraceTime = settings.Span(time.Duration(seconds) * time.Second)
			return err
		}},
		{"AllocNodes", "only ALL", only("ALL")},
		{"DisableRootJobs,ExclusiveUser,Hidden,LLN,OverSubscribe,Shared,ReqResv,RootOnly", "only NO", only("NO")},
		{"DefMemPerCPU,DefMemPerNode", "set memory_per_cpu for the whole site, with sitebox config", nil},
		{"Alternate,CpuBind,JobDefaults,MaxCPUsPerNode,MaxMemPerCPU,MaxMemPerNode," +
			"OverTimeLimit,TRESBillingWeights", "partitions have no such setting here", nil},
	}
}

// listOf makes a setter for a list that is empty for ALL.
func listOf(list *[]string) getopt.Setter {
	return func(value string) error {
		if *list = adjust(*list, value); strings.EqualFold(value, "ALL") {
			*list = nil
		}
		if len(*list) > 0 && strings.HasPrefix((*list)[0], "-") {
			return errors.New("the list is empty, so nothing can be taken from it")
		}
		return nil
	}
}

// only makes a setter for something that every partition has one value of.
func only(value string) getopt.Setter {
	return func(text string) error {
		if !strings.EqualFold(text, value) {
			return fmt.Errorf("only %s is supported", value)
		}
		return nil
	}
}

func noLimit(text string) bool {
	return slices.Contains([]string{"UNLIMITED", "INFINITE", "NONE"}, strings.ToUpper(text))
}

func parseSpan(text string) (settings.Span, error) {
	limit, err := units.ParseTimeLimit(text)
	if noLimit(text) || limit == units.Unlimited {
		return 0, nil
	}
	return settings.Span(limit), err
}

func parsePartitionState(text string) (settings.PartitionState, error) {
	state := settings.PartitionState(strings.ToLower(text))
	if !slices.Contains([]settings.PartitionState{settings.Up, settings.Down, settings.Drain, settings.Inactive}, state) {
		return "", fmt.Errorf("%.40q is not UP, DOWN, DRAIN or INACTIVE", text)
	}
	return state, nil
}

func (u *partitionUpdate) setNodes(value string) (err error) {
	had := view.Names(view.Nodes(*u.site))
	if u.Nodes != settings.AllNodes {
		had, _ = hostlist.Expand(u.Nodes) // checked when it was set
	}
	u.Nodes, err = adjustNodes(u.site, had, value)
	return err
}

// adjustNodes returns ALL, or the host list that a value makes of some nodes: it may start with a sign.
func adjustNodes(site *api.SiteInfo, had []string, value string) (string, error) {
	if strings.EqualFold(value, settings.AllNodes) {
		return settings.AllNodes, nil
	}
	list := strings.TrimLeft(value, "+-")
	names, err := hostlist.Expand(list)
	if err != nil {
		return "", err
	}
	known := view.Names(view.Nodes(*site))
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(known, name) && !slices.Contains(had, name) }); i >= 0 {
		return "", fmt.Errorf("there is no node %s", names[i])
	}
	switch value[:len(value)-len(list)] {
	case "+":
		names = append(names, had...)
	case "-":
		names = slices.DeleteFunc(had, func(name string) bool { return slices.Contains(names, name) })
	}
	slices.SortFunc(names, hostlist.Compare)
	return hostlist.Fold(slices.Compact(names)), nil
}

// setPartition applies pairs to the site's partition at index i. A new default displaces the old.
func setPartition(site *api.SiteInfo, i int, ps pairs) error {
	all := site.Settings.Partitions
	u := &partitionUpdate{all[i], site}
	if err := u.keys().apply(ps); err != nil {
		return err
	}
	if u.Nodes == "" && len(u.Features) > 0 && len(all[i].Features) == 0 {
		u.Nodes = settings.AllNodes
	}
	for other := range all {
		all[other].Default = all[other].Default && !u.Default
	}
	all[i] = u.Partition
	return nil
}

// editPartition lets edit change the settings, and writes them back. Edit gets the index of the named partition, or -1.
func (s *control) editPartition(name, failure string, edit func(site *api.SiteInfo, i int) error) error {
	return s.editSite(failure, func(site *api.SiteInfo) error {
		err := edit(site, slices.IndexFunc(site.Settings.Partitions, func(p settings.Partition) bool { return p.Name == name }))
		if err == nil {
			_, err = console.Call(s.c, api.Configure, site.Configuration)
		}
		return err
	})
}

const invalidPartition = "Invalid partition name specified"

func (s *control) updatePartition(name string, ps pairs) error {
	if len(ps) == 0 {
		return noChanges()
	}
	return s.editPartition(name, "slurm_update error", func(site *api.SiteInfo, i int) error {
		if i < 0 {
			return console.Hinted(invalidPartition, "there is no partition %s: scontrol create makes one", name)
		}
		return setPartition(site, i, ps)
	})
}

func (s *control) create(args []string) error {
	ps := parsePairs(args)
	if name, ok := ps.takeReservation(); ok {
		return s.createReservation(name, ps)
	}
	name, err := ps.takePartition("create", "PartitionName or ReservationName; a node is added by sitebox join")
	if err != nil {
		return err
	}
	return s.editPartition(name, "Error creating the partition", func(site *api.SiteInfo, i int) error {
		if i >= 0 {
			return console.Hinted(invalidPartition, "there is a partition %s already: scontrol update changes it", name)
		}
		site.Settings.Partitions = append(site.Settings.Partitions, settings.Partition{Name: name, State: settings.Up})
		return setPartition(site, len(site.Settings.Partitions)-1, ps)
	})
}

func (s *control) delete(args []string) error {
	ps := parsePairs(args)
	if name, ok := ps.takeReservation(); ok && len(ps) == 0 {
		return s.deleteReservation(name)
	} else if ok {
		return errors.New("delete takes a ReservationName, and nothing else")
	}
	name, err := ps.takePartition("delete", "PartitionName or ReservationName")
	if err != nil {
		return err
	}
	if len(ps) > 0 {
		return errors.New("delete takes a PartitionName, and nothing else")
	}
	return s.editPartition(name, "delete_partition PartitionName="+name, func(site *api.SiteInfo, i int) error {
		if i < 0 {
			return console.Hinted(invalidPartition, "there is no partition %s", name)
		}
		site.Settings.Partitions = slices.Delete(site.Settings.Partitions, i, i+1)
		return nil
	})
}
