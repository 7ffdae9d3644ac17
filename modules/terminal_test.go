package modules

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// TestTabCompletes types at each shell's prompt, in a real terminal.
func TestTabCompletes(t *testing.T) {
	for _, c := range []struct{ name, shell, setUp string }{
		{"bash", "bash --norc", `. "$INIT/profile.sh"`},
		{"zsh", "zsh -f", `. "$INIT/profile.sh"`},
		{"zsh with compinit", "zsh -f", `autoload compinit; compinit -u -D; . "$INIT/profile.sh"`},
		{"tcsh", "tcsh -f", `source "$INIT/profile.csh"`},
		{"fish", "fish --no-config", `source "$INIT/profile.fish"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			argv := strings.Fields(c.shell)
			need(t, argv[0])
			n := newNode(t)
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Dir, cmd.Env = n.home, n.env("TERM=vt100", "TMPDIR="+n.home, "INIT="+n.dir.Path("modules", "init"))
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200})
			if err != nil {
				t.Fatal(err)
			}
			end := func() { _ = cmd.Process.Kill() }
			patience := time.AfterFunc(2*time.Minute, end)
			defer func() { patience.Stop(); end(); _, _ = cmd.Wait(), terminal.Close() }()

			// Each shell's editor is running once it shows its prompt. Before that the terminal would take the tabs.
			screen, piece := "", make([]byte, 4096)
			press := func(keys, answer string) {
				_, err := terminal.WriteString(keys)
				for screen = ""; err == nil; {
					if _, after, found := strings.Cut(screen, answer); found && strings.ContainsAny(after, "$#>%") {
						return
					}
					var count int
					count, err = terminal.Read(piece)
					screen += string(piece[:count])
				}
				t.Fatalf("after %q, no %q in %q: %v", keys, answer, screen, err)
			}
			press("", "")
			press(c.setUp+"; printf 'set%s\\n' up\r", "setup")
			press("module try-l\tap\t; printenv APP\r", "it's $1")
			press("ml -a\t; module list\r", "No Modulefiles")
		})
	}
}
