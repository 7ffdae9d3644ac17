package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/tcl"
)

type verb struct {
	names, operands, help string
	least, most           int
	run                   func(c *call, args []string) error
}

func (v verb) name() string { return strings.Fields(v.names)[0] }

func verbs() []verb {
	const many = tcl.Many
	return []verb{
		{"avail av available", "[START...]", "list the modules that can be loaded", 0, many, (*call).avail},
		{"spider", "[TEXT...]", "list modules, those that another module unlocks too", 0, many, (*call).spider},
		{"search keyword apropos key", "TEXT...", "find modules by name or description", 1, many, (*call).search},
		{"list li", "[TEXT...]", "list the loaded modules", 0, many, (*call).list},
		{"load add", "[MODULE...]", "load modules", 0, many, func(c *call, args []string) error { return c.Load(args...) }},
		{"try-load try-add", "MODULE...", "load those that exist", 1, many, (*call).tryLoad},
		{"load-any add-any", "MODULE...", "load the first that exists", 1, many, (*call).loadAny},
		{"unload rm remove del delete", "[MODULE...]", "unload modules", 0, many, func(c *call, args []string) error { return c.Unload(args...) }},
		{"switch swap sw", "[OLD] NEW", "replace one module with another", 1, 2, func(c *call, args []string) error { return c.Switch(args...) }},
		{"purge reset", "", "unload all, and put the environment back as it was", 0, 0, func(c *call, _ []string) error { return c.Purge() }},
		{"reload update refresh", "", "load all again, from their files as they now are", 0, 0, func(c *call, _ []string) error { return c.Reload() }},
		{"show display", "MODULE...", "show what loading would do", 1, many, (*call).show},
		{"whatis", "[MODULE...]", "describe modules in a line or two", 0, many, (*call).whatis},
		{"help", "[MODULE...]", "print a module's help, or this", 0, many, (*call).help},
		{"path", "MODULE", "print the path of a module's file", 1, 1, (*call).path},
		{"paths", "START", "print the paths of the files of all that start so", 1, 1, (*call).paths},
		{"use", "DIR...", "add directories to MODULEPATH", 0, many, (*call).use},
		{"unuse", "DIR...", "take directories off MODULEPATH", 1, many, (*call).unuse},
		{"prepend-path", "VARIABLE ENTRY...", "add to the front of a path", 2, many, editPath(mf.PrependPath)},
		{"append-path", "VARIABLE ENTRY...", "add to the end of a path", 2, many, editPath(mf.AppendPath)},
		{"remove-path", "VARIABLE ENTRY...", "take from a path", 2, many, editPath(mf.RemovePath)},
		{"is-loaded", "[MODULE...]", "succeed if one of them is loaded", 0, many, ask(func(c *call, spec string) bool { return len(c.Loaded(spec)) > 0 })},
		{"is-avail", "MODULE...", "succeed if one of them exists", 1, many, ask(func(c *call, spec string) bool { return c.Available(spec) != "" })},
		{"is-used", "DIR...", "succeed if one of them is on MODULEPATH", 1, many, ask((*call).isUsed)},
		{"is-saved", "COLLECTION...", "succeed if one of them exists", 1, many, ask(func(c *call, name string) bool { return slices.Contains(c.Collections(), name) })},
		{"info-loaded", "MODULE", "print the loaded modules of that name", 1, 1, func(c *call, args []string) error { c.print(c.Loaded(args[0])...); return nil }},
		{"save", "[COLLECTION]", "remember what is loaded", 0, 1, func(c *call, args []string) error { return c.Save(operand(args, "default")) }},
		{"restore", "[COLLECTION]", "load that again, in place of what is loaded", 0, 1, func(c *call, args []string) error { return c.Restore(operand(args, "default")) }},
		{"savelist", "", "list the collections", 0, 0, func(c *call, _ []string) error { c.numbered("Named collections", c.Collections()); return nil }},
		{"saveshow describe", "[COLLECTION]", "show a collection", 0, 1, onCollection((*call).showFile)},
		{"saverm disable", "[COLLECTION]", "delete a collection", 0, 1, onCollection(func(_ *call, file string) error { return os.Remove(file) })},
	}
}

