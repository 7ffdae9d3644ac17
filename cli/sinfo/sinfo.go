// Package sinfo lists partitions and nodes.
//
// A line stands for all the nodes that the columns on show cannot tell apart.
package sinfo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/slurmjson"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

// group is a line: some nodes, and the first partition in which they were met.
type group struct {
	partition view.Partition
	nodes     []view.Node
}

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("sinfo", args, Run) }

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := &options{c: c}
	operands, err := c.Parse(o.manual(), args)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return fmt.Errorf("Unrecognized option: %.40s (put -p before a partition, or -n before nodes)", operands[0])
	}
	return c.Repeat(o.interval, o.show)
}

func (o *options) show() error {
	site, err := o.c.Site()
	if err != nil {
		return console.Baref("slurm_load_partitions: %w", err)
	}
	if err := o.c.CheckCluster(site.Settings.Cluster); err != nil {
		return err
	}
	if o.json {
		return o.showJSON(site)
	}
	if !o.noHeads {
		o.c.PrintTitle(site.Settings.Cluster, site.Now, o.long || o.interval > 0)
	}
	if o.reservations {
		o.showReservations(site)
		return nil
	}
	fields := o.fields(site.Settings.Cluster)
	layout := fields.all().Layout(o.c, o.format, o.usualFormat())
	groups := o.group(site, fields, layout)
	if err := fields.sortable(o.sortOrder()).Sort(groups, strings.ReplaceAll(o.sortOrder(), "#", "")); err != nil {
		o.c.Errorf("%v", err)
	}
	layout.Print(o.c.Out, groups, !o.noHeads)
	return nil
}

func (o *options) showJSON(site api.SiteInfo) error {
	fields := o.fields(site.Settings.Cluster)
	layout, err := fields.all().ParseNames("Partition,StateComplete,Features,Gres,GresUsed,AllocMem,Reason,TimeStamp,User,Comment")
	if err != nil {
		return err
	}
	groups := slices.DeleteFunc(o.group(site, fields, layout), func(g group) bool { return len(g.nodes) == 0 })
	return slurmjson.Print(o.c, site.Settings.Cluster, "sinfo",
		slurmjson.Each(groups, func(g group) slurmjson.Object { return slurmjson.Group(g.partition, g.nodes) }))
}

func (o *options) usualFormat() string {
	switch {
	case o.summary:
		return "%#P %.5a %.10l %.16F %N"
	case o.byNode && o.long:
		return "%#N %.6D %.#P %.11T %#c %.8z %.6m %.8d %.6w %.8f %20E"
	case o.byNode:
		return "%#N %.6D %.#P %6t"
	case o.reasons && o.long:
		return "%20E %12U %19H %6t %N"
	case o.reasons:
		return "%20E %9u %19H %N"
	case o.long:
		return "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %.11i %N"
	}
	return "%#P %.5a %.10l %.6D %.6t %N"
}

func (o *options) sortOrder() string {
	if o.byNode {
		return cmp.Or(o.order, "N")
	}
	return cmp.Or(o.order, "#P,-t")
}

// group sorts the chosen nodes into lines. Where partitions are on show, one with no such node has a line too.
func (o *options) group(site api.SiteInfo, fields fieldSets, layout table.Layout[group]) []group {
	ofPartition, ofNode := shown(layout, fields.partition), shown(layout, fields.distinct)
	if o.exact {
		ofNode = append(ofNode, shown(layout, fields.measured)...)
	}
	var groups []group
	places := map[string]int{}
	place := func(key string, p view.Partition) *group {
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, group{partition: p})
		}
		return &groups[places[key]]
	}
	for _, p := range o.chosenPartitions(site) {
		nodes := slices.DeleteFunc(slices.Clone(p.Members), func(n view.Node) bool { return !o.wants(n) })
		if len(nodes) == 0 && len(ofPartition) > 0 && !o.byNode && !o.reasons {
			place(describe(group{partition: p}, ofPartition), p)
		}
		for _, n := range nodes {
			alone := group{p, []view.Node{n}}
			key := describe(alone, ofPartition) + "\n" + describe(alone, ofNode)
			if o.byNode {
				key = p.Name + "\n" + n.Name
			}
			g := place(key, p)
			g.nodes = append(g.nodes, n)
		}
	}
	for i := range groups { // a node may have come by way of several partitions
		slices.SortFunc(groups[i].nodes, func(a, b view.Node) int { return hostlist.Compare(a.Name, b.Name) })
		groups[i].nodes = slices.Compact(groups[i].nodes)
	}
	return groups
}

func (o *options) chosenPartitions(site api.SiteInfo) []view.Partition {
	return slices.DeleteFunc(view.Partitions(site), func(p view.Partition) bool {
		if len(o.partitions) > 0 {
			return !slices.Contains(o.partitions, p.Name)
		}
		return !o.all && !o.c.InAny(p.AllowGroups)
	})
}

// shown returns those of fields that the layout has.
func shown(layout table.Layout[group], fields table.Fields[group]) table.Fields[group] {
	return slices.DeleteFunc(slices.Clone(fields), func(f table.Field[group]) bool {
		return !slices.ContainsFunc(layout.Columns, func(c table.Column[group]) bool { return c.Names[0] == f.Names[0] })
	})
}

func describe(g group, fields table.Fields[group]) string {
	var key strings.Builder
	for _, f := range fields {
		key.WriteString(strconv.Quote(f.Text(g)))
	}
	return key.String()
}
