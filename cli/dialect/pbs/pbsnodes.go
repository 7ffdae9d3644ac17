package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
)

// pbsnodes is one use of the command.
type pbsnodes struct {
	c                       *console.Console
	json, troubled, summary bool
	change                  api.NodeChange
}

// Pbsnodes is the command's body.
func Pbsnodes(c *console.Console, args []string) error {
	p := &pbsnodes{c: c}
	names, err := c.ParseArgs(p.manual(), args)
	if err != nil {
		return err
	}
	if p.change.State != "" || p.change.Reason != nil {
		return p.update(names)
	}
	site, err := c.Site()
	if err != nil {
		return err
	}
	nodes := view.Nodes(site)
	wanted := func(n view.Node) bool { return !p.troubled || !n.Serving() }
	if p.troubled && len(names) == 1 && slices.Contains([]string{"all", "up", "free", "down", "offline"}, names[0]) {
		state := names[0]
		names, wanted = nil, func(n view.Node) bool {
			return state == "all" || state == "up" && n.Serving() || strings.Contains(nodeState(n), state)
		}
	}
	for _, name := range names {
		if !slices.Contains(view.Names(nodes), name) {
			return fmt.Errorf("Unknown node %.40s: `pbsnodes -a` lists them", name)
		}
	}
	return p.print(site, slices.DeleteFunc(nodes, func(n view.Node) bool {
		return len(names) > 0 && !slices.Contains(names, n.Name) || !wanted(n)
	}))
}

func (p *pbsnodes) manual() *console.Manual {
	return &console.Manual{Command: getopt.Command{
		Usage:   "pbsnodes [OPTION...] [NODE...]",
		Summary: "Shows nodes as PBS and Torque do, or takes them out of service.",
		Options: []getopt.Option{
			getopt.New("-a -v", "show all nodes, unless some are named; the default", func(string) error { return nil }),
			getopt.New("-l", "list the nodes that take no jobs or, given one of these words: all, up, free, down or offline", getopt.Flag(&p.troubled)),
			getopt.New("-S -j", "a line for each node, with what is free", getopt.Flag(&p.summary)),
			jsonOption(&p.json),
			getopt.New("-o", "start no more jobs on the nodes", getopt.Assign(&p.change.State, api.DrainNode)),
			getopt.New("-r -c", "put them back in service", getopt.Assign(&p.change.State, api.ResumeNode)),
			getopt.New("-C -N=TEXT", "say why they are out of service", func(reason string) error { p.change.Reason = &reason; return nil }),
			getopt.Refuse("-x", "use -F json"),
		},
	}}
}

func (p *pbsnodes) update(names []string) error {
	if p.change.Nodes = names; len(names) == 0 {
		return errors.New("name the nodes to change")
	}
	if p.change.State == api.DrainNode {
		p.change.Reason = cmp.Or(p.change.Reason, new("pbsnodes -o"))
	}
	_, err := console.Call(p.c, api.UpdateNodes, p.change)
	return err
}

func (p *pbsnodes) print(site api.SiteInfo, nodes []view.Node) error {
	running, err := console.Call(p.c, api.Jobs, api.JobQuery{Filter: api.Filter{States: []api.State{api.Running, api.Suspended}}})
	if err != nil {
		return err
	}
	var records []record
	var rows [][]string
	for _, n := range nodes {
		jobs, cores := jobsOn(n, running)
		has, used := n.Capacity(), n.InUse()
		records = append(records, nodeRecord(n, cores))
		rows = append(rows, []string{n.Name, nodeState(n), fmt.Sprint(len(jobs)), megabytes(has.Memory-used.Memory) + "/" + megabytes(has.Memory),
			fmt.Sprint(has.CPUs-used.CPUs, "/", has.CPUs), fmt.Sprint(has.GPUs-used.GPUs, "/", has.GPUs), cmp.Or(strings.Join(jobs, ","), "--")})
	}
	switch {
	case p.json:
		return printJSON(p.c, site, "nodes", records)
	case p.summary:
		printTable(p.c, []column{{"vnode", -15}, {"state", -15}, {"njobs", 5}, {"mem f/t", 12}, {"ncpus f/t", 9}, {"ngpus f/t", 9}, {"jobs", -4}}, rows)
	case p.troubled:
		for _, n := range nodes {
			p.c.Printf("%s\n", strings.TrimSpace(fmt.Sprintf("%-20s %-15s %s", n.Name, nodeState(n), console.Clean(n.Reason))))
		}
	default:
		printRecords(p.c, "", "     ", records)
	}
	return nil
}

// jobsOn returns the ids of a node's jobs, and ID/CPU for each CPU that they hold.
func jobsOn(n view.Node, running api.JobList) (jobs, cores []string) {
	for _, j := range running.Jobs {
		if share, there := j.ShareOn(n.Name); there {
			id := jobenv.PBSID(j.Ref(), running.Cluster)
			jobs = append(jobs, id)
			for cpu := range share.CPUs.All() {
				cores = append(cores, fmt.Sprint(id, "/", cpu))
			}
		}
	}
	return jobs, cores
}

func nodeState(n view.Node) string {
	var states []string
	if n.Down || !n.Responding {
		states = append(states, "down")
	}
	if n.Drain {
		states = append(states, "offline")
	}
	if n.Base() == "ALLOCATED" {
		states = append(states, "job-busy")
	}
	return cmp.Or(strings.Join(states, ","), "free")
}

// nodeRecord has the attributes of both PBS Professional and Torque.
func nodeRecord(n view.Node, cores []string) record {
	r, has, used := record{name: n.Name}, n.Capacity(), n.InUse()
	r.add("Mom", n.Name)
	r.add("state", nodeState(n))
	r.add("np", has.CPUs)
	r.add("pcpus", has.CPUs)
	r.addIf(has.GPUs > 0, "gpus", has.GPUs)
	r.add("properties", strings.Join(n.Features, ","))
	r.addIf(len(cores) > 0, "jobs", commaList(cores))
	r.add("resources_available.host", n.Name)
	r.add("resources_available.mem", megabytes(has.Memory))
	r.add("resources_available.ncpus", has.CPUs)
	r.add("resources_available.ngpus", has.GPUs)
	r.add("resources_available.Qlist", strings.Join(n.Partitions, ","))
	r.add("resources_assigned.mem", megabytes(used.Memory))
	r.add("resources_assigned.ncpus", used.CPUs)
	r.add("resources_assigned.ngpus", used.GPUs)
	r.add("comment", cmp.Or(n.Reason, n.Comment))
	return r
}

// commaList is an array in JSON, and a line with commas otherwise.
type commaList []string

func (l commaList) String() string { return strings.Join(l, ", ") }
