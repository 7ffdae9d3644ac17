package tcl

import (
	"fmt"
	"strings"
)

// variable is a scalar, an array, or neither while it is unset. Names that upvar links share one.
type variable struct {
	value    string
	isScalar bool
	elements variables
}

type variables map[string]*variable

func (v *variable) exists() bool { return v != nil && (v.isScalar || v.elements != nil) }

// find returns a variable, or nil if there is none and create is false.
func (vs variables) find(name string, create bool) *variable {
	if vs[name] == nil && create {
		vs[name] = &variable{}
	}
	return vs[name]
}

// frame is one level of the stack.
type frame struct {
	caller    *frame
	level     int
	namespace *namespace
	locals    variables // nil outside a procedure
	words     []string
}

// splitElement takes "name(index)" apart.
func splitElement(name string) (array, index string, is bool) {
	if inner, ok := strings.CutSuffix(name, ")"); ok && strings.Contains(inner, "(") {
		return strings.Cut(inner, "(")
	}
	return name, "", false
}

// home returns the table in which a name, without an index, is or would be made. It is nil if the namespace is unknown.
func (in *Interp) home(f *frame, name string) (table variables, key string) {
	if f.locals != nil && !strings.Contains(name, "::") {
		return f.locals, name
	}
	for _, base := range []*namespace{f.namespace, in.global.namespace} {
		space, tail := splitQualified(base.qualify(name))
		key = tail
		if ns := in.namespaces[space]; ns != nil && ns.variables[tail] != nil {
			return ns.variables, tail
		} else if ns != nil && table == nil {
			table = ns.variables
		}
	}
	return table, key
}

// variable finds a variable or an element. The error completes "can't read NAME: ".
func (in *Interp) variable(f *frame, name string, create bool) (*variable, string) {
	array, index, isElement := splitElement(name)
	table, key := in.home(f, array)
	if table == nil && create {
		return nil, "parent namespace doesn't exist"
	}
	v := table.find(key, create)
	switch {
	case !create && !v.exists():
		return nil, "no such variable"
	case !isElement:
		return v, ""
	case v.isScalar:
		return nil, "variable isn't array"
	case v.elements == nil:
		v.elements = variables{}
	}
	if v = v.elements.find(index, create); create || v.exists() {
		return v, ""
	} else if strings.TrimLeft(array, ":") == "env" {
		return nil, "no such variable"
	}
	return nil, "no such element in array"
}

// scalar finds a variable that is not an array, in order to read or set it.
func (in *Interp) scalar(name, verb string) (*variable, error) {
	v, why := in.variable(in.frame, name, verb == "set")
	if v != nil && v.elements != nil {
		v, why = nil, "variable is array"
	}
	if v == nil {
		return nil, fmt.Errorf("can't %s %q: %s", verb, name, why)
	}
	return v, nil
}

func (in *Interp) get(name string) (string, error) {
	v, err := in.scalar(name, "read")
	if err != nil {
		return "", err
	}
	return v.value, nil
}

// update replaces a variable's value with what change makes of it. An unset variable counts as empty.
func (in *Interp) update(name string, change func(old string) (string, error)) (string, error) {
	v, err := in.scalar(name, "set")
	if err != nil {
		return "", err
	}
	value, err := change(v.value)
	if err == nil {
		v.value, v.isScalar = value, true
	}
	return value, err
}

func (in *Interp) set(name, value string) error {
	_, err := in.update(name, func(string) (string, error) { return value, nil })
	return err
}

// Get returns a global scalar, or "".
func (in *Interp) Get(name string) string {
	value, _ := in.get("::" + name)
	return value
}

// Set sets a global scalar or element, unless the script has made that impossible.
func (in *Interp) Set(name, value string) { _ = in.set("::"+name, value) }

// Unset removes a global variable or element.
func (in *Interp) Unset(name string) { _, _ = cmdUnset(in, []string{"::" + name}) }

// SetArray replaces the whole of a global array.
func (in *Interp) SetArray(name string, values map[string]string) {
	elements := make(variables, len(values))
	for key, value := range values {
		elements[key] = &variable{value: value, isScalar: true}
	}
	*in.global.namespace.variables.find(name, true) = variable{elements: elements}
}

