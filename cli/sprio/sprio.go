// Package sprio lists the parts of waiting jobs' priorities.
package sprio

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
)

type options struct {
	c                                  *console.Console
	filter                             api.Filter
	targets                            view.Targets
	format, order                      string
	noHeads, long, normalised, weights bool
}

// Main runs the command, and returns its exit status.
func Main(args []string) int { return console.Main("sprio", args, Run) }

// Manual returns the command's tables.
func Manual() *console.Manual { return (&options{c: new(console.Console)}).manual() }

func (o *options) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sprio [OPTION...]",
			Summary: "Lists the jobs that wait only for their turn, with the parts of their priority. It is the sum of those, less NICE.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-j --jobs --job=LIST", "list only these jobs", o.targets.Add),
				getopt.New("-u --user --users=LIST", "list only these users' jobs", getopt.List(&o.filter.Users)),
				getopt.New("-p --partition=LIST", "list only the jobs in these partitions", getopt.List(&o.filter.Partitions)),
				getopt.New("-o --format=FORMAT", "columns as %[.][WIDTH]LETTER among other text", getopt.String(&o.format)).Env("SPRIO_FORMAT"),
				getopt.New("-S --sort=KEYS", "sort by these letters, each reversed by a minus", getopt.String(&o.order)),
				getopt.New("-l --long", "show more fields", getopt.Flag(&o.long)),
				getopt.New("-n --norm", "show each part from 0 to 1, before its weight", getopt.Flag(&o.normalised)),
				getopt.New("-w --weights", "show the weights, which are settings under priority", getopt.Flag(&o.weights)),
				getopt.New("-h --noheader", "leave the heads out", getopt.Flag(&o.noHeads)),
				getopt.Ignore("-v --verbose", "there is no more to say"),
			}, console.OneCluster("--local", "--federation", "--sibling"), o.c.Common()),
		},
		Sections: func() []console.Section { return []console.Section{fields(settings.Priority{}).Section("Fields")} },
	}
}

// row is a job in one of its partitions. With no job, it holds the weights.
type row struct {
	view.Job
	partition string
	points    api.Points
}

// Run is the command's body.
func Run(c *console.Console, args []string) error {
	o := &options{c: c}
	operands, err := c.Parse(o.manual(), args)
	if err != nil {
		return err
	} else if len(operands) > 0 {
		return fmt.Errorf("Unrecognized option: %.60s", operands[0])
	}
	site, err := c.Site()
	if err = cmp.Or(err, c.CheckCluster(site.Settings.Cluster)); err != nil {
		return err
	}
	w := site.Settings.Priority
	all, rows := fields(w), []row{{points: api.Points{FairShare: w.FairShare, QOS: w.QOS, Partition: w.Partition, Age: w.Age, Short: w.Short}}}
	if !o.weights {
		if rows, err = o.fetch(); err != nil {
			return err
		}
		if len(rows) == 0 && len(o.targets)+len(o.filter.Users) > 0 {
			c.Printf("Unable to find jobs matching user/id(s) specified\n")
			return nil
		}
		if err := all.Sort(rows, o.order); err != nil {
			return err
		}
	}
	layout, err := all.ParseLetters(cmp.Or(o.format, o.usualFormat()))
	if err != nil {
		c.Errorf("%v", err)
	}
	layout.Print(c.Out, rows, !o.noHeads)
	return nil
}

func (o *options) usualFormat() string {
	switch {
	case o.normalised && o.long:
		return "%.15i %9r %.8u %10y %10a %10b %10f %10j %10p %10q %10l"
	case o.normalised:
		return "%.15i %9r %10y %10a %10f %10p %10q %10l"
	case o.long:
		return "%.15i %9r %.8u %.10Y %.10S %.10A %.10B %.10F %.10J %.10P %.10Q %.11N %.20T %.10L"
	}
	return "%.15i %9r %.10Y %.10S %.10A %.10F %.10P %.10Q %.10L"
}

