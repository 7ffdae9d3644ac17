package scontrol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/internal/wire"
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
		{"AllowGroups", "the groups that may submit, or ALL", func(value string) error {
			if u.AllowGroups = getopt.Split(value); strings.EqualFold(value, "ALL") {
				u.AllowGroups = nil
			}
			return nil
		}},
		{"AllocNodes,AllowAccounts,AllowQos", "only ALL", only("ALL")},
		{"DisableRootJobs,ExclusiveUser,Hidden,LLN,OverSubscribe,Shared,ReqResv,RootOnly", "only NO", only("NO")},
		{"PriorityTier,PriorityJobFactor,Priority", "only 1", only("1")},
		{"DefMemPerCPU,DefMemPerNode", "set memory_per_cpu for the whole site, with sitebox config", nil},
		{"Alternate,CpuBind,DenyAccounts,DenyQos,GraceTime,JobDefaults,MaxCPUsPerNode,MaxMemPerCPU,MaxMemPerNode," +
			"OverTimeLimit,PreemptMode,QoS,TRESBillingWeights", "partitions have no such setting here", nil},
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

func (u *partitionUpdate) setNodes(value string) error {
	if strings.EqualFold(value, settings.AllNodes) {
		u.Nodes = settings.AllNodes
		return nil
	}
	list := strings.TrimLeft(value, "+-")
	names, err := hostlist.Expand(list)
	if err != nil {
		return err
	}
	known := view.Names(view.Nodes(*u.site))
	had := known
	if u.Nodes != settings.AllNodes {
		if had, err = hostlist.Expand(u.Nodes); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(known, name) && !slices.Contains(had, name) }); i >= 0 {
		return fmt.Errorf("there is no node %s", names[i])
	}
	switch value[:len(value)-len(list)] {
	case "+":
		names = append(names, had...)
	case "-":
		names = slices.DeleteFunc(had, func(name string) bool { return slices.Contains(names, name) })
	}
	slices.SortFunc(names, hostlist.Compare)
	u.Nodes = hostlist.Fold(slices.Compact(names))
	return nil
}

// setPartition applies pairs to the site's partition at index i. A new default displaces the old.
func setPartition(site *api.SiteInfo, i int, ps pairs) error {
	all := site.Settings.Partitions
	u := &partitionUpdate{all[i], site}
	if err := u.keys().apply(ps); err != nil {
		return err
	}
	for other := range all {
		all[other].Default = all[other].Default && !u.Default
	}
	all[i] = u.Partition
	return nil
}

// editPartition reads the settings, lets edit change them, and writes them back, starting again
// if someone else got in between. Edit gets the index of the named partition, or -1.
func (s *control) editPartition(name, failure string, edit func(site *api.SiteInfo, i int) error) error {
	for {
		site, err := s.c.Site()
		if err == nil {
			err = edit(&site, slices.IndexFunc(site.Settings.Partitions, func(p settings.Partition) bool { return p.Name == name }))
		}
		if err == nil {
			_, err = console.Call(s.c, api.Configure, site.Configuration)
		}
		if !wire.Answered(err) {
			return err
		}
		if !wire.Is(err, wire.Conflict) {
			return siteUnchanged(failure, err)
		}
	}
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
	name, err := ps.takePartition("create", "PartitionName; a node is added by sitebox join")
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
	name, err := ps.takePartition("delete", "PartitionName")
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
