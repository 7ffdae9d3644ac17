package command

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/tree"
)

// eachModule calls describe for each of specs, and goes on after a failure.
func (c *call) eachModule(specs []string, describe func(tree.Module) error) (all error) {
	for _, spec := range specs {
		m, err := c.Resolve(spec)
		if err == nil {
			err = describe(m)
		}
		all = errors.Join(all, err)
	}
	return all
}

func (c *call) show(specs []string) error {
	return c.eachModule(specs, func(m tree.Module) error {
		rule := strings.Repeat("-", 67)
		fmt.Fprintf(c.out, "%s\n%s:\n\n", rule, m.File)
		defer fmt.Fprintln(c.out, rule)
		_, err := c.Inspect(m, mf.Showing, c.out)
		return err
	})
}

func (c *call) help(specs []string) error {
	if len(specs) == 0 {
		c.usage()
	}
	return c.eachModule(specs, func(m tree.Module) error {
		var text strings.Builder
		actions, err := c.Inspect(m, mf.Helping, &text)
		if text.Len() == 0 && err == nil {
			text.WriteString(strings.Join(append(whatisLines(actions), "Its file has no help."), "\n") + "\n")
		}
		fmt.Fprint(c.out, c.heading("Help for "+m.Name), text.String())
		return err
	})
}

func whatisLines(actions []mf.Action) []string {
	var lines []string
	for _, a := range actions {
		if a.Verb == mf.Whatis {
			lines = append(lines, strings.Join(strings.Fields(a.Args[0]), " "))
		}
	}
	return lines
}

func (c *call) printWhatis(name string, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(c.out, "%20s: %s\n", name, line)
	}
}

// whatis describes every version that a name covers.
func (c *call) whatis(specs []string) (all error) {
	describe := func(m tree.Module) error {
		actions, err := c.Inspect(m, mf.Scanning, io.Discard)
		c.printWhatis(m.Name, whatisLines(actions))
		return err
	}
	if len(specs) == 0 {
		specs = []string{""}
	}
	for _, spec := range specs {
		var found []tree.Entry
		for _, dir := range c.Dirs() {
			found = append(found, c.entries(dir, func(m tree.Module) bool { return m.File != "" && (spec == "" || tree.Matches(m.Name, spec)) })...)
		}
		if len(found) == 0 && spec != "" { // an alias, a hidden module, or a slip
			all = errors.Join(all, c.eachModule([]string{spec}, describe))
		}
		for _, entry := range found {
			all = errors.Join(all, describe(entry.Module))
		}
	}
	return all
}

// sighting is a module anywhere in the hierarchy.
type sighting struct {
	tree.Module
	whatis []string
	// after lists the modules to load first, to put its directory on MODULEPATH.
	after []string
}

// crawl runs every modulefile on MODULEPATH, and those in the directories that they add to it.
func (c *call) crawl() []sighting {
	var all []sighting
	dirs, after := c.Dirs(), map[string][]string{}
	for i := 0; i < len(dirs); i++ {
		for _, entry := range c.entries(dirs[i], func(m tree.Module) bool { return m.File != "" }) {
			actions, _ := c.Inspect(entry.Module, mf.Scanning, io.Discard) // a broken file still has a name
			all = append(all, sighting{entry.Module, whatisLines(actions), after[dirs[i]]})
			for _, a := range actions {
				if a.Verb != mf.PrependPath && a.Verb != mf.AppendPath || a.Args[0] != "MODULEPATH" {
					continue
				}
				for _, dir := range mf.Directories(strings.Join(a.Args[1:], ":")) {
					if !slices.Contains(dirs, dir) {
						dirs, after[dir] = append(dirs, dir), slices.Concat(after[dirs[i]], []string{entry.Name})
					}
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b sighting) int { return tree.Compare(a.Module, b.Module) })
	return all
}

func (c *call) spider(patterns []string) error {
	wants := matching(patterns, true)
	return c.report(patterns, func(s *sighting) bool {
		s.whatis = s.whatis[:min(len(s.whatis), 1)]
		return wants(s.Module)
	})
}

func (c *call) search(words []string) error {
	return c.report(words, func(s *sighting) bool {
		lacks := func(text string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(word)) })
		}
		if !lacks(s.Name) {
			return true
		}
		s.whatis = slices.DeleteFunc(s.whatis, lacks)
		return len(s.whatis) > 0
	})
}

// report prints the modules that pick wants, with the lines of description that it leaves them.
func (c *call) report(asked []string, pick func(*sighting) bool) error {
	var text strings.Builder
	last := ""
	for _, s := range c.crawl() {
		if !pick(&s) {
			continue
		}
		if s.Name != last {
			text.WriteString(s.Name + "\n")
		}
		if !c.terse {
			for _, line := range s.whatis {
				text.WriteString("    " + line + "\n")
			}
			if len(s.after) > 0 {
				text.WriteString("    module load " + strings.Join(s.after, " ") + " " + s.Name + "\n")
			}
		}
		last = s.Name
	}
	if last == "" && len(asked) > 0 {
		if c.Command == "spider" {
			return fmt.Errorf("no module has %q in its name: `module search` reads their descriptions too", strings.Join(asked, " "))
		}
		text.WriteString("No modules found.\n")
	}
	fmt.Fprint(c.out, text.String())
	return nil
}
