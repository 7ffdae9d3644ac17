package tcl

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestErrorsNameTheirLine(t *testing.T) {
	for script, want := range map[string]string{
		"set a 1\nnope":                                                `f:2: invalid command name "nope"`,
		"if 1 {\n\n  set a [\nnope]\n}":                                `f:4: invalid command name "nope"`,
		"proc p {} {\n  set a $b\n}\n\np":                              `f:2: can't read "b": no such variable`,
		"if 0 { nope }\nif 1 { nope }":                                 `f:2: invalid command name "nope"`,
		"switch a {\n b {}\n a {\n  list \\\n   x\n  error here\n}\n}": "f:6: here",
		"set a 1\nif 1 {\nset b 2\n":                                   "f:2: missing close-brace",
		"\ncatch {string wordend a 1}":                                 `f:2: "string wordend" is not supported`,
		"regexp {a(?=b)} ab":                                           "f:1: (?= in a regular expression is not supported",
		"catch {cd /}":                                                 "f:1: the command cd is not supported",
		"expr {1 << 70}":                                               "f:1: an integer of more than 64 bits is not supported",
	} {
		if _, err := New(nil).EvalFile("f", script); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", script, err, want)
		}
	}
}

func TestRunawaysAreStopped(t *testing.T) {
	for script, want := range map[string]string{
		"while 1 {}":                            "loop for ever",
		"while 1 {catch {while 1 {}}}":          "loop for ever",
		"for {} 1 {} {try {list} finally list}": "loop for ever",
		"while 1 {lappend l [incr i]}":          "loop for ever",
		"proc p {} {catch p; p}; p":             "recurse for ever",
		"set s {eval $s}; eval $s":              "recurse for ever",
		"set s x; while 1 {append s $s}":        "longer than 16 MiB",
		"string repeat abc 9999999999999":       "longer than 16 MiB",
		"source /dev/zero":                      "longer than 16 MiB",
		"exec yes":                              "more than 16 MiB",
		strings.Repeat("[", 100000):             "nested more than",
		"expr " + strings.Repeat("(-", 50000):   "nested more than",
		"glob x" + strings.Repeat("{a,b}", 40):  "loop for ever",
	} {
		in := New(nil)
		in.stepsLeft = maxSteps / 20
		if strings.Contains(script, "append s") {
			in.stepsLeft = maxSteps
		}
		if _, err := in.EvalFile("f", script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.200v, want %q", script, err, want)
		}
	}
}

// FuzzEval looks for a script that crashes or hangs the interpreter, or fails without a place.
func FuzzEval(f *testing.F) {
	scripts, _ := examples(f)
	for _, script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		in := New(nil)
		in.stepsLeft = 20_000
		for _, outside := range []string{"exec", "open", "file", "glob", "source", "package"} {
			in.commands["::"+outside] = nil
		}
		_, err := in.EvalFile("f", script)
		if e, is := errors.AsType[*Error](err); err != nil && (!is || e.Line < 1 || e.Line > strings.Count(script, "\n")+1) {
			t.Errorf("the error has no place in the script: %v", err)
		}
	})
}

// FuzzList checks that any items come back from a list, and from a command, as they went in.
func FuzzList(f *testing.F) {
	f.Add("#{", "a\\\n b")
	f.Add(`\`, `"]$x`)
	f.Fuzz(func(t *testing.T, a, b string) {
		list := List(a, b)
		if items, err := SplitList(list); err != nil || !slices.Equal(items, []string{a, b}) {
			t.Errorf("%q splits into %q, %v", list, items, err)
		}
		if again, err := New(nil).EvalFile("f", "list "+list); err != nil || again != list {
			t.Errorf("%q evaluates to %q, %v", list, again, err)
		}
	})
}
