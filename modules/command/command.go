// Package command is `modulecmd SHELL VERB ...`, which the shell function `module` calls.
//
// Standard output is code for SHELL to run, and ends by setting its status.
// All that is meant for a person goes to standard error.
package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"sitebox/internal/getopt"
	"sitebox/modules/environ"
	"sitebox/modules/hook"
	"sitebox/modules/modulefile"
	"sitebox/modules/session"
	"sitebox/modules/shell"
)

// Process is what a run of the command sees of the world.
type Process struct {
	Env            environ.Map
	Stdout, Stderr io.Writer
	// Width is the number of columns that listings may fill.
	Width int
	// Node returns this node's directory, for an environment that does not name it.
	Node func() hook.Root
}

// call is one run of the command.
type call struct {
	Process
	*session.Session
	options session.Options
	// out takes messages and listings, and printed the statements that write to the shell's standard output.
	out     io.Writer
	printed strings.Builder

	terse, all, atEnd, defaults, latest, contains, quiet, version bool
	separator                                                     string
}

// errNo is the answer no to a question, which needs no words.
var errNo = errors.New("no")

// Run runs the command, and returns its exit status.
func (p Process) Run(args []string) int {
	c := &call{Process: p, out: printable{p.Stderr}}
	if len(args) > 0 {
		c.options.Shell = shell.Named(args[0])
	}
	var err error
	switch {
	case len(args) == 2 && args[0] == "complete":
		c.complete(args[1])
		return 0
	case c.options.Shell != nil:
		err = c.run(args[1:])
	case len(args) > 0 && (args[0] == "--version" || args[0] == "-V"):
		c.printVersion()
	case len(args) > 0 && (args[0] == "--help" || args[0] == "-h"):
		c.usage()
	default:
		err = fmt.Errorf("type `module`, or give modulecmd the shell that will run its output: %s", shell.Names)
	}
	if err != nil && !errors.Is(err, errNo) {
		fmt.Fprintf(c.out, "module: %v\n", err)
	}
	if c.Session != nil {
		fmt.Fprint(p.Stdout, c.Code(), c.printed.String())
	}
	if c.options.Shell != nil {
		fmt.Fprint(p.Stdout, c.options.Shell.Status(err == nil))
	}
	if err != nil {
		return 1
	}
	return 0
}

func (c *call) table() *getopt.Command {
	return &getopt.Command{Usage: "module [OPTION...] VERB [ARGUMENT...]", Summary: "Adds software to this shell's environment, and takes it away again.", Options: []getopt.Option{
		getopt.New("-t --terse", "list one name on each line", getopt.Flag(&c.terse)),
		getopt.New("-d --default", "avail: only the version of each name that load would pick", getopt.Flag(&c.defaults)),
		getopt.New("-L --latest", "avail: only the highest version of each name", getopt.Flag(&c.latest)),
		getopt.New("-C --contains", "avail: match anywhere in a name", getopt.Flag(&c.contains)),
		getopt.New("--all --show-hidden --show_hidden", "avail: hidden modules too", getopt.Flag(&c.all)),
		getopt.New("-a --append", "use: at the end of MODULEPATH; avail: as --all", func(string) error { c.atEnd, c.all = true, true; return nil }),
		getopt.New("-p --prepend", "use: at the front of MODULEPATH, as by default", getopt.Assign(&c.atEnd, false)),
		getopt.New("--delim=TEXT", "what parts the entries of a path, if not a colon", getopt.String(&c.separator)),
		getopt.New("-f --force", "override conflicts, prerequisites and stickiness", getopt.Flag(&c.options.Force)),
		getopt.New("--no-auto", "leave prerequisites and dependants as they are", getopt.Flag(&c.options.Manual)),
		getopt.New("--auto", "load and unload them, as by default", getopt.Assign(&c.options.Manual, false)),
		getopt.New("-q -s --quiet --silent", "print no notes, and nothing that modulefiles say", getopt.Flag(&c.quiet)),
		getopt.New("-w --width=N", "fit listings to N columns", getopt.Int(&c.Width, 1)),
		getopt.New("-V --version", "print the version", getopt.Flag(&c.version)),
		getopt.Ignore("-l -v --long --verbose", "there is one level of detail"),
		getopt.Ignore("-i --icase", "searches always ignore case"),
		getopt.Ignore("--ignore-cache --ignore_cache", "there is no cache"),
		getopt.Ignore("--no-pager --no_pager --redirect --no-redirect --no_redirect", "there is no pager, and listings follow the terminal"),
		getopt.Ignore("--color[=WHEN]", "there is no colour"),
	}}
}

