package site

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// FirstJob is the id of a site's first job.
const FirstJob = 100001

// Nodes names the classroom's nodes.
func Nodes() []string { return []string{"n1", "n2", "n3"} }

// Site is a running classroom. Its Shell is on n1.
type Site struct {
	Shell
	// Dir has a directory for each node.
	Dir string
}

// Start starts a site, which is stopped and removed after the test.
func Start(t testing.TB) *Site {
	t.Helper()
	Need(t, "bash")
	s := &Site{Dir: filepath.Join(TempDir(t), "site")}
	s.Shell = Shell{T: t, Work: TempDir(t)}
	s.Shell = s.On("n1")
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(s.Dir, "*", "agent.log"))
			for _, path := range logs {
				log, _ := os.ReadFile(path)
				t.Logf("%s:\n%s", path, log[max(0, len(log)-4000):])
			}
		}
		s.Stop()
	})
	s.Restart()
	return s
}

// On returns a shell whose commands talk to a node.
func (s *Site) On(node string) Shell {
	shell := s.Shell
	shell.Setup = fmt.Sprintf(". '%s/env'; export SITEBOX_DIR='%[1]s/%s'", s.Dir, node)
	return shell
}

// Restart starts the agents that are not running, and returns once all take jobs.
func (s *Site) Restart() {
	s.T.Helper()
	s.demo("--detach", "--first-job-id", strconv.Itoa(FirstJob))
}

// Stop ends the site's jobs and agents.
func (s *Site) Stop() {
	s.T.Helper()
	s.demo("--stop")
}

func (s *Site) demo(args ...string) {
	s.T.Helper()
	if said, err := exec.Command(Binary(), append([]string{"demo", "--dir", s.Dir}, args...)...).CombinedOutput(); err != nil {
		s.T.Fatalf("sitebox demo %s: %v\n%s", args[0], err, said)
	}
}

// PID returns the process id of a node's agent.
func (s *Site) PID(node string) int {
	s.T.Helper()
	text, err := os.ReadFile(filepath.Join(s.Dir, node, "agent.pid"))
	if err != nil {
		s.T.Fatal(err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		s.T.Fatal(err)
	}
	return pid
}

// Kill ends the agents of some nodes with SIGKILL, all at once, and returns when they are dead. Their jobs go on.
func (s *Site) Kill(nodes ...string) {
	s.T.Helper()
	var pids []int
	for _, node := range nodes {
		pids = append(pids, s.PID(node))
	}
	for _, pid := range pids {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			s.T.Fatal(err)
		}
	}
	for _, pid := range pids {
		Eventually(s.T, "the agent is dead", func() bool { return !Alive(pid) })
	}
}

// Alive reports whether a process still has a thread that runs.
func Alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && (!strings.Contains(string(status), "\nState:\tZ") || !strings.Contains(string(status), "\nThreads:\t1\n"))
}
