// Package tcl interprets the part of Tcl 8.6 that modulefiles use.
//
// A whole Tcl would cost every command of the binary milliseconds at start.
// This one keeps every value as a string, has 64-bit integers and Go's regular
// expressions, and refuses by name what it lacks. A script's steps, depth and
// sizes are bounded, and it cannot catch the error that enforces a bound.
package tcl

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// The limits on one interpreter.
const (
	maxSteps     = 3_000_000
	bytesPerStep = 256 // handling long values counts as more steps
	hostSteps    = 200 // what a command of the host counts as
	programSteps = 5000
	maxDepth     = 1000
	maxValue     = 16 << 20
)

// Command implements a command. Args leaves out its name.
type Command func(in *Interp, args []string) (string, error)

// Interp is one interpreter, with its variables and procedures.
type Interp struct {
	// Stdout and Stderr are where puts writes.
	Stdout, Stderr io.Writer
	// Host supplies commands beyond Tcl's own, and returns nil for the names it lacks.
	Host func(name string) Command

	commands   map[string]*definition // procedures and renamed commands by full name; nil hides a built-in one
	namespaces map[string]*namespace
	frame      *frame
	global     *frame
	parsed     map[string]*script
	channels   map[string]*channel
	packages   packages
	file       string // the one being read
	stepsLeft  int
	depth      int
}

// New returns an interpreter whose env array holds env.
func New(env map[string]string) *Interp {
	root := &namespace{variables: variables{}}
	in := &Interp{
		Stdout: io.Discard, Stderr: io.Discard,
		commands:   map[string]*definition{},
		namespaces: map[string]*namespace{"": root},
		global:     &frame{namespace: root},
		parsed:     map[string]*script{},
		channels:   map[string]*channel{},
		packages:   packages{provided: map[string]string{"Tcl": patchLevel}, scripts: map[string]map[string]string{}},
		stepsLeft:  maxSteps,
	}
	in.frame = in.global
	in.SetArray("env", env)
	in.SetArray("tcl_platform", platform())
	in.Set("tcl_version", version)
	in.Set("tcl_patchLevel", patchLevel)
	in.Set("auto_path", env["TCLLIBPATH"])
	return in
}

// Close closes the files that the script left open.
func (in *Interp) Close() {
	for _, c := range in.channels {
		c.file.Close()
	}
}

// EvalFile runs text, which is the content of the file at path. An error is an *Error.
func (in *Interp) EvalFile(path, text string) (string, error) {
	outer := in.file
	in.file = path
	defer func() { in.file = outer }()
	result, err := returned(in.eval(text))
	return result, Locate(err, path, text)
}

// Call runs one command.
func (in *Interp) Call(words ...string) (string, error) {
	run := in.lookup(words[0])
	if run == nil {
		return "", noSuchCommand(words[0])
	}
	size := 0
	for _, word := range words {
		size += len(word)
	}
	if err := in.spend(size); err != nil {
		return "", err
	}
	if err := in.enter(); err != nil {
		return "", err
	}
	defer in.leave()
	result, err := run(in, words[1:])
	if err == nil {
		err = errors.Join(checkSize(len(result)), in.spend(len(result)))
	}
	return result, err
}

// Has reports whether there is a command of that name.
func (in *Interp) Has(name string) bool { return in.lookup(name) != nil }

// CountProgram counts the running of a program, so that a loop of those ends about as soon as any other.
func (in *Interp) CountProgram() { in.stepsLeft -= programSteps }

// spend counts one step that handles size bytes.
func (in *Interp) spend(size int) error {
	if in.stepsLeft -= 1 + size/bytesPerStep; in.stepsLeft < 0 {
		return Fatal(fmt.Errorf("stopped after %d steps: does it loop for ever?", maxSteps))
	}
	return nil
}

func (in *Interp) enter() error {
	if in.depth >= maxDepth {
		return Fatal(fmt.Errorf("stopped at %d nested commands: does it recurse for ever?", maxDepth))
	}
	in.depth++
	return nil
}

func (in *Interp) leave() { in.depth-- }

func checkSize(size int) error {
	if size > maxValue || size < 0 {
		return Fatal(fmt.Errorf("a value is longer than %d MiB", maxValue>>20))
	}
	return nil
}

// eval runs a script in the current frame.
func (in *Interp) eval(text string) (string, error) {
	s := in.parsed[text]
	if s == nil {
		if err := in.spend(len(text) * 16); err != nil {
			return "", err
		}
		s = (&parser{text: text}).script(false)
		in.parsed[text] = s
	}
	return in.run(s)
}

func (in *Interp) run(s *script) (result string, err error) {
	for _, c := range s.commands {
		if result, err = in.command(c); err != nil {
			return "", passing(err, place{s.text, c.start, c.end})
		}
	}
	// As in Tcl, the commands before a syntax error have run.
	if s.err != nil {
		return "", passing(s.err, place{s.text, s.errAt, len(s.text)})
	}
	return result, nil
}

func (in *Interp) command(c command) (string, error) {
	words := make([]string, 0, len(c.words))
	for _, w := range c.words {
		value, err := in.join(w.parts)
		if err != nil {
			return "", err
		}
		if !w.expand {
			words = append(words, value)
			continue
		}
		items, err := SplitList(value)
		if err = errors.Join(err, in.spend(len(value))); err != nil {
			return "", err
		}
		words = append(words, items...)
	}
	if len(words) == 0 {
		return "", nil
	}
	return in.Call(words...)
}

// join makes the substitutions in a word.
func (in *Interp) join(parts []part) (string, error) {
	if len(parts) == 1 {
		return in.substitute(parts[0])
	}
	var b strings.Builder
	for _, p := range parts {
		value, err := in.substitute(p)
		if err == nil {
			err = checkSize(b.Len() + len(value))
		}
		if err != nil {
			return "", err
		}
		b.WriteString(value)
	}
	return b.String(), in.spend(b.Len())
}

func (in *Interp) substitute(p part) (string, error) {
	switch p.kind {
	case variablePart:
		return in.get(p.text)
	case elementPart:
		index, err := in.join(p.index)
		if err != nil {
			return "", err
		}
		return in.get(p.text + "(" + index + ")")
	case scriptPart:
		if err := in.enter(); err != nil {
			return "", err
		}
		defer in.leave()
		return in.run(p.script)
	}
	return p.text, nil
}
