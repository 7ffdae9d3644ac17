package tcl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// definition is a command that a script made.
type definition struct {
	run    Command
	isProc bool
}

// namespace has a name such as "::site", which is empty for the global one.
type namespace struct {
	name      string
	variables variables
	exports   []string
}

// qualify returns the full form of a name used in ns.
func (ns *namespace) qualify(name string) string {
	if strings.HasPrefix(name, "::") {
		return name
	}
	return ns.name + "::" + name
}

func splitQualified(name string) (space, tail string) {
	if i := strings.LastIndex(name, "::"); i >= 0 {
		return strings.TrimRight(name[:i], ":"), name[i+2:]
	}
	return "", name
}

// fullName returns the name under which a command is, or would be, in in.commands.
func (in *Interp) fullName(name string) string {
	if full := in.frame.namespace.qualify(name); in.commands[full] != nil {
		return full
	}
	return in.global.namespace.qualify(name)
}

func (in *Interp) lookup(name string) Command {
	if d, known := in.commands[in.fullName(name)]; d != nil {
		return d.run
	} else if known {
		return nil
	}
	name = strings.TrimPrefix(name, "::")
	// Switches, where tables would cost every program at start.
	for _, group := range [...]func(string) Command{variableCommand, controlCommand, in.hostCommand, procCommand, listCommand, textCommand, systemCommand} {
		if run := group(name); run != nil {
			return run
		}
	}
	return nil
}

func (in *Interp) hostCommand(name string) (run Command) {
	if in.Host != nil {
		run = in.Host(name)
	}
	if run != nil {
		in.stepsLeft -= hostSteps
	}
	return run
}

func procCommand(name string) Command {
	switch name {
	case "proc":
		return Takes(3, 3, "proc name args body", cmdProc)
	case "apply":
		return Takes(1, Many, "apply lambdaExpr ?arg ...?", cmdApply)
	case "rename":
		return Takes(2, 2, "rename oldName newName", cmdRename)
	case "uplevel":
		return Takes(1, Many, "uplevel ?level? command ?arg ...?", cmdUplevel)
	case "namespace":
		return ensemble(name, namespaceCommand)
	case "info":
		return ensemble(name, infoCommand)
	}
	return nil
}

func cmdProc(in *Interp, args []string) (string, error) {
	full := in.frame.namespace.qualify(args[0])
	space, _ := splitQualified(full)
	if in.namespaces[space] == nil {
		return "", fmt.Errorf("can't create procedure %q: unknown namespace", args[0])
	}
	run, err := procedure(args[0], in.namespaces[space], args[1], args[2])
	if err == nil {
		in.commands[full] = &definition{run: run, isProc: true}
	}
	return "", err
}

func cmdApply(in *Interp, args []string) (string, error) {
	lambda, err := SplitList(args[0])
	if err != nil || len(lambda) != 2 {
		return "", fmt.Errorf("can't interpret %q as a lambda expression", args[0])
	}
	run, err := procedure("apply", in.global.namespace, lambda[0], lambda[1])
	if err != nil {
		return "", err
	}
	return run(in, args[1:])
}

func procedure(name string, ns *namespace, parameterList, body string) (Command, error) {
	specs, err := SplitList(parameterList)
	if err != nil {
		return nil, err
	}
	parameters := make([][]string, len(specs)) // each a name, and perhaps a default
	for i, spec := range specs {
		if parameters[i], _ = SplitList(spec); len(parameters[i]) == 0 || len(parameters[i]) > 2 {
			return nil, fmt.Errorf("bad argument specifier %q", spec)
		}
	}
	return func(in *Interp, args []string) (string, error) {
		locals := bind(parameters, args)
		if locals == nil {
			return "", wrongArgs(strings.TrimSpace(name + " " + parameterList))
		}
		in.stepsLeft -= len(parameters) / 4
		f := &frame{caller: in.frame, level: in.frame.level + 1, namespace: ns, locals: locals, words: append([]string{name}, args...)}
		result, err := in.evalIn(f, body)
		if code, _ := codeOf(result, err); code == codeBreak || code == codeContinue {
			asError(err).Cause = errors.New(asError(err).Cause.Error()) // no loop of the caller's may take it
		}
		return returned(result, err)
	}, nil
}

// bind returns a procedure's first variables, or nil if the number of args is wrong.
func bind(parameters [][]string, args []string) variables {
	locals := make(variables, len(parameters))
	for i, p := range parameters {
		v := &variable{isScalar: true}
		switch {
		case p[0] == "args" && i == len(parameters)-1:
			v.value, args = List(args...), nil
		case len(args) > 0:
			v.value, args = args[0], args[1:]
		case len(p) == 2:
			v.value = p[1]
		default:
			return nil
		}
		locals[p[0]] = v
	}
	if len(args) > 0 {
		return nil
	}
	return locals
}

func (in *Interp) evalIn(f *frame, text string) (string, error) {
	outer := in.frame
	in.frame = f
	defer func() { in.frame = outer }()
	return in.eval(text)
}

func cmdRename(in *Interp, args []string) (string, error) {
	run, old := in.lookup(args[0]), in.fullName(args[0])
	if run == nil {
		return "", fmt.Errorf("can't rename %q: command doesn't exist", args[0])
	}
	d := in.commands[old]
	if d == nil {
		d = &definition{run: run}
	}
	in.commands[old] = nil
	if args[1] != "" {
		in.commands[in.frame.namespace.qualify(args[1])] = d
	}
	return "", nil
}

func cmdUplevel(in *Interp, args []string) (string, error) {
	level := "1"
	if first := args[0]; len(args) > 1 && first != "" && (first[0] == '#' || isDigit(first[0])) {
		level, args = first, args[1:]
	}
	f, err := in.frameAt(level)
	if err != nil {
		return "", err
	}
	return in.evalIn(f, concat(args))
}

