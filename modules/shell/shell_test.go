package shell

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestValuesStayText has each real shell read random values the way its module function does.
func TestValuesStayText(t *testing.T) {
	pieces := []string{
		"a", " ", "  ", "\t", "\n", "\r", "'", `"`, `\`, `\\`, "$", "$HOME", "`touch ran`", "$(touch ran)", "(touch ran)", ";", "!", "!!", "^",
		"*", "?", "[", "]", "{", "}", "{a,b}", "~", "#", "&", "|", "<", ">", "%", "=", "=1", "-", "-n", ":", "é", "\xff", "\x01", "\x1b", `\n`,
	}
	random := rand.New(rand.NewPCG(6, 2))
	values := append([]string{""}, pieces...)
	for range 400 {
		var value string
		for range 1 + random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		values = append(values, value)
	}
	posix := `eval "$(cat code)"; env -0`
	for name, argv := range map[string][]string{
		"sh": {"sh", "-c", posix}, "bash": {"bash", "-c", posix}, "zsh": {"zsh", "-fc", posix},
		"tcsh":   {"tcsh", "-fc", "eval \"`cat code`\"; env -0"},
		"fish":   {"fish", "--no-config", "-c", "cat code | source; env -0"},
		"python": {"python3", "-c", "exec(open('code').read(), {}, {}); import os; os.execvp('env', ['env', '-0'])"},
	} {
		for _, locale := range []string{"C", "C.UTF-8"} {
			t.Run(name+"/"+locale, func(t *testing.T) {
				if _, err := exec.LookPath(argv[0]); err != nil {
					t.Skip(argv[0], "is not installed")
				}
				dialect, dir := Named(name), t.TempDir()
				code := dialect.Unset("GONE") + dialect.Unset("NEVER_SET")
				for i, value := range values {
					code += dialect.Set(fmt.Sprint("V", i), value)
				}
				if err := os.WriteFile(dir+"/code", []byte(code+dialect.Status(true)), 0o644); err != nil {
					t.Fatal(err)
				}
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=" + locale, "GONE=1"}
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %.500s", err, output)
				}
				env := "\x00" + string(output)
				for i, value := range values {
					if !strings.Contains(env, fmt.Sprintf("\x00V%d=%s\x00", i, value)) {
						t.Errorf("%q, written %s, did not arrive", value, dialect.Quote(value))
					}
				}
				if _, err := os.Stat(dir + "/ran"); err == nil || strings.Contains(env, "\x00GONE=") {
					t.Error("a value ran as code, or GONE is still set")
				}
			})
		}
	}
}
