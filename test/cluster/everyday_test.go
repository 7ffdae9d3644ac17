//go:build cluster

package cluster

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"sitebox/test/site"
)

// A script in the manner that university clusters teach, with what follows its first line.
const everyday = `

#SBATCH --mem=100M -t 600 -J name -A speed1   ## memory, minutes, name and account
#SBATCH -p pg --gpus=2                        ## the GPU partition

cp $SLURM_SUBMIT_DIR/input $TMPDIR
cd $TMPDIR
echo "working with GPUs $CUDA_VISIBLE_DEVICES"
sh $SLURM_SUBMIT_DIR/await
sort input > result
pwd > where
cp result where $SLURM_SUBMIT_DIR
`

func TestAnEverydayScript(t *testing.T) {
	site.Need(t, "tcsh")
	s := site.Start(t)
	for _, interpreter := range []string{"bash", "tcsh"} {
		path, _ := exec.LookPath(interpreter)
		user := s.On("n2")
		user.Work = site.TempDir(t)
		user.Write("job.sh", "#!"+path+everyday)
		user.Write("input", "pear\napple\n")
		user.Write("await", user.Gate("finish"))
		job := strings.TrimPrefix(user.Run("sbatch job.sh"), "Submitted batch job ")
		user.Await("cat slurm-"+job+".out", "working with GPUs 0,1")
		user.Expect("squeue -l | tail -n 1 | awk '{ print $1, $2, $3, $5, $7, $8, $9 }'", job+" pg name RUNNING 10:00:00 1 n3")
		user.Expect("sinfo -Nel | awk '$3 == \"pg\" { print $1, $4, $5, $7 }'", "n3 mixed 4 4000")
		user.Write("finish", "")
		user.Await("sacct -j "+job+" | tail -n +3 | xargs", job+" name pg speed1 1 COMPLETED 0:0 "+job+".batch batch speed1 1 COMPLETED 0:0")
		user.Expect("cat result", "apple\npear")
		user.Await(`test -e "$(cat where)" || echo removed`, "removed")
	}
}

func TestSettings(t *testing.T) {
	s := site.Start(t)
	s.Run("sitebox config set partition.pg.max_time 2h")
	s.On("n3").Expect("sitebox config get partition.pg.max_time; sinfo -h -p pg -o %l", "2h\n2:00:00")
	s.Run(`{ sitebox config; printf '[[partition]]\nname = "class"\nnodes = "n[1-2]"\n'; } | sed 's/$/\r/' >site.toml; sitebox config load site.toml`)
	s.Expect("sinfo -h -p class -o %N", "n[1-2]")
	s.Expect(`EDITOR="sed -i s/class.$/lab\'/" sitebox config edit; sinfo -h -o %R | xargs`, "ps pg lab")

	before := s.Run("sitebox config")
	s.Refuse("sitebox config set kil_wait 5s", "did you mean kill_wait")
	s.Refuse("sitebox config load /dev/null", "nothing was changed")
	s.Refuse(`TMPDIR=$PWD EDITOR="sed -i 1ivotes=2" sitebox config edit`, "line 1", "did you mean voters", "Your version is kept")
	s.Expect("head -n 1 sitebox-*.toml", "votes=2")
	s.Expect("sitebox config", before)
}

func TestEveryCommandHasHelp(t *testing.T) {
	shell := site.Shell{T: t, Work: site.TempDir(t), Setup: "export SITEBOX_DIR=$PWD/none; sitebox() { " + site.Binary() + ` "$@"; }`}
	commands := regexp.MustCompile(`(?m)^  (\w+) `).FindAllStringSubmatch(shell.Run("sitebox help"), -1)
	if len(commands) < 16 {
		t.Fatalf("the help lists %d commands", len(commands))
	}
	for _, command := range commands {
		if help := shell.Run("sitebox help " + command[1]); !strings.Contains(help, "Usage:") || !strings.Contains(help, strings.TrimSuffix(command[1], "cmd")) {
			t.Errorf("the help for %s is:\n%s", command[1], help)
		}
	}
	shell.Refuse("sitebox stauts", "did you mean status")
	shell.Refuse("sitebox join", "usage: sitebox join TOKEN")
	shell.Expect("LD_BIND_NOW=1 sitebox squeue --version; ls", "slurm 23.11.0")
}

// screen collects what a terminal shows.
type screen struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func TestTheDemoLeavesAShellAndThenNothing(t *testing.T) {
	site.Need(t, "bash")
	for name, enter := range map[string]func(site.Shell) site.Shell{
		"as is":        func(shell site.Shell) site.Shell { return shell },
		"without root": func(shell site.Shell) site.Shell { return shell.As("user1") },
	} {
		t.Run(name, func(t *testing.T) {
			temp := site.TempDir(t)
			cmd := enter(site.Shell{T: t, Work: temp}).Command("HOME=$PWD HISTFILE= TMPDIR=$PWD SHELL=$BASH exec " + site.Binary() + " demo")
			terminal, err := pty.Start(cmd)
			if err != nil {
				t.Fatal(err)
			}
			var shown screen
			go func() { _, _ = io.Copy(&shown, terminal) }() // until it closes
			defer func() {
				terminal.Close() // a hang-up, if the test has failed
				_ = cmd.Wait()
				if t.Failed() {
					t.Log(shown.String())
				}
			}()
			see := func(text string) {
				site.Eventually(t, "the terminal shows "+text, func() bool { return strings.Contains(shown.String(), text) })
			}
			typeIn := func(text string) {
				if _, err := terminal.WriteString(text); err != nil {
					t.Fatal(err)
				}
			}
			for _, text := range []string{"finds n1 and n2", "The voters are n1, n2, n3", "Hello from job 1 on n3", "classroom work"} {
				see(text)
			}
			typeIn("sbatch --wrap 'sleep 300'; until squeue -h -o %T | grep RUNNING; do sleep 0.1; done; cat ../n?/agent.pid | xargs echo agents:; echo don$((1+2))\n")
			see("don3")
			agents := regexp.MustCompile(`agents: (\d+) (\d+) (\d+)`).FindStringSubmatch(shown.String())
			typeIn("exit\n")
			if err := cmd.Wait(); err != nil {
				t.Errorf("the demo ended with %v", err)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
			for _, pid := range agents[1:] {
				site.Eventually(t, "agent "+pid+" has gone", func() bool { _, err := os.Stat("/proc/" + pid + "/exe"); return err != nil })
			}
			site.Shell{T: t, Work: "/"}.Expect("ls -l /proc/[0-9]*/cwd 2>/dev/null | grep -c "+temp+"; true", "0")
		})
	}
}