func namespaceCommand(name string) Command {
	switch name {
	case "eval":
		return Takes(2, Many, "namespace eval name arg ?arg...?", func(in *Interp, args []string) (string, error) {
			ns := in.makeNamespace(in.frame.namespace.qualify(args[0]))
			return in.evalIn(&frame{caller: in.frame, level: in.frame.level + 1, namespace: ns}, concat(args[1:]))
		})
	case "current":
		return func(in *Interp, _ []string) (string, error) {
			return "::" + strings.TrimPrefix(in.frame.namespace.name, "::"), nil
		}
	case "exists":
		return Takes(1, 1, "namespace exists name", func(in *Interp, args []string) (string, error) {
			return Bool(in.namespaces[strings.TrimRight(in.frame.namespace.qualify(args[0]), ":")] != nil), nil
		})
	case "qualifiers":
		return unary("namespace qualifiers string", func(s string) string { space, _ := splitQualified(s); return space })
	case "tail":
		return unary("namespace tail string", func(s string) string { _, tail := splitQualified(s); return tail })
	case "export":
		return func(in *Interp, args []string) (string, error) {
			in.frame.namespace.exports = append(in.frame.namespace.exports, args...)
			return "", nil
		}
	case "import":
		return namespaceImport
	}
	return nil
}

// makeNamespace returns a namespace, which it makes along with its parents.
func (in *Interp) makeNamespace(name string) *namespace {
	name = strings.TrimRight(name, ":")
	for space := name; in.namespaces[space] == nil && in.spend(len(space)) == nil; space, _ = splitQualified(space) {
		in.namespaces[space] = &namespace{name: space, variables: variables{}}
	}
	if ns := in.namespaces[name]; ns != nil {
		return ns
	}
	return in.global.namespace // the steps have run out, so nothing will run in it
}

func namespaceImport(in *Interp, args []string) (string, error) {
	_, patterns, err := options(args, 0, "-force")
	for _, pattern := range patterns {
		space, tail := splitQualified(in.global.namespace.qualify(pattern))
		from := in.namespaces[space]
		if from == nil {
			return "", fmt.Errorf("unknown namespace in import pattern %q", pattern)
		}
		for _, name := range in.matching(in.defined(from, false), tail) {
			if slices.ContainsFunc(from.exports, func(export string) bool { return in.match(export, name) }) {
				in.commands[in.frame.namespace.qualify(name)] = in.commands[from.qualify(name)]
			}
		}
	}
	return "", err
}

// defined returns, sorted, the commands that scripts have made in a namespace.
func (in *Interp) defined(ns *namespace, procsOnly bool) []string {
	var names []string
	in.stepsLeft -= len(in.commands) / 4
	for full, d := range in.commands {
		if space, tail := splitQualified(full); d != nil && space == ns.name && (d.isProc || !procsOnly) {
			names = append(names, tail)
		}
	}
	slices.Sort(names)
	return names
}

func infoCommand(name string) Command {
	switch name {
	case "exists":
		return Takes(1, 1, "info exists varName", func(in *Interp, args []string) (string, error) {
			v, _ := in.variable(in.frame, args[0], false)
			return Bool(v != nil), nil
		})
	case "commands", "procs":
		return func(in *Interp, args []string) (string, error) {
			return in.infoCommands(Arg(args, 0, "*"), name == "procs"), nil
		}
	case "vars", "globals":
		return func(in *Interp, args []string) (string, error) {
			return in.infoVars(Arg(args, 0, "*"), name == "globals"), nil
		}
	case "level":
		return infoLevel
	case "script":
		return func(in *Interp, _ []string) (string, error) { return in.file, nil }
	case "tclversion":
		return constant(version)
	case "patchlevel":
		return constant(patchLevel)
	case "sharedlibextension":
		return constant(".so")
	case "hostname":
		return constant(Uname("nodename"))
	}
	return nil
}

// infoCommands finds a built-in command only by its exact name.
func (in *Interp) infoCommands(pattern string, procsOnly bool) string {
	if d := in.commands[in.fullName(pattern)]; d != nil && d.isProc || !procsOnly && in.Has(pattern) {
		return List(pattern)
	}
	space, tail := splitQualified(in.frame.namespace.qualify(pattern))
	ns := in.namespaces[space]
	if ns == nil {
		return ""
	}
	names := in.matching(in.defined(ns, procsOnly), tail)
	for i, name := range names {
		if strings.Contains(pattern, "::") {
			names[i] = ns.qualify(name)
		}
	}
	return List(names...)
}

func (in *Interp) infoVars(pattern string, global bool) string {
	table := in.frame.locals
	if global || table == nil {
		table = in.global.namespace.variables
	}
	names := slices.DeleteFunc(in.matching(slices.Sorted(maps.Keys(table)), pattern), func(name string) bool { return !table[name].exists() })
	return List(names...)
}

func infoLevel(in *Interp, args []string) (string, error) {
	if len(args) == 0 {
		return strconv.Itoa(in.frame.level), nil
	}
	level, relative := strings.CutPrefix(args[0], "-")
	if !relative && level != "0" {
		level = "#" + level
	}
	f, err := in.frameAt(level)
	if err != nil || f == in.global {
		return "", fmt.Errorf("bad level %q", args[0])
	}
	return List(f.words...), nil
}

func constant(value string) Command {
	return func(*Interp, []string) (string, error) { return value, nil }
}

// unary makes a command of a function of one string.
func unary(usage string, f func(string) string) Command {
	return Takes(1, 1, usage, func(_ *Interp, args []string) (string, error) { return f(args[0]), nil })
}
