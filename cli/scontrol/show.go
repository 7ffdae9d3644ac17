package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/slurmjson"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

func (s *control) show(args []string) error {
	if len(args) == 0 {
		return console.Baref("too few arguments for keyword:show (try show job, show node or show partition)")
	}
	if entity, name, joined := strings.Cut(args[0], "="); joined {
		args = slices.Concat([]string{entity, name}, args[1:])
	}
	return s.entities().run("entity", args)
}

func (s *control) entities() verbs {
	// Each takes one list, which a shell may have split.
	list := func(show func(string) error) func([]string) error {
		return func(args []string) error { return show(strings.Join(args, ",")) }
	}
	ofSite := func(show func(api.SiteInfo, string) error) func([]string) error {
		return list(func(names string) error {
			site, err := s.c.Site()
			if err != nil {
				return console.Baref("slurm_load_ctl_conf error: %w", err)
			}
			return show(site, names)
		})
	}
	return verbs{
		{"jobs,jobid [LIST]", "jobs that wait, run, or have just ended", list(s.showJobs)},
		{"steps,stepid [LIST]", "steps that run", list(s.showSteps)},
		{"nodes,nodename [LIST]", "nodes", ofSite(s.showNodes)},
		{"partitions,partitionname [NAME]", "partitions", ofSite(s.showPartitions)},
		{"licenses [NAME]", "licences, and how many are in use", ofSite(s.showLicenses)},
		{"config", "the settings that tools look up, under Slurm's names", ofSite(s.showConfig)},
		{"reservations,reservationname [NAME]", "reservations, at their present or next occurrence", ofSite(s.showReservations)},
		{"hostnames [LIST]", "the names in a host list, or in the job's, one to a line", list(s.showHostNames)},
		{"hostlist NAMES|FILE", "names as a host list", list(func(names string) error { return s.showHostList(names, false) })},
		{"hostlistsorted NAMES|FILE", "the same, sorted", list(func(names string) error { return s.showHostList(names, true) })},
		{"federation,burstbuffer", "nothing, as at any site that has none", func([]string) error { return nil }},
		{"assoc_mgr", "there are no associations", nil},
		{"aliases", "see sitebox status", nil},
		{"daemons", "see sitebox status", nil},
		{"slurmd", "see sitebox status", nil},
		{"frontend", "see sitebox status", nil},
		{"topology", "the network has no known layout", nil},
		{"bbstat,dwstat", "there are no burst buffers", nil},
	}
}

// record is the lines of Key=value that describe one thing.
type record []string

func (r *record) addf(format string, args ...any) { *r = append(*r, fmt.Sprintf(format, args...)) }

// addIfSet adds a line for a value that is not empty.
func (r *record) addIfSet(key, value string) {
	if value != "" {
		r.addf("%s=%s", key, value)
	}
}

// printRecords writes items as JSON under key, or else as records with an empty line after each but a licence.
func printRecords[T any](s *control, cluster, key string, items []T, text func(T) record, json func(T) slurmjson.Object) error {
	if s.json {
		return slurmjson.Print(s.c, cluster, key, slurmjson.Each(items, json))
	}
	if len(items) == 0 && !s.quiet {
		s.c.Printf("No %s in the system\n", key)
	}
	for _, item := range items {
		lines := text(item)
		for i, line := range lines {
			if lines[i] = console.Clean(line); s.oneLine {
				lines[i] = strings.TrimSpace(lines[i])
			}
		}
		switch {
		case s.oneLine:
			s.c.Printf("%s\n", strings.Join(lines, " "))
		case key == "licenses":
			s.c.Printf("%s\n", strings.Join(lines, "\n   "))
		default:
			s.c.Printf("%s\n\n", strings.Join(lines, "\n   "))
		}
	}
	return nil
}

// notFound says, on standard output as Slurm does, that something does not exist.
func (s *control) notFound(kind, name string) error {
	s.c.Printf("%s %s not found\n", kind, console.Clean(name))
	return console.Exit(1)
}

