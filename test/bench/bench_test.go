//go:build cluster

// Package bench has the benchmarks behind docs/performance.md. The script run takes them all.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestTheComparisonAcceptsOnlyWorkThatWasDone(t *testing.T) {
	site.Need(t, "python3")
	s := site.Start(t)
	script, err := filepath.Abs("compare.py")
	if err != nil {
		t.Fatal(err)
	}
	if said := s.Run(script + " --quick --only srun step array chain ours=" + s.Dir + "/env"); strings.Count(said, " ms ") != 4 || !strings.Contains(said, "tasks/s") {
		t.Errorf("it printed:\n%s", said)
	}
	s.Run(fmt.Sprintf(`mkdir idle; printf '#!/bin/sh\n' >idle/srun; chmod +x idle/srun; (cat %s/env; echo PATH=$PWD/idle:'$PATH') >env`, s.Dir))
	s.Refuse(script+" --quick --only srun idle=env", "FAILED srun on idle")
}

// subject is a site that is being measured.
type subject struct {
	*site.Site
	b     *testing.B
	agent *client.Agent
}

func start(b *testing.B) *subject { return measure(b, site.Start(b)) }

func measure(b *testing.B, s *site.Site) *subject {
	agent := client.New(sitedir.Dir(filepath.Join(s.Dir, "n1")))
	b.Cleanup(agent.Close)
	s.Write("stamp", "#!/bin/bash\necho $EPOCHREALTIME >>stamps\n")
	return &subject{s, b, agent}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// command runs one of the site's with no shell between, and returns what it printed and how long it took.
func (s *subject) command(name string, args ...string) (string, time.Duration) {
	cmd := exec.Command(filepath.Join(s.agent.Dir.Bin(), name), args...)
	cmd.Dir, cmd.Env = s.Work, append(os.Environ(), sitedir.Variable+"="+string(s.agent.Dir))
	began := time.Now()
	said, err := cmd.CombinedOutput()
	if err != nil {
		s.b.Fatalf("%s: %v\n%s", name, err, said)
	}
	return strings.TrimSpace(string(said)), time.Since(began)
}

// timeStart returns the time from calling sbatch to the first line of the script.
func (s *subject) timeStart() time.Duration {
	began, stamps := time.Now(), filepath.Join(s.Work, "stamps")
	s.command("sbatch", "--wait", "-o", "/dev/null", "-t", "60", "stamp")
	seconds := must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile(stamps)))), 64))
	_ = os.Remove(stamps) // or else the next is no number
	return time.UnixMicro(int64(seconds * 1e6)).Sub(began)
}

// sweep submits jobs as `sbatch -p PARTITION sweep.sh N` would, over kept connections. It returns the last one's id.
func (s *subject) sweep(count int, partition string) (last api.JobID) {
	var next atomic.Int64
	var submitters sync.WaitGroup
	for range min(count, 16) {
		submitters.Go(func() {
			for n := next.Add(1); n <= int64(count); n = next.Add(1) {
				arg := fmt.Sprint(n)
				id := must(api.Submit.Call(s.b.Context(), s.agent, api.Submission{
					Spec: api.Spec{
						Name: "sweep.sh", Partitions: []string{partition}, TimeLimit: time.Hour, Stdout: os.DevNull, SubmitHost: "n1", SubmitDir: s.Work, WorkDir: s.Work,
					},
					Command: s.Work + "/sweep.sh " + arg, SubmitLine: "sbatch -p " + partition + " -t 60 -o /dev/null sweep.sh " + arg,
					Script: []byte("#!/bin/sh\necho \"$1\" >>marks\n"), Context: api.Context{Env: os.Environ(), Args: []string{arg}},
				})).ID
				if n == int64(count) {
					last = id
				}
			}
		})
	}
	submitters.Wait()
	return last
}

func (s *subject) queued() int {
	info := must(api.Site.Call(s.b.Context(), s.agent, struct{}{}))
	return info.Waiting + info.Running
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// kernelFigure returns the number that follows a word in one of a process's files.
func kernelFigure(pid int, file, word string) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // one that has gone has nothing
	_, rest, _ := strings.Cut(string(text), "\n"+word)
	var n float64
	_, _ = fmt.Sscan(rest, &n)
	return n
}

// megabytes returns the proportional set size of some processes.
func megabytes(pids ...int) (sum float64) {
	for _, pid := range pids {
		sum += kernelFigure(pid, "smaps_rollup", "Pss:") * 1024 / 1e6
	}
	return sum
}

// rest gives the agents time to notice that they have nothing to do, and to give back what they no longer need, their deputies too.
func rest() { time.Sleep(25 * time.Second) }