func verbNamed(word string) *verb {
	for _, v := range verbs() {
		if slices.Contains(strings.Fields(v.names), word) {
			return &v
		}
	}
	return nil
}

func verbNames() []string {
	var names []string
	for _, v := range verbs() {
		names = append(names, v.name())
	}
	return append(names, "swap", "display", "keyword")
}

// print writes lines on the shell's standard output.
func (c *call) print(lines ...string) {
	for _, line := range lines {
		c.printed.WriteString(c.Shell.Print(line))
	}
}

func (c *call) tryLoad(specs []string) error {
	var err error
	for _, spec := range specs {
		if c.Available(spec) != "" {
			err = errors.Join(err, c.Load(spec))
		}
	}
	return err
}

func (c *call) loadAny(specs []string) error {
	if slices.ContainsFunc(specs, func(spec string) bool { return len(c.Loaded(spec)) > 0 }) {
		return nil
	}
	return c.Load(specs[max(slices.IndexFunc(specs, func(spec string) bool { return c.Available(spec) != "" }), 0)])
}

func (c *call) path(specs []string) error {
	m, err := c.Resolve(specs[0])
	if err == nil {
		c.print(m.File)
	}
	return err
}

func (c *call) paths(patterns []string) error {
	for _, dir := range c.Dirs() {
		for _, entry := range c.entries(dir, matching(patterns, false)) {
			if entry.File != "" {
				c.print(entry.File)
			}
		}
	}
	return nil
}

func (c *call) use(args []string) error {
	dirs := mf.Directories(strings.Join(args, ":"))
	if len(dirs) == 0 {
		c.numbered("Directories of modulefiles", c.Dirs())
		return nil
	}
	where := mf.PrependPath
	if c.atEnd {
		where = mf.AppendPath
	}
	return editPath(where)(c, append([]string{"MODULEPATH"}, dirs...))
}

// unuse removes each directory however MODULEPATH spells it.
func (c *call) unuse(args []string) error {
	dirs := mf.Directories(strings.Join(args, ":"))
	entries := slices.DeleteFunc(strings.Split(c.Session.Env()["MODULEPATH"], ":"), func(entry string) bool {
		return entry == "" || !slices.Contains(dirs, mf.Directories(entry)[0])
	})
	if len(entries) == 0 {
		return nil
	}
	return editPath(mf.RemovePath)(c, append([]string{"MODULEPATH"}, entries...))
}

func (c *call) isUsed(list string) bool {
	return slices.ContainsFunc(mf.Directories(list), func(dir string) bool { return slices.Contains(c.Dirs(), dir) })
}

func editPath(how mf.Verb) func(*call, []string) error {
	return func(c *call, args []string) error {
		return c.EditPath(mf.Action{Verb: how, Args: args, Separator: c.separator})
	}
}

// ask makes a verb that answers by its status. With no operand it asks about the empty one.
func ask(holds func(c *call, operand string) bool) func(*call, []string) error {
	return func(c *call, args []string) error {
		if len(args) == 0 && holds(c, "") || slices.ContainsFunc(args, func(arg string) bool { return holds(c, arg) }) {
			return nil
		}
		return errNo
	}
}

func onCollection(run func(c *call, file string) error) func(*call, []string) error {
	return func(c *call, args []string) error {
		name := operand(args, "default")
		if !slices.Contains(c.Collections(), name) {
			return fmt.Errorf("there is no collection %q: `module savelist` lists them", name)
		}
		file, err := c.CollectionFile(name)
		if err != nil {
			return err
		}
		return run(c, file)
	}
}

func (c *call) showFile(file string) error {
	text, err := tcl.ReadScript(file)
	fmt.Fprintf(c.out, "%s:\n%s", file, text)
	return err
}
