package command

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/modules/catalogue"
	mf "sitebox/modules/modulefile"
	"sitebox/modules/tcl"
	"sitebox/modules/tree"
)

// matching picks modules by the start of their names or, as Lmod does with its own, by any part. Case does not count.
func matching(patterns []string, anywhere bool) func(tree.Module) bool {
	return func(m tree.Module) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
			if tree.Matches(m.Name, pattern) {
				return true
			} else if anywhere || m.IsLua() {
				pattern = "*" + pattern
			}
			return tcl.Match(strings.ToLower(pattern)+"*", strings.ToLower(m.Name))
		})
	}
}

// entries lists a directory, and reports a fault in its .modulerc files without failing.
func (c *call) entries(dir string, wants func(tree.Module) bool) []tree.Entry {
	entries, err := c.Tree.List(dir, tree.Filter{Wants: wants, Hidden: c.all})
	if err != nil {
		fmt.Fprintf(c.Messages, "module: %v\n", err)
	}
	return entries
}

func (c *call) avail(patterns []string) error {
	var text strings.Builder
	anyMissing := false
	for _, dir := range c.Dirs() {
		entries := c.entries(dir, matching(patterns, c.contains))
		if c.defaults {
			entries = slices.DeleteFunc(entries, func(e tree.Entry) bool { return c.Available(mf.ShortName(e.Name)) != e.Name })
		}
		if c.latest {
			entries = highestOfEach(entries)
		}
		switch {
		case len(entries) == 0:
		case c.terse:
			text.WriteString(dir + ":\n" + strings.Join(terseLabels(entries), "\n") + "\n")
		default:
			labels, missing := c.labels(dir, entries)
			anyMissing = anyMissing || missing
			text.WriteString(c.heading(dir) + columns(labels, c.Width) + "\n")
		}
	}
	switch {
	case anyMissing:
		text.WriteString("<missing>: not installed on this node. A job can ask for a node that has it: --constraint=module:NAME\n")
	case text.Len() == 0 && !c.terse:
		text.WriteString("No modules found. `module spider TEXT` looks further.\n")
	}
	fmt.Fprint(c.out, text.String())
	return nil
}

func highestOfEach(sorted []tree.Entry) []tree.Entry {
	slices.Reverse(sorted)
	sorted = slices.CompactFunc(sorted, func(a, b tree.Entry) bool { return mf.ShortName(a.Name) == mf.ShortName(b.Name) })
	slices.Reverse(sorted)
	return sorted
}

// terseLabels are for programs, which know only these two marks.
func terseLabels(entries []tree.Entry) []string {
	labels := make([]string, len(entries))
	for i, e := range entries {
		if labels[i] = e.Name; e.Default {
			labels[i] += "(default)"
		} else if e.AliasOf != "" {
			labels[i] += "(@)"
		}
	}
	return labels
}

func (c *call) labels(dir string, entries []tree.Entry) (labels []string, anyMissing bool) {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	missing, loaded := catalogue.Missing(dir, names), c.Loaded("")
	labels = terseLabels(entries)
	for i, e := range entries {
		if e.AliasOf != "" {
			labels[i] = e.Name + " -> " + e.AliasOf
		}
		if slices.Contains(loaded, e.Name) {
			labels[i] += " <loaded>"
		}
		if missing[e.Name] != "" {
			labels[i] += " <missing>"
		}
	}
	return labels, len(missing) > 0
}

func (c *call) heading(title string) string {
	rule := strings.Repeat("-", max(min(c.Width, 200)-len(title)-2, 6)/2)
	return rule + " " + title + " " + rule + "\n"
}

// columns lays labels out downwards, in as many columns as fit.
func columns(labels []string, width int) string {
	for count := min(len(labels), width/4+1); ; count-- {
		rows := (len(labels) + count - 1) / count
		var widths []int
		total := -2
		for column := range slices.Chunk(labels, rows) {
			widest := len(slices.MaxFunc(column, func(a, b string) int { return len(a) - len(b) })) + 2
			widths, total = append(widths, widest), total+widest
		}
		if total > width && count > 1 {
			continue
		}
		var text strings.Builder
		for row := range rows {
			for i := row; i < len(labels); i += rows {
				if text.WriteString(labels[i]); i+rows < len(labels) {
					text.WriteString(strings.Repeat(" ", widths[i/rows]-len(labels[i])))
				}
			}
			text.WriteByte('\n')
		}
		return text.String()
	}
}

func (c *call) list(patterns []string) error {
	wants := matching(patterns, true)
	names := slices.DeleteFunc(c.Loaded(""), func(name string) bool { return !wants(tree.Module{Name: name}) })
	if len(names) == 0 {
		fmt.Fprintln(c.out, "No Modulefiles Currently Loaded.")
	} else {
		c.numbered("Currently Loaded Modulefiles", names)
	}
	if len(c.Inactive()) > 0 && !c.terse {
		c.numbered("Inactive Modules", c.Inactive())
	}
	return nil
}

func (c *call) numbered(title string, names []string) {
	switch {
	case len(names) == 0:
		fmt.Fprintf(c.out, "No %s.\n", strings.ToLower(title))
	case c.terse:
		fmt.Fprintf(c.out, "%s:\n%s\n", title, strings.Join(names, "\n"))
	default:
		labels := make([]string, len(names))
		for i, name := range names {
			labels[i] = fmt.Sprintf("%2d) %s", i+1, name)
		}
		fmt.Fprintf(c.out, "%s:\n%s", title, columns(labels, c.Width))
	}
}
