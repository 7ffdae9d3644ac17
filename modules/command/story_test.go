package command

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sitebox/modules/environ"
	"sitebox/modules/hook"
)

// terminal is a shell as far as stories need one: it follows the command's exports.
type terminal struct {
	t   *testing.T
	top string
	env environ.Map
}

// TestStories plays testdata/*.txt. In each, "-- PATH --" starts a file, in which @ stands for the
// top directory, and "-- session --" starts commands, each after "$ " and followed by what it prints.
// Every story is played again with its files saved as Windows' editors save them.
func TestStories(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no stories")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files, session, _ := strings.Cut(string(text), "-- session --\n")
		t.Run(filepath.Base(path), func(t *testing.T) {
			got := play(t, files, session, func(text string) string { return text })
			if os.Getenv("REWRITE") != "" {
				if err := os.WriteFile(path, []byte(files+"-- session --\n"+got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != session {
				t.Errorf("the session differs; REWRITE=1 writes it to the file, to compare:\n%s", got)
			}
		})
		if strings.Contains(path, "styles") {
			for name, save := range map[string]func(string) string{"crlf": asNotepad, "utf16": asPowerShell} {
				t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
					if got := play(t, files, session, save); got != session {
						t.Errorf("the session differs:\n%s", got)
					}
				})
			}
		}
	}
}

func asNotepad(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func asPowerShell(text string) string {
	var wide []byte
	for _, r := range asNotepad(text) {
		wide = append(wide, byte(r), byte(r>>8))
	}
	return string(wide)
}

func play(t *testing.T, files, session string, save func(string) string) string {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	term := terminal{t, top, environ.Map{"HOME": top, "PATH": "/usr/bin:/bin", "MODULEPATH": top + "/mods"}}
	for _, section := range strings.Split(files, "\n-- ")[1:] {
		name, text, _ := strings.Cut(section, " --\n")
		term.write(name, save(strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "@/", top+"/")+"\n"))
	}
	var got strings.Builder
	for line := range strings.Lines(session) {
		if command, is := strings.CutPrefix(line, "$ "); is {
			got.WriteString(line + strings.ReplaceAll(term.run(strings.Fields(strings.ReplaceAll(command, "@/", top+"/"))), top, "@"))
		} else if strings.HasPrefix(line, "# ") {
			got.WriteString(line)
		}
	}
	return got.String()
}

// write makes a file or, for a name such as "link -> target", a link.
func (term terminal) write(name, text string) {
	name, target, isLink := strings.Cut(name, " -> ")
	path := filepath.Join(term.top, name)
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil && isLink {
		err = os.Symlink(strings.Replace(target, "@", term.top, 1), path)
	} else if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term terminal) run(words []string) (said string) {
	switch words[0] {
	case "export":
		name, value, _ := strings.Cut(words[1], "=")
		term.env[name] = value
	case "rm":
		if err := os.Remove(words[1]); err != nil {
			term.t.Fatal(err)
		}
	case "vars":
		for _, name := range words[1:] {
			if value, set := term.env[name]; set {
				said += name + "=" + value + "\n"
			} else {
				said += name + " is unset\n"
			}
		}
	case "complete":
		return term.modulecmd("complete", strings.ReplaceAll(strings.Join(words[1:], " "), "_", ""))
	case "module":
		return term.modulecmd(slices.Concat([]string{"bash"}, words[1:])...)
	default:
		return term.modulecmd(slices.Concat([]string{"bash"}, words)...)
	}
	return said
}

// modulecmd returns the messages, and then the code that is not about variables.
func (term terminal) modulecmd(args ...string) string {
	var code, messages strings.Builder
	status := Process{Env: term.env, Stdout: &code, Stderr: &messages, Width: 1, Node: func() hook.Root { return hook.Root(term.top) }}.Run(args)
	statement := regexp.MustCompile(`(?m)^(?:export (\w+)='((?:[^']|'\\'')*)'|unset -v (\w+)|true|false);\n`)
	for _, match := range statement.FindAllStringSubmatch(code.String(), -1) {
		if delete(term.env, match[3]); match[1] != "" {
			term.env[match[1]] = strings.ReplaceAll(match[2], `'\''`, "'")
		}
	}
	if messages.WriteString(statement.ReplaceAllString(code.String(), "")); status != 0 {
		fmt.Fprintln(&messages, "exit", status)
	}
	return strings.ReplaceAll(messages.String(), "\n\n", "\n")
}

func TestColumnsFitTheWidth(t *testing.T) {
	labels := []string{"a", "bbbbbb", "cc", "d", "e"}
	for width, want := range map[int]string{80: "a  bbbbbb  cc  d  e\n", 13: "a       cc  e\nbbbbbb  d\n", 3: "a\nbbbbbb\ncc\nd\ne\n"} {
		if got := columns(labels, width); got != want {
			t.Errorf("in %d columns:\n%s", width, got)
		}
	}
}