func (o *options) fetch() (rows []row, err error) {
	o.filter.States = []api.State{api.Pending}
	list, err := console.Call(o.c, api.Jobs, api.JobQuery{Filter: o.filter})
	for _, j := range view.Jobs(list) {
		named := slices.ContainsFunc(o.targets, func(t view.Target) bool { return t.Matches(j.Job) })
		if j.Eligible == 0 || j.Eligible > j.Now || len(o.targets) > 0 && !named {
			continue
		}
		for _, name := range j.Spec.Partitions {
			if len(o.filter.Partitions) == 0 || slices.Contains(o.filter.Partitions, name) {
				rows = append(rows, row{j, name, j.Points})
			}
		}
	}
	return rows, err
}

// ofJob leaves a field empty in the row of weights.
func ofJob(f table.Field[row]) table.Field[row] {
	text := f.Text
	f.Text = func(r row) string {
		if r.Job.Job != nil {
			return text(r)
		} else if f.Letter == 'i' {
			return "Weights"
		}
		return ""
	}
	return f
}

func fields(weights settings.Priority) table.Fields[row] {
	fraction := func(part, whole int) string {
		return strconv.FormatFloat(float64(part)/float64(max(1, whole)), 'f', 7, 64)
	}
	priority := func(r row) int64 { return int64(r.Priority) }
	all := table.Fields[row]{
		table.Number("%i", "JOBID", "the job's id", func(r row) api.JobID { return r.ID }),
		table.New("%r", "PARTITION", "a partition that it waits in", func(r row) string { return r.partition }),
		table.New("%u", "USER", "its owner", func(r row) string { return r.User.Name }),
		table.New("%o", "ACCOUNT", "its account", func(r row) string { return r.Spec.Account }),
		table.New("%n", "QOSNAME", "its QOS", func(r row) string { return r.Spec.QOS }),
		table.New("%c", "CLUSTER", "the cluster's name", func(r row) string { return r.Cluster }),
		table.Number("%N", "NICE", "its --nice", func(r row) int { return r.Spec.Nice }),
		table.Number("%Y", "PRIORITY", "its priority", priority),
		table.New("%y", "PRIORITY", "that from 0 to 1", func(r row) string { return fmt.Sprintf("%.8f", float64(r.Priority)/math.MaxUint32) }).By(priority),
		table.Number("%S", "SITE", "what every job starts from, unless its priority was set", func(r row) int { return r.Priority - r.points.Sum() + r.Spec.Nice }),
		table.Fixed[row]("%B", "ASSOC", "0"), table.Fixed[row]("%b", "ASSOC", "0.0000000"),
		table.Fixed[row]("%J", "JOBSIZE", "0"), table.Fixed[row]("%j", "JOBSIZE", "0.0000000"),
		table.Fixed[row]("%T", "TRES", ""), table.Fixed[row]("%t", "TRES", ""),
	}
	for i := range all {
		all[i] = ofJob(all[i])
	}
	part := func(letters, head, what string, weight int, points func(api.Points) int) {
		get := func(r row) int64 { return int64(points(r.points)) }
		all = append(all, table.Number("%"+letters[:1], head, "the points for "+what, get),
			table.New("%"+letters[1:], head, "those for "+what+", from 0 to 1", func(r row) string { return fraction(points(r.points), weight) }).By(get))
	}
	part("Aa", "AGE", "its wait", weights.Age, func(p api.Points) int { return p.Age })
	part("Ff", "FAIRSHARE", "fair share", weights.FairShare, func(p api.Points) int { return p.FairShare })
	part("Pp", "PARTITION", "the best of its partitions", weights.Partition, func(p api.Points) int { return p.Partition })
	part("Qq", "QOS", "its QOS", weights.QOS, func(p api.Points) int { return p.QOS })
	part("Ll", "SHORT", "a short time limit", weights.Short, func(p api.Points) int { return p.Short })
	return all
}