// fetch returns the jobs in the queue that a list names, or all for an empty one.
func (s *control) fetch(list string, steps bool) (view.Targets, api.JobList, error) {
	var targets view.Targets
	if err := targets.Add(list); err != nil {
		return nil, api.JobList{}, console.Baref("scontrol_print_job error: %w", console.Hinted(invalidJob, "%q is not a job's id", err))
	}
	jobs, err := console.Call(s.c, api.Jobs, api.JobQuery{Filter: api.Filter{Jobs: targets.Refs()}, Steps: steps})
	if err == nil && len(jobs.Jobs) == 0 && len(targets) == 1 && !s.json { // the array is there, without such a task
		return nil, jobs, s.notFound("Job", list)
	}
	if err == nil && len(jobs.Jobs) == 0 && len(targets) > 0 {
		err = errors.New(invalidJob)
	}
	if err != nil {
		return nil, jobs, console.Baref("slurm_load_jobs error: %w", err)
	}
	return targets, jobs, nil
}

const invalidJob = "Invalid job id specified"

func (s *control) showJobs(list string) error {
	_, jobs, err := s.fetch(list, s.details || s.json)
	if err != nil {
		return err
	}
	return printRecords(s, jobs.Cluster, "jobs", view.Jobs(jobs), s.jobRecord, slurmjson.Job)
}

func (s *control) showSteps(list string) error {
	targets, jobs, err := s.fetch(list, true)
	if err != nil {
		return err
	}
	steps := targets.RunningSteps(view.Jobs(jobs))
	if len(steps) == 0 && list != "" && !s.json {
		return s.notFound("Job step", list)
	}
	return printRecords(s, jobs.Cluster, "steps", steps, s.stepRecord, slurmjson.Step)
}

func (s *control) showNodes(site api.SiteInfo, list string) error {
	names, err := hostlist.Expand(list)
	if err != nil {
		return err
	}
	all := view.Nodes(site)
	if len(names) == 0 {
		names = view.Names(all)
	}
	var nodes []view.Node
	for _, name := range names {
		i := slices.IndexFunc(all, func(n view.Node) bool { return n.Name == name })
		if i < 0 {
			return s.notFound("Node", name)
		}
		nodes = append(nodes, all[i])
	}
	return printRecords(s, site.Settings.Cluster, "nodes", nodes, s.nodeRecord, slurmjson.Node)
}

func (s *control) showPartitions(site api.SiteInfo, name string) error {
	partitions := slices.DeleteFunc(view.Partitions(site), func(p view.Partition) bool {
		return p.Name != name && (name != "" || !s.all && !s.c.InAny(p.AllowGroups))
	})
	if len(partitions) == 0 && name != "" {
		return s.notFound("Partition", name)
	}
	return printRecords(s, site.Settings.Cluster, "partitions", partitions,
		func(p view.Partition) record { return partitionRecord(p, site.Settings.MemoryPerCPU) }, slurmjson.Partition)
}

func (s *control) showLicenses(site api.SiteInfo, wanted string) error {
	total, used := site.Settings.Licenses, site.LicensesUsed
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(total)), func(name string) bool { return wanted != "" && name != wanted })
	if len(names) == 0 && wanted != "" {
		return s.notFound("License", wanted)
	}
	reserved := view.ReservedLicenses(site)
	return printRecords(s, site.Settings.Cluster, "licenses", names, func(name string) record {
		return record{"LicenseName=" + name, fmt.Sprintf(" Total=%d Used=%d Free=%d Reserved=%d Remote=no", total[name], used[name], total[name]-used[name], reserved[name])}
	}, func(name string) slurmjson.Object {
		return slurmjson.Object{"LicenseName": name, "Total": total[name], "Used": used[name], "Free": total[name] - used[name], "Reserved": reserved[name], "Remote": false}
	})
}

func (s *control) showHostNames(list string) error {
	names, err := hostlist.Expand(cmp.Or(list, s.c.Getenv("SLURM_JOB_NODELIST"), s.c.Getenv("SLURM_NODELIST")))
	if err == nil && len(names) == 0 {
		s.c.Errorf("host list is empty") // and, as in Slurm, that is no failure
	}
	for _, name := range names {
		s.c.Printf("%s\n", console.Clean(name))
	}
	return err
}

func (s *control) showHostList(names string, sorted bool) error {
	list, err := jobopt.Hosts(names)
	if err != nil {
		return err
	}
	if list == "" {
		return errors.New("host list is empty: give names, or the path of a file of them")
	}
	if sorted {
		each, _ := hostlist.Expand(list) // it has just been folded
		slices.SortFunc(each, hostlist.Compare)
		list = hostlist.Fold(each)
	}
	s.c.Printf("%s\n", console.Clean(list))
	return nil
}
