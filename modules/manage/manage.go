// Package manage is `sitebox module`, which edits the cluster's catalogue.
// It reads prefixes and runs scripts as the caller, and sends the scheduler only finished files.
package manage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/modules/catalogue"
	"sitebox/modules/environ"
	"sitebox/modules/shell"
	"sitebox/modules/tcl"
)

// Process is what a run of the command sees of the world.
type Process struct {
	Env            environ.Map
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Interactive means that someone is there to answer a question.
	Interactive bool
	Scheduler   wire.Caller
	// Copy is the directory of this node's copy of the catalogue.
	Copy string
}

type subcommand struct {
	name, operands, summary string
	// run parses args with cmd, once it has added its own options.
	run func(p Process, cmd *getopt.Command, args []string) error
}

func subcommands() []subcommand {
	return []subcommand{
		{"add", "NAME/VERSION --prefix DIR | --script FILE [ARG...] | --file FILE", "Adds a module for every node.", Process.add},
		{"remove", "NAME/VERSION...", "Removes modules. The software itself stays.", Process.remove},
		{"default", "NAME/VERSION", "Makes a version the one that `module load NAME` loads.", Process.makeDefault},
		{"list", "", "Lists the catalogue, and what this node lacks.", Process.list},
		{"scan", "[DIR...]", "Offers modules for the CUDA toolkits, conda, MPIs, compilers and MATLAB installed here.", Process.scan},
	}
}

// Run runs the command, and returns its exit status.
func (p Process) Run(args []string) int {
	err := p.dispatch(args)
	if err == nil {
		return 0
	}
	fmt.Fprintln(p.Stderr, "sitebox module:", shell.Printable(verb.Explain(err)))
	return 1
}

func (p Process) dispatch(args []string) error {
	word := tcl.Arg(args, 0, "help")
	var names []string
	help := "Usage: sitebox module VERB ...\n\nEdits the cluster's catalogue of software. To use a module, type `module load NAME`.\n\n"
	for _, v := range subcommands() {
		if v.name == word {
			cmd := &getopt.Command{Usage: strings.TrimSpace("sitebox module " + v.name + " " + v.operands), Summary: v.summary}
			err := v.run(p, cmd, args[1:])
			if errors.Is(err, getopt.ErrHelp) {
				_, err = io.WriteString(p.Stdout, cmd.Help())
			}
			return err
		}
		names, help = append(names, v.name), help+getopt.HelpEntry(v.name+" "+v.operands, v.summary)
	}
	if word == "help" || word == "--help" || word == "-h" {
		_, err := io.WriteString(p.Stdout, help)
		return err
	}
	if nearest := getopt.Nearest(word, names); nearest != "" {
		return fmt.Errorf("there is no verb %q: did you mean %s?", word, nearest)
	}
	return fmt.Errorf("there is no verb %q: there are %s; to use modules, type `module %s`", word, strings.Join(names, ", "), word)
}

// operands parses args, and checks how many operands there are.
func operands(cmd *getopt.Command, args []string, least, most int) ([]string, error) {
	args, err := cmd.Parse(args)
	if err == nil && (len(args) < least || len(args) > most) {
		err = errors.New("usage: " + cmd.Usage)
	}
	return args, err
}

// draft is the catalogue as it was read, and an edit of it.
type draft struct {
	files catalogue.Files
	api.CatalogueEdit
}

func (p Process) read() (*draft, error) {
	c, err := api.ReadCatalogue.Call(context.Background(), p.Scheduler, wire.None{})
	return &draft{c.Files, api.CatalogueEdit{Put: map[string][]byte{}}}, err
}

// commit sends the edit, and gives this node's copy time to follow, so that the caller's next command can use it.
func (p Process) commit(d *draft) error {
	if _, err := api.EditCatalogue.Call(context.Background(), p.Scheduler, d.CatalogueEdit); err != nil {
		return err
	}
	behind := func(file string) bool {
		have, err := os.ReadFile(filepath.Join(p.Copy, file))
		want, stays := d.Put[file]
		return stays != (err == nil) || !bytes.Equal(have, want)
	}
	files := slices.AppendSeq(slices.Clone(d.Remove), maps.Keys(d.Put))
	for deadline := time.Now().Add(10 * time.Second); slices.ContainsFunc(files, behind); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Fprintln(p.Stderr, "The scheduler has the change, but it has not reached this node yet.")
			break
		}
	}
	return nil
}

