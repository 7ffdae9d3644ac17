package session

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sitebox/modules/environ"
	"sitebox/modules/shell"
	"sitebox/modules/tcl"
)

// world is a random tree of modulefiles, in both languages, and a shell that uses it.
type world struct {
	*rand.Rand
	t       *testing.T
	top     string
	env     environ.Map
	history []string
}

func (w *world) pick(choices ...string) string { return choices[w.IntN(len(choices))] }
func (w *world) name() string                  { return w.pick("a", "b", "c", "d", "e") + w.pick("", "/1", "/2") }
func (w *world) variable() string              { return w.pick("X", "Y", "P", "Q") }
func (w *world) value() string                 { return w.pick("/a", "/b", "/c", "/a:/c", "/b:", "", "it's 100% |&\n") }

// line returns a command as Tcl and Lua spell it, and its arguments. Tidy ones are those that unloading reverses exactly.
func (w *world) line(tidy bool) (inTcl, inLua string, args []string) {
	if tidy {
		inTcl = w.pick("pushenv", "prepend-path", "append-path", "depends-on")
	} else {
		inTcl = w.pick("setenv", "pushenv", "unsetenv", "prepend-path", "prepend-path", "append-path", "remove-path",
			"load", "depends-on", "prereq", "always-load", "unload", "conflict", "family", "use")
	}
	inLua = strings.ReplaceAll(inTcl, "-", "_")
	switch {
	case inTcl == "use":
		return "prepend-path", "prepend_path", []string{"MODULEPATH", w.top + w.pick("/branch1", "/branch2")}
	case inTcl == "family":
		return inTcl, inLua, []string{w.pick("compiler", "mpi")}
	case inTcl == "unsetenv":
		return inTcl, inLua, []string{w.variable()}
	case tidy && inTcl == "pushenv":
		return inTcl, inLua, []string{w.pick("X", "Y"), w.value()}
	case tidy && strings.HasSuffix(inTcl, "path"):
		return inTcl, inLua, []string{w.pick("P", "Q"), w.pick("/a", "/b", "/c", "/a:/c")}
	case strings.HasSuffix(inTcl, "env") || strings.HasSuffix(inTcl, "path"):
		return inTcl, inLua, []string{w.variable(), w.value()}
	case inTcl == "load" || inTcl == "unload":
		inTcl = "module " + inTcl
	}
	return inTcl, inLua, []string{w.name()}
}

func newWorld(t *testing.T, seed uint64, tidy bool) *world {
	w := &world{Rand: rand.New(rand.NewPCG(6, seed)), t: t, top: t.TempDir()}
	w.env = environ.Map{"MODULEPATH": w.top + "/core"}
	for range 3 {
		w.env[w.variable()] = w.pick("/a", "/b:/a", "/c:/mine:/c", "/mine::")
	}
	if !tidy {
		w.env[w.variable()] = ""
	}
	for i := range 16 {
		file := filepath.Join(w.top, "core", string(rune('a'+i/2)), strconv.Itoa(1+i%2))
		if i >= 10 {
			file = filepath.Join(w.top, w.pick("branch1", "branch2"), w.pick("d", "e"), w.pick("1", "2"))
		}
		text, lua := "#%Module\n", !tidy && w.IntN(2) == 0
		if lua {
			text, file = "", file+".lua"
		}
		for range 1 + w.IntN(5) {
			inTcl, inLua, args := w.line(tidy)
			if !lua {
				text += inTcl + " " + tcl.List(args...) + "\n"
				continue
			}
			text += inLua + "([[" + strings.Join(args, "]], [[") + "]])\n"
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

// do runs one command, with a session of its own as a real one has. A failure must change nothing.
func (w *world) do(verb string, change func(*Session, ...string) error, specs ...string) {
	w.history = append(w.history, fmt.Sprint(verb, specs))
	s, err := Open(w.env, Options{Shell: shell.Named("sh"), Messages: io.Discard})
	if err != nil {
		w.t.Fatal(err)
	}
	err = change(s, specs...)
	if code := s.Code(); err != nil && code != "" {
		w.t.Fatalf("%v failed with %v, and yet: %s", w.history, err, code)
	}
	w.env = s.Env()
}

func (w *world) expect(want environ.Map) {
	for _, name := range w.env.Changed(want) {
		w.t.Fatalf("after %v, %s is %q, and was %q", w.history, name, w.env[name], want[name])
	}
}

func purge(s *Session, _ ...string) error { return s.Purge() }

func TestLoadsThenPurgeRestoreTheEnvironment(t *testing.T) {
	mostLoaded := 0
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t, seed, false)
			before := maps.Clone(w.env)
			for range 5 {
				for range 1 + w.IntN(8) {
					w.do("load", (*Session).Load, w.name())
				}
				mostLoaded = max(mostLoaded, strings.Count(w.env["LOADEDMODULES"], "/"))
				w.do("purge", purge)
				w.expect(before)
			}
		})
	}
	if mostLoaded < 6 {
		t.Errorf("at most %d modules were loaded at once, which tests little", mostLoaded)
	}
}

// TestUnloadingInAnyOrderRestores leaves purge's list of originals out of it.
func TestUnloadingInAnyOrderRestores(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t, seed, true)
			before := maps.Clone(w.env)
			for range 12 {
				verb := w.pick("load", "load", "unload", "switch")
				w.do(verb, map[string]func(*Session, ...string) error{"load": (*Session).Load, "unload": (*Session).Unload, "switch": (*Session).Switch}[verb], w.name())
			}
			loaded := strings.Split(w.env["LOADEDMODULES"], ":")
			w.Shuffle(len(loaded), func(i, j int) { loaded[i], loaded[j] = loaded[j], loaded[i] })
			for name := range slices.Values(loaded) {
				w.do("unload", (*Session).Unload, name)
			}
			w.expect(before)
		})
	}
}
