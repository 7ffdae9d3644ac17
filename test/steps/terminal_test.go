//go:build cluster

package steps

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"sitebox/test/site"
)

// terminal is a real one, with a command in it.
type terminal struct {
	t      *testing.T
	master *os.File
	cmd    *exec.Cmd

	mu     sync.Mutex
	screen string
}

func openTerminal(s *site.Site, t *testing.T, script string) *terminal {
	term := &terminal{t: t, cmd: s.Command(script)}
	var err error
	if term.master, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 31, Cols: 97}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		kill(term.cmd)
		if term.master.Close(); t.Failed() {
			t.Logf("the terminal shows %q", term.take(""))
		}
	})
	return term
}

// watch keeps what the terminal shows. Without it, the terminal can be hung up by closing it.
func (term *terminal) watch() *terminal {
	go func() { _, _ = io.Copy(term, term.master) }()
	return term
}

func (term *terminal) Write(shown []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen += string(shown)
	return len(shown), nil
}

// take returns the screen and, if text is on it, clears it up to there.
func (term *terminal) take(text string) string {
	term.mu.Lock()
	defer term.mu.Unlock()
	screen := term.screen
	if _, rest, found := strings.Cut(screen, text); found {
		term.screen = rest
	}
	return screen
}

// press types keys, and waits for the terminal to show an answer.
func (term *terminal) press(keys, answer string) {
	term.t.Helper()
	if _, err := term.master.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	site.Eventually(term.t, "the terminal shows "+answer, func() bool { return strings.Contains(term.take(answer), answer) })
}

func TestTerminals(t *testing.T) {
	shared := site.Start(t)
	const shell = "env PS1=ready: HISTFILE= bash --norc"

	t.Run("size and job control", func(t *testing.T) {
		term := openTerminal(within(shared, t), t, "before=$(stty -g); srun -w n2 --pty "+shell+`; echo "exit $?"; [ $before = $(stty -g) ] && echo restored`).watch()
		term.press("", "ready:")
		term.press("echo $SLURMD_NODENAME $(stty size)\r", "n2 31 97\r\n")
		if err := pty.Setsize(term.master, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
			t.Fatal(err)
		}
		term.press("until stty size | grep 120; do sleep 0.05; done\r", "40 120")
		term.press("sh -c 'echo read''ing; exec sed s/^/got:/'\r", "reading")
		term.press("\x1a", "Stopped")
		term.press("fg\nline\n", "got:line")
		term.press("\x03", "ready:")
		term.press("exit 5\r", "exit 5\r\nrestored")
	})
	t.Run("a task that lets go of its terminal", func(t *testing.T) {
		term := openTerminal(within(shared, t), t, `srun --pty sh -c 'exec sleep 0.3 <&- >&- 2>&-'; echo "exit $?"`).watch()
		term.press("", "exit 0")
	})
	t.Run("a hang-up frees the job", func(t *testing.T) {
		s := within(shared, t)
		for _, command := range []string{"srun --pty sh -c", "srun sh -c", "salloc sh -c"} {
			term := openTerminal(s, t, "exec "+command+" 'touch up; exec sleep 600'")
			s.Await("rm up && echo up", "up")
			term.master.Close()
			s.Await("squeue -h", "")
		}
	})
	t.Run("srun in the background", func(t *testing.T) {
		term := openTerminal(within(shared, t), t, "exec "+shell).watch()
		term.press("srun sh -c 'echo wait''ing; exec sed s/^/got:/' &\r", "waiting")
		term.press("fg\r", "sed")
		term.press("line\n\x04", "got:line")
	})
}
