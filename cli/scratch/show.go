package scratch

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// show prints a row for each user and disk, and then the rules. With a name, it leaves other users out.
func show(out io.Writer, report api.ScratchReport, only string) error {
	totals := report.Totals()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(totals)), func(name string) bool { return only != "" && name != only })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(names) == 0 {
		fmt.Fprintln(table, "There is no $SCRATCH to show yet. A user's first job makes one, and so does `sitebox scratch path`.")
	} else {
		fmt.Fprintln(table, "USER\tNODES\tUSED\tFILES\tQUOTA\tNEXT PURGE")
	}
	var anyOver bool
	for _, name := range names {
		quota, over := share(totals[name], report.Rules.Quota)
		anyOver = anyOver || over
		for _, disk := range report.Disks {
			for _, use := range disk.Uses {
				if use.User == name {
					fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n",
						console.Clean(name), hostlist.Fold(disk.Nodes), units.RoughBytes(use.Bytes), use.Files, quota, nextPurge(use))
					quota = "" // it is about all the user's rows together
				}
			}
		}
	}
	fmt.Fprintln(table)
	for _, line := range notes(report, anyOver) {
		fmt.Fprintln(table, console.Clean(line))
	}
	return table.Flush()
}

func share(used int64, quota settings.Space) (text string, over bool) {
	if quota == 0 {
		return "none", false
	}
	if text = fmt.Sprintf("%s of %s", units.RoughBytes(used), quota); used > quota.Bytes() {
		return text + ": OVER", true
	}
	return text, false
}

func nextPurge(use api.ScratchUse) string {
	if use.Due == 0 {
		return "-"
	}
	when := "on " + use.Due.Std().Format("2006-01-02 15:04")
	if use.Due.Std().Before(time.Now()) {
		when = "once no job of the user's runs there"
	}
	return amount(use.Doomed) + " " + when
}

func amount(t api.Tally) string {
	if t.Files == 1 {
		return fmt.Sprintf("1 file (%s)", units.RoughBytes(t.Bytes))
	}
	return fmt.Sprintf("%d files (%s)", t.Files, units.RoughBytes(t.Bytes))
}

func notes(report api.ScratchReport, anyOver bool) (lines []string) {
	for _, disk := range report.Disks {
		switch nodes := hostlist.Fold(disk.Nodes); {
		case disk.Trouble != "":
			lines = append(lines, fmt.Sprintf("The figures of %s may be incomplete: %s", nodes, disk.Trouble))
		case len(disk.Nodes) > 1:
			lines = append(lines, fmt.Sprintf("%s is one disk, which %s share.", disk.Root, nodes))
		case len(disk.Uses) > 0:
			lines = append(lines, fmt.Sprintf("%s has its own, in %s.", nodes, disk.Root))
		}
	}
	if len(report.Silent) > 0 {
		lines = append(lines, "Not counted, for want of an answer: "+hostlist.Fold(report.Silent)+".")
	}
	if anyOver {
		lines = append(lines, "New jobs of a user who is over the quota wait. `sitebox scratch purge PATH` removes files on any node.")
	}
	rules := report.Rules
	if rules.PurgeAfter == 0 {
		return append(lines, "Nothing is purged by age.")
	}
	return append(lines, fmt.Sprintf("Files unused for %s are purged, after a warning of %s. `sitebox scratch purge --dry-run` lists them.",
		rules.PurgeAfter, settings.Span(rules.Warning())))
}