// Array returns a copy of a global array.
func (in *Interp) Array(name string) map[string]string { return in.array("::" + name) }

// array returns nil if there is no such array.
func (in *Interp) array(name string) map[string]string {
	v, _ := in.variable(in.frame, name, false)
	if v == nil || v.elements == nil {
		return nil
	}
	in.stepsLeft -= len(v.elements) / 4
	values := make(map[string]string, len(v.elements))
	for key, element := range v.elements {
		if element.isScalar {
			values[key] = element.value
		}
	}
	return values
}

// link makes a name in the current frame stand for a variable in another.
func (in *Interp) link(local string, f *frame, other string) error {
	target, why := in.variable(f, other, true)
	if target == nil {
		return fmt.Errorf("can't access %q: %s", other, why)
	}
	table := in.frame.locals
	if table == nil {
		table = in.frame.namespace.variables
	}
	table[local] = target
	return nil
}

func variableCommand(name string) Command {
	switch name {
	case "set":
		return Takes(1, 2, "set varName ?newValue?", func(in *Interp, args []string) (string, error) {
			if len(args) == 1 {
				return in.get(args[0])
			}
			return args[1], in.set(args[0], args[1])
		})
	case "unset":
		return cmdUnset
	case "append":
		return Takes(1, Many, "append varName ?value ...?", func(in *Interp, args []string) (string, error) {
			return in.update(args[0], func(old string) (string, error) { return old + strings.Join(args[1:], ""), nil })
		})
	case "incr":
		return Takes(1, 2, "incr varName ?increment?", func(in *Interp, args []string) (string, error) {
			return in.update(args[0], func(old string) (string, error) { return increment(old, Arg(args, 1, "1")) })
		})
	case "global":
		return cmdGlobal
	case "variable":
		return cmdVariable
	case "upvar":
		return Takes(2, Many, "upvar ?level? otherVar localVar ?otherVar localVar ...?", cmdUpvar)
	case "array":
		return ensemble(name, arrayCommand)
	case "dict":
		return ensemble(name, dictCommand)
	}
	return nil
}

func increment(old, by string) (string, error) {
	if old == "" {
		old = "0"
	}
	for _, operand := range []string{old, by} {
		if _, err := integer(operand); err != nil {
			return "", err
		}
	}
	return arithmetic("+", old, by)
}

func cmdUnset(in *Interp, args []string) (string, error) {
	quiet := Arg(args, 0, "") == "-nocomplain"
	if quiet {
		args = args[1:]
	}
	if Arg(args, 0, "") == "--" {
		args = args[1:]
	}
	for _, name := range args {
		if v, why := in.variable(in.frame, name, false); v != nil {
			*v = variable{}
		} else if !quiet {
			return "", fmt.Errorf("can't unset %q: %s", name, why)
		}
	}
	return "", nil
}

func cmdGlobal(in *Interp, args []string) (string, error) {
	for _, name := range args {
		if in.frame.locals == nil {
			break
		}
		_, tail := splitQualified(name)
		if err := in.link(tail, in.global, name); err != nil {
			return "", err
		}
	}
	return "", nil
}

func cmdVariable(in *Interp, args []string) (string, error) {
	for i := 0; i < len(args); i += 2 {
		full := in.frame.namespace.qualify(args[i])
		_, tail := splitQualified(full)
		err := in.link(tail, in.global, full)
		if err == nil && i+1 < len(args) {
			err = in.set(full, args[i+1])
		}
		if err != nil {
			return "", err
		}
	}
	return "", nil
}

func cmdUpvar(in *Interp, args []string) (string, error) {
	level := "1"
	if len(args)%2 == 1 {
		level, args = args[0], args[1:]
	}
	f, err := in.frameAt(level)
	for ; err == nil && len(args) > 0; args = args[2:] {
		err = in.link(args[1], f, args[0])
	}
	return "", err
}

// frameAt finds the frame that a level such as 1 or #0 names.
func (in *Interp) frameAt(level string) (*frame, error) {
	digits, absolute := strings.CutPrefix(level, "#")
	want, err := integer(digits)
	if !absolute {
		want = in.frame.level - want
	}
	for f := in.frame; f != nil && err == nil; f = f.caller {
		if f.level == want {
			return f, nil
		}
	}
	return nil, fmt.Errorf("bad level %q", level)
}