func (d *draft) modules() []string {
	var names []string
	for file := range d.files {
		if name := catalogue.ModuleName(file); name != "" {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, tcl.CompareDictionary)
	return names
}

// require fails unless the catalogue has a module of exactly that name.
func (d *draft) require(name string) error {
	all := d.modules()
	versions := slices.DeleteFunc(slices.Clone(all), func(other string) bool { return !strings.HasPrefix(other, name+"/") })
	switch nearest := getopt.Nearest(name, all); {
	case slices.Contains(all, name):
		return nil
	case len(versions) > 0:
		return fmt.Errorf("name a version: %s", strings.Join(versions, ", "))
	case nearest != "":
		return fmt.Errorf("the catalogue has no %q: did you mean %s?", name, nearest)
	}
	return fmt.Errorf("the catalogue has no %q: `sitebox module list` shows what it has", name)
}

// drop removes a module's own files.
func (d *draft) drop(name string) {
	for _, file := range []string{name, name + ".lua", catalogue.NeedsFile(name)} {
		if _, has := d.files[file]; has {
			d.Remove = append(d.Remove, file)
		}
	}
}

// defaultRules returns the files that make a module the default, one for each level of its name.
func defaultRules(name string) catalogue.Files {
	rules := catalogue.Files{}
	for ; strings.Contains(name, "/"); name = path.Dir(name) {
		rules[path.Dir(name)+"/.modulerc"] = []byte("#%Module1.0\n" + tcl.List("module-version", name, "default") + "\n")
	}
	return rules
}

// rulesFor returns those of a module's defaultRules that the catalogue has.
func (d *draft) rulesFor(name string) []string {
	rules := defaultRules(name)
	maps.DeleteFunc(rules, func(file string, text []byte) bool { return !bytes.Equal(d.files[file], text) })
	return slices.Sorted(maps.Keys(rules))
}

func (d *draft) isDefault(name string) bool { return len(d.rulesFor(name)) == strings.Count(name, "/") }

func (d *draft) setDefault(name string) { maps.Copy(d.Put, defaultRules(name)) }

// edit changes each module that the operands name, which must exist, and then says so.
func (p Process) edit(names []string, change func(d *draft, name string), done string) error {
	d, err := p.read()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := d.require(name); err != nil {
			return err
		}
		change(d, name)
	}
	if err := p.commit(d); err != nil {
		return err
	}
	_, err = fmt.Fprintf(p.Stdout, done, strings.Join(names, ", "))
	return err
}

func (p Process) remove(cmd *getopt.Command, args []string) error {
	names, err := operands(cmd, args, 1, tcl.Many)
	if err != nil {
		return err
	}
	return p.edit(names, func(d *draft, name string) {
		if d.drop(name); slices.Contains(d.rulesFor(name), path.Dir(name)+"/.modulerc") {
			d.Remove = append(d.Remove, d.rulesFor(name)...)
		}
	}, "Removed %s.\n")
}

func (p Process) makeDefault(cmd *getopt.Command, args []string) error {
	names, err := operands(cmd, args, 1, 1)
	if err != nil {
		return err
	}
	return p.edit(names, (*draft).setDefault, "%s is now the default.\n")
}

func (p Process) list(cmd *getopt.Command, args []string) error {
	if _, err := operands(cmd, args, 0, 0); err != nil {
		return err
	}
	d, err := p.read()
	if err != nil {
		return err
	}
	names := d.modules()
	if len(names) == 0 {
		_, err := fmt.Fprintln(p.Stdout, "The catalogue is empty. `sitebox module scan` offers what is installed here.")
		return err
	}
	missing := catalogue.Missing(p.Copy, names)
	table := tabwriter.NewWriter(p.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODULE\tHERE\tNEEDS")
	for _, name := range names {
		label, here := name, "present"
		if d.isDefault(name) {
			label += " (default)"
		}
		if missing[name] != "" {
			here = "missing"
		}
		needs := strings.Join(catalogue.Needs(d.files[catalogue.NeedsFile(name)]), " ")
		fmt.Fprintln(table, shell.Printable(label+"\t"+here+"\t"+needs))
	}
	return table.Flush()
}
