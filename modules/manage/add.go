package manage

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sitebox/internal/getopt"
	"sitebox/modules/catalogue"
	"sitebox/modules/environ"
	mf "sitebox/modules/modulefile"
	"sitebox/modules/recipe"
	"sitebox/modules/session"
	"sitebox/modules/shell"
	"sitebox/modules/tcl"
	"sitebox/modules/tree"
)

// maxFile bounds one modulefile in the catalogue.
const maxFile = 1 << 20

// addition is a module on its way into the catalogue.
type addition struct {
	name  string
	text  []byte
	isLua bool
	needs []string
}

func generated(name, about string, actions []mf.Action) addition {
	return addition{name: name, text: recipe.Write(name, about, actions), needs: recipe.Needs(actions)}
}

func (p Process) add(cmd *getopt.Command, args []string) error {
	var prefix, script, file, about string
	var needs []string
	var asDefault, replace, onlyPrint bool
	cmd.Options = []getopt.Option{
		getopt.New("--prefix=DIR", "write the modulefile from what DIR holds: bin, lib, include, man, a conda or Python environment", getopt.String(&prefix)),
		getopt.New("--script=FILE", "write it from what sourcing FILE does, with any ARGs", getopt.String(&script)),
		getopt.New("--file=FILE", "take this modulefile, in Tcl or Lua, as it is", getopt.String(&file)),
		getopt.New("--whatis=TEXT", "describe a module made by --prefix or --script", getopt.String(&about)),
		getopt.New("--needs=PATH", "a node has the module if it has PATH, in place of the guess; may be repeated", func(path string) error {
			needs = append(needs, absolute(path))
			return nil
		}),
		getopt.New("--default", "make it the default version too", getopt.Flag(&asDefault)),
		getopt.New("--replace", "replace a module of that name", getopt.Flag(&replace)),
		getopt.New("-n --dry-run", "print the modulefile, and add nothing", getopt.Flag(&onlyPrint)),
	}
	args, err := operands(cmd, args, 1, tcl.Many)
	if err != nil {
		return err
	}
	name := args[0]
	if err := checkName(name); err != nil {
		return err
	}
	var a addition
	switch {
	case prefix != "" && script+file == "" && len(args) == 1:
		var actions []mf.Action
		actions, err = recipe.FromPrefix(name, absolute(prefix))
		a = generated(name, cmp.Or(about, name+" in "+absolute(prefix)), actions)
	case script != "" && prefix+file == "":
		a, err = p.fromScript(name, about, append([]string{absolute(script)}, args[1:]...))
	case file != "" && prefix+script+about == "" && len(args) == 1:
		a, err = p.fromFile(name, absolute(file))
	default:
		err = errors.New("usage: " + cmd.Usage)
	}
	if err != nil {
		return err
	} else if onlyPrint {
		_, err := io.WriteString(p.Stdout, shell.Printable(string(a.text)))
		return err
	}
	if needs != nil {
		a.needs = needs
	}
	return p.publish([]addition{a}, replace, asDefault)
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// checkName allows the names that can stand in LOADEDMODULES and in a --constraint.
func checkName(name string) error {
	if len(name) > 200 || strings.HasSuffix(name, ".lua") || !regexp.MustCompile(`^\w[\w.+-]*(/\w[\w.+-]*){1,3}$`).MatchString(name) {
		return fmt.Errorf("%.200q is not NAME/VERSION, such as cuda/12.4, in letters, digits and . _ + -", name)
	}
	return nil
}

// plainEnv is the caller's identity with nothing loaded, so that none of the caller's settings get into a module.
func (p Process) plainEnv() environ.Map {
	return environ.Map{"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": p.Env["HOME"], "USER": p.Env["USER"], "LOGNAME": p.Env["LOGNAME"]}
}

func (p Process) fromScript(name, about string, argv []string) (addition, error) {
	text, _ := os.ReadFile(argv[0]) // Source reports a script that cannot be read
	if strings.Contains(string(text), "\r\n") {
		return addition{}, fmt.Errorf("%s has Windows line ends, which a shell takes for part of each value: convert it with dos2unix", argv[0])
	}
	shellName := strings.TrimPrefix(filepath.Ext(argv[0]), ".")
	if shell.Named(shellName) == nil {
		shellName = "bash"
	}
	actions, err := mf.Source(shellName, argv, p.plainEnv())
	if err == nil && len(actions) == 0 {
		err = fmt.Errorf("sourcing %s changes nothing: does it export its variables?", argv[0])
	}
	home := p.Env["HOME"] + "/"
	var personal []string
	for _, a := range actions {
		if home != "/" && !strings.HasPrefix(argv[0], home) && strings.Contains(strings.Join(a.Args, "/:")+"/", home) {
			personal = append(personal, a.Args[0])
		}
	}
	if len(personal) > 0 {
		fmt.Fprintf(p.Stderr, "Your own home is in %s, and would be for every user. To run the script for each of them, add with --file a modulefile that says `%s`.\n",
			strings.Join(slices.Compact(personal), ", "), shell.Printable(tcl.List(append([]string{"source-sh", shellName}, argv...)...)))
	}
	return generated(name, cmp.Or(about, name+" from "+argv[0]), actions), err
}

// fromFile runs a modulefile without loading it, to find its faults and its needs.
func (p Process) fromFile(name, file string) (addition, error) {
	text, err := tcl.ReadScript(file)
	if err != nil {
		return addition{}, err
	}
	a := addition{name: name, text: []byte(text), isLua: mf.IsLua(file)}
	if !a.isLua && !tree.HasMark(text) {
		return a, fmt.Errorf("%s is not a modulefile: one in Tcl starts with #%%Module, and the name of one in Lua ends in .lua", file)
	}
	s, err := session.Open(p.plainEnv(), session.Options{Shell: shell.Named("bash"), Messages: io.Discard})
	if err != nil {
		return a, err
	}
	actions, err := s.Inspect(tree.Module{Name: name, File: file}, mf.Showing, io.Discard)
	// A file may well read what its prerequisites, or a job, will have set.
	if err != nil && (strings.HasSuffix(err.Error(), `)": no such variable`) || a.isLua && strings.Contains(err.Error(), "nil")) {
		fmt.Fprintln(p.Stderr, "Only partly checked, with nothing loaded:", shell.Printable(err.Error()))
		err = nil
	}
	if strings.Contains(text, "ModulesCurrentModulefile") || strings.Contains(text, "myFileName") {
		fmt.Fprintf(p.Stderr, "%s asks for its own path, which will now be in the catalogue. If it finds its software that way, `module use` its directory instead.\n", file)
	}
	// What lies in the caller's home says nothing of other users.
	a.needs = slices.DeleteFunc(recipe.Needs(actions), func(path string) bool {
		return strings.Contains(text, "HOME") && !strings.Contains(text, p.Env["HOME"]) && strings.HasPrefix(path, p.Env["HOME"]+"/")
	})
	return a, err
}

func (p Process) publish(additions []addition, replace, asDefault bool) error {
	d, err := p.read()
	if err != nil {
		return err
	}
	for _, a := range additions {
		if err := d.add(a, replace); err != nil {
			return err
		}
		if asDefault {
			d.setDefault(a.name)
		}
	}
	if err := p.commit(d); err != nil {
		return err
	}
	for _, a := range additions {
		fmt.Fprintf(p.Stdout, "Added %s. Use it with `module load %[1]s`.\n", a.name)
	}
	return nil
}

func (d *draft) add(a addition, replace bool) error {
	if len(a.text) > maxFile {
		return fmt.Errorf("the modulefile of %s is longer than %d MiB", a.name, maxFile>>20)
	}
	for _, other := range d.modules() {
		if other == a.name && !replace {
			return fmt.Errorf("the catalogue already has %s: --replace replaces it", a.name)
		} else if strings.HasPrefix(other, a.name+"/") || strings.HasPrefix(a.name, other+"/") {
			return fmt.Errorf("%s cannot stand beside %s: remove that first, or choose another name", a.name, other)
		}
	}
	d.drop(a.name)
	file := a.name
	if a.isLua {
		file += ".lua"
	}
	if d.Put[file] = a.text; len(a.needs) > 0 {
		d.Put[catalogue.NeedsFile(a.name)] = []byte(strings.Join(a.needs, "\n") + "\n")
	}
	return nil
}

func (p Process) scan(cmd *getopt.Command, args []string) error {
	var yes bool
	cmd.Options = []getopt.Option{getopt.New("-y --yes --add", "add all that it finds, without asking", getopt.Flag(&yes))}
	dirs, err := operands(cmd, args, 0, tcl.Many)
	if err != nil {
		return err
	}
	for i, dir := range dirs {
		if _, err := os.ReadDir(dir); err != nil {
			return err
		}
		dirs[i] = absolute(dir)
	}
	d, err := p.read()
	if err != nil {
		return err
	}
	var additions []addition
	for _, find := range recipe.Scan("/", dirs) {
		if !slices.Contains(d.modules(), find.Name) && checkName(find.Name) == nil {
			additions = append(additions, generated(find.Name, find.Name+" in "+find.Place, find.Actions))
			fmt.Fprintf(p.Stdout, "%-24s %s\n", find.Name, shell.Printable(find.Place))
		}
	}
	switch {
	case len(additions) == 0:
		fmt.Fprintln(p.Stdout, "Found nothing that the catalogue lacks. `sitebox module scan DIR` looks in DIR too.")
	case yes || p.Interactive && p.agrees("Add these to the catalogue? [y/N] "):
		return p.publish(additions, false, false)
	default:
		fmt.Fprintln(p.Stdout, "Nothing was added. --yes adds them all, and `sitebox module add NAME/VERSION --prefix DIR` adds one.")
	}
	return nil
}

func (p Process) agrees(question string) bool {
	fmt.Fprint(p.Stdout, question)
	answer, _ := bufio.NewReader(p.Stdin).ReadString('\n')
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(answer)), "y")
}