func (c *call) run(args []string) error {
	var leaving []string
	short := len(args) > 0 && args[0] == "ml"
	if short {
		args, leaving = c.splitLeaving(args[1:])
	}
	args, err := c.table().Parse(args)
	switch {
	case errors.Is(err, getopt.ErrHelp) || err == nil && len(args) == 0 && !short && !c.version:
		c.usage()
		return nil
	case err != nil:
		return err
	case c.version:
		c.printVersion()
		return nil
	case short && len(args)+len(leaving) == 0:
		args = []string{"list"}
	case short && (len(leaving) > 0 || verbNamed(args[0]) == nil):
		args = append([]string{"load"}, args...)
	}
	v := verbNamed(args[0])
	if v == nil {
		return unknownVerb(args[0])
	}
	args = joinVersions(args[1:])
	if len(args) < v.least || len(args) > v.most {
		return fmt.Errorf("usage: module %s %s", v.name(), v.operands)
	}
	if err := c.open(v.name()); err != nil {
		return err
	}
	if len(leaving) > 0 {
		if err := c.Unload(leaving...); err != nil {
			return err
		}
	}
	return v.run(c, args)
}

// splitLeaving takes out of ml's arguments the modules to unload, which are written -NAME.
func (c *call) splitLeaving(args []string) (rest, leaving []string) {
	for _, arg := range args {
		known := arg == "-h" || slices.ContainsFunc(c.table().Options, func(o getopt.Option) bool { return slices.Contains(o.Names, arg) })
		if len(arg) > 1 && arg[0] == '-' && arg[1] != '-' && !known {
			leaving = append(leaving, arg[1:])
		} else {
			rest = append(rest, arg)
		}
	}
	return rest, leaving
}

// joinVersions makes one word of `gcc @12`.
func joinVersions(args []string) []string {
	var words []string
	for _, arg := range args {
		if strings.HasPrefix(arg, "@") && len(words) > 0 {
			words[len(words)-1] += arg
		} else {
			words = append(words, arg)
		}
	}
	return words
}

func (c *call) open(verb string) error {
	root := hook.Root(c.Process.Env[hook.Variable])
	if root == "" {
		root = c.Node()
	}
	c.options.Command, c.options.Catalogue, c.options.Messages = verb, root.Catalogue(), c.out
	if c.quiet {
		c.options.Messages = io.Discard
	}
	s, err := session.Open(c.Process.Env, c.options)
	if err != nil {
		return err
	}
	c.Session = s
	if _, set := s.Env()["MODULEPATH"]; !set {
		if _, err := os.Stat(root.Catalogue()); err == nil {
			return s.EditPath(modulefile.Act(modulefile.AppendPath, "MODULEPATH", root.Catalogue()))
		}
	}
	return nil
}

// printVersion writes the lines by which tools such as ReFrame know Environment Modules and Lmod.
func (c *call) printVersion() {
	fmt.Fprintf(c.out, "Modules Release %s (sitebox)\nLua modulefiles as in Lmod Version %s\n", modulefile.ModulesRelease, modulefile.LmodRelease)
}

func (c *call) usage() {
	fmt.Fprintf(c.out, "%s\nVerbs:\n", c.table().Help())
	for _, v := range verbs() {
		fmt.Fprint(c.out, getopt.HelpEntry(v.name()+" "+v.operands, v.help))
	}
	fmt.Fprint(c.out, "\n`ml` lists, `ml NAME -NAME` loads and unloads, and `ml VERB` is `module VERB`.\n")
}

func unknownVerb(word string) error {
	advice := "`module help` lists them"
	if nearest := getopt.Nearest(word, verbNames()); nearest != "" {
		advice = "did you mean " + nearest + "?"
	}
	return fmt.Errorf("there is no verb %q: %s", word, advice)
}

// printable keeps modulefiles' text from steering the terminal. It lets colours through, which sites do use.
type printable struct{ io.Writer }

func (p printable) Write(data []byte) (int, error) {
	pieces := strings.Split(string(data), "\x1b[")
	text := shell.Printable(pieces[0])
	for _, piece := range pieces[1:] {
		lead := "?["
		if strings.HasPrefix(strings.TrimLeft(piece, "0123456789;"), "m") {
			lead = "\x1b["
		}
		text += lead + shell.Printable(piece)
	}
	_, err := io.WriteString(p.Writer, text)
	return len(data), err
}

func operand(args []string, fallback string) string { return cmp.Or(strings.Join(args, ""), fallback) }
