package cgroup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// scopeLimit is how long systemd may take to start a scope.
const scopeLimit = time.Minute

// scope is a unit of systemd's that is delegated to one node, for its jobs. In the agent's
// own unit they would keep systemd from starting it again, once they had controllers.
//
// A scope ends when it is empty. So the agent keeps a holder in it, which ends with the agent;
// the jobs then keep the scope for the next, and the last of them takes it away.
type scope struct {
	dir     string
	options []string // of systemd-run
	env     []string

	mu     sync.Mutex
	holder *holder
}

// openScope returns nil where systemd gives none. Own is the agent's directory.
func openScope(name, own, mounts string) *scope {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return nil
	}
	unit := name + ".scope"
	// SIGKILL, since a job that got SIGTERM from a shutdown would count as failed, and not be run again.
	s := &scope{dir: mounted("/system.slice/"+unit, mounts, ""), env: os.Environ(), options: []string{
		"--quiet", "--scope", "--collect", "--unit=" + unit, "--description=sitebox jobs",
		"--property=Delegate=yes", "--property=TasksMax=infinity", "--property=KillSignal=SIGKILL",
	}}
	if agent := filepath.Base(own); strings.HasSuffix(agent, ".service") { // at a shutdown, the agent goes first and ends its jobs
		s.options = append(s.options, "--property=Before="+agent)
	}
	if uid := os.Geteuid(); uid != 0 { // only an agent under the user's own systemd can put processes in its scopes
		manager := fmt.Sprintf("/user@%d.service/", uid)
		above, _, under := strings.Cut(own, manager)
		if !under {
			return nil
		}
		s.dir, s.options = above+manager+"app.slice/"+unit, append(s.options, "--user", "--slice=app.slice")
		s.env = append(s.env, fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", uid))
	}
	if s.dir == "" || s.ensure(func() error { return nil }) != nil {
		return nil
	}
	return s
}

func (s *scope) leaf() string { return filepath.Join(s.dir, "supervisors") }

// ensure sees that the scope is there. If it may be new, it calls prepare.
func (s *scope) ensure(prepare func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holder != nil && s.holder.alive() {
		return nil
	}
	for range 3 { // systemd may be taking an empty one away just now
		if err = s.hold("cat"); err != nil {
			err = s.hold("systemd-run", append(s.options, "cat")...)
		}
		if err == nil {
			return prepare()
		}
		time.Sleep(time.Second)
	}
	return fmt.Errorf("start %s: %w", filepath.Base(s.dir), err)
}

// hold starts a holder, and moves it into the scope's leaf.
func (s *scope) hold(program string, args ...string) (err error) {
	cmd := exec.Command(program, args...)
	cmd.Env = s.env
	h, err := startHolder(cmd)
	if err != nil {
		return err
	}
	if err := moveTo(s.leaf(), cmd.Process.Pid); err != nil {
		h.stop()
		return err
	}
	s.holder = h
	return nil
}

func (s *scope) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holder.stop()
}

// holder is a cat that reads from the agent.
type holder struct {
	input io.Closer
	done  chan struct{}
}

// startHolder returns once the command has echoed a line, which shows that it has got as far as cat.
func startHolder(cmd *exec.Cmd) (*holder, error) {
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stderr = "/", &complaint
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	defer time.AfterFunc(scopeLimit, func() { _ = cmd.Process.Kill() }).Stop()
	_, _ = input.Write([]byte{'\n'}) // if it fails, so does the read
	_, err := output.Read(make([]byte, 1))
	h := &holder{input: input, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the complaint says more
		close(h.done)
	}()
	if err != nil {
		h.stop()
		return nil, fmt.Errorf("%s: %s", cmd.Args[0], bytes.TrimSpace(complaint.Bytes()))
	}
	return h, nil
}

func (h *holder) alive() bool {
	select {
	case <-h.done:
		return false
	default:
		return true
	}
}

func (h *holder) stop() {
	h.input.Close()
	<-h.done
}
