package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// reporter is one run of sreport.
type reporter struct {
	c         *console.Console
	style     table.Style
	unit      string
	resources []string

	period          api.Period
	format          string
	users, accounts []string
	clusters        []string
	top             int
	// sizes are the CPU counts at which the columns of a report on sizes part.
	sizes                []int64
	tree, group, counted bool

	site *site
	rows []api.ReportRow
	// capacity is what the nodes could have given in the period.
	capacity api.Use
}

// report is one that sreport can make.
type report struct {
	subject, name, help string
	print               func(*reporter) error
}

func reports() []report {
	return []report{
		{"cluster", "Utilization", "how much of the cluster was held; its size is taken to have been what it is now", (*reporter).utilization},
		{"cluster", "AccountUtilizationByUser", "each account, with its users; also tree", (*reporter).accountsByUser},
		{"cluster", "UserUtilizationByAccount", "each user's use of each account, from the largest", (*reporter).usersByAccount},
		{"user", "TopUsage", "the heaviest users; also TopCount=N, and group to join a user's accounts", (*reporter).topUsers},
		{"job", "SizesByAccount", "each account's use by size of job; also Grouping=LIST of CPU counts, and PrintJobCount", (*reporter).jobSizes},
	}
}

// Sreport runs that command, and returns its exit status.
func Sreport(args []string) int { return console.Main("sreport", args, runSreport) }

// SreportManual returns the command's tables.
func SreportManual() *console.Manual { return (&reporter{c: new(console.Console)}).manual() }

func (r *reporter) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sreport [OPTION...] REPORT [start=TIME] [end=TIME] [users=LIST] [accounts=LIST] [format=LIST]",
			Summary: "Sums up what jobs held in a period, which is yesterday unless start or end is given. Running jobs count up to now.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-t=UNIT", "seconds, minutes, hours, percent, or one with the percentage: secper, minper or hourper", r.setUnit),
				getopt.New("-T --tres=LIST", "report on these of cpu, mem, node, billing and gres/gpu, or ALL", r.setResources).Env("SREPORT_TRES"),
				getopt.Ignore("-Q --quiet", "it prints nothing but the report"),
				getopt.Ignore("-v --verbose", "there is no more to say"),
			}, console.OneCluster("-a --all_clusters", "--local", "--federation"), r.style.Options(), r.c.Common()),
		},
		Sections: func() []console.Section {
			section := console.Section{Title: "Reports"}
			for _, known := range reports() {
				section.Add(known.subject+" "+known.name, known.help)
			}
			return []console.Section{section, r.fields(nil).Section("Fields")}
		},
	}
}

func (r *reporter) setUnit(text string) error {
	if r.unit = expand(text, "seconds", "minutes", "hours", "percent", "secper", "minper", "hourper"); r.unit == "" {
		return fmt.Errorf("%.40q is not seconds, minutes, hours, percent, secper, minper or hourper", text)
	}
	return nil
}

func (r *reporter) setResources(list string) error {
	known := []string{book.CPUs, book.Memory, book.Nodes, book.Billing, book.GPUs}
	var wanted []string
	for _, item := range getopt.Split(list) {
		name := resourceName(item)
		if name != "all" && !slices.Contains(known, name) {
			return fmt.Errorf("%.40q is not one of %s", item, strings.Join(known, ", "))
		}
		wanted = append(wanted, name)
	}
	r.resources = slices.DeleteFunc(known, func(name string) bool { return !slices.Contains(wanted, name) && !slices.Contains(wanted, "all") })
	return nil
}

func runSreport(c *console.Console, args []string) error {
	r := &reporter{c: c, unit: "minutes", top: 10, sizes: []int64{50, 250, 500, 1000}}
	words, err := c.Parse(r.manual(), args)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(reports(), func(known report) bool {
		return len(words) >= 2 && short(words[0], known.subject) && short(words[1], known.name)
	})
	if at < 0 {
		return errors.New("name a report: cluster Utilization, cluster AccountUtilizationByUser, cluster UserUtilizationByAccount, user Top or job SizesByAccount")
	}
	for _, word := range words[2:] {
		if err := r.read(word); err != nil {
			return err
		}
	}
	if err := r.fetch(); err != nil {
		return err
	}
	return reports()[at].print(r)
}

func (r *reporter) read(word string) (err error) {
	key, value, _ := strings.Cut(word, "=")
	switch expand(key, "start", "end", "format", "users", "accounts", "clusters", "topcount", "tree", "group", "grouping", "printjobcount", "where") {
	case "start":
		r.period.From, err = r.c.Clock().ParsePast(value)
	case "end":
		r.period.To, err = r.c.Clock().ParsePast(value)
	case "format":
		r.format = value
	case "users":
		r.users = getopt.Split(value)
	case "accounts":
		r.accounts = lower(getopt.Split(value))
	case "clusters":
		r.clusters = getopt.Split(value)
	case "topcount":
		err = getopt.Int(&r.top, 1)(value)
	case "tree":
		r.tree = true
	case "group":
		r.group = true
	case "grouping":
		err = r.setSizes(value)
	case "printjobcount":
		r.counted = true
	case "":
		return fmt.Errorf("Unknown condition: %.60s", word)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func (r *reporter) setSizes(list string) error {
	r.sizes = nil
	for _, item := range getopt.Split(list) {
		var size int
		if err := getopt.Int(&size, 1)(item); err != nil {
			return err
		}
		r.sizes = append(r.sizes, int64(size))
	}
	slices.Sort(r.sizes)
	r.sizes = slices.Compact(r.sizes)
	return nil
}

func (r *reporter) fetch() error {
	midnight, err := r.c.Clock().ParsePast("today")
	if err != nil {
		return err
	}
	info, err := r.c.Site()
	if err != nil {
		return err
	}
	if r.period.To == 0 && r.period.From >= midnight {
		r.period.To = info.Now
	}
	r.period = api.Period{From: cmp.Or(r.period.From, midnight.Add(-units.Day)), To: cmp.Or(r.period.To, midnight)}
	if r.period.To <= r.period.From {
		return errors.New("the period is empty: start, which is yesterday unless it is given, must come before end")
	}
	for _, n := range info.Nodes {
		h, length := &n.Hardware, int64(max(0, min(r.period.To, info.Now)-r.period.From))
		r.capacity = r.capacity.Plus(api.Use{CPUs: int64(h.CPUs()), Memory: h.Memory, Nodes: 1, GPUs: int64(len(h.GPUs))}.Map(func(n int64) int64 { return n * length }))
	}
	if r.site, err = readSite(r.c); err != nil {
		return err
	}
	use, err := console.Call(r.c, api.UseReport, r.period)
	r.rows = slices.DeleteFunc(use.Rows, func(row api.ReportRow) bool {
		return !within(r.users, row.User) || !withinFold(r.clusters, r.site.Cluster) ||
			!withinFold(r.accounts, row.Account) && !r.site.Book.Within(row.Account, r.accounts...)
	})
	return err
}
