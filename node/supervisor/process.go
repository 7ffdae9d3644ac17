package supervisor

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"sitebox/node/proc"
)

// Process is a supervised process, with all that it starts.
type Process struct {
	supervisor, child int
	alive             func() bool // whether the supervisor's number is still its own
	status            *os.File    // closed just after done
	done              chan struct{}
	result            Result
}

func (p *Process) finish() {
	s, _ := readStatus(p.status)
	p.result = s.Result
	close(p.done)
	p.status.Close()
}

// Done is closed once the supervisor has gone. Unless the Result is Lost, all below it has gone too.
func (p *Process) Done() <-chan struct{} { return p.done }

// Gone reports whether Done is closed.
func (p *Process) Gone() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait waits for Done.
func (p *Process) Wait() Result {
	<-p.done
	return p.result
}

// PIDs lists the process and all that it has started, parents first.
func (p *Process) PIDs() []int {
	if !p.alive() {
		return nil
	}
	return proc.Descendants(p.supervisor)
}

// SignalMain signals the process alone.
func (p *Process) SignalMain(signal syscall.Signal) {
	for _, pid := range p.PIDs() {
		if pid == p.child {
			_ = unix.Kill(pid, signal)
		}
	}
}

// Signal signals the process and all that it has started.
func (p *Process) Signal(signal syscall.Signal) {
	if signal == unix.SIGKILL || signal == unix.SIGSTOP {
		proc.Overtake(p.PIDs, signal)
		return
	}
	proc.Signal(p.PIDs(), signal)
}

// Terminate sends SIGTERM and SIGCONT to all. From then on, what the process
// leaves behind is waited for and not killed, so the caller must follow with SIGKILL.
func (p *Process) Terminate() {
	if !p.alive() {
		return
	}
	_ = unix.Kill(p.supervisor, unix.SIGTERM)
	p.Signal(unix.SIGSTOP) // or else a child that is forked meanwhile would hear nothing
	pids := p.PIDs()
	proc.Signal(pids, unix.SIGTERM)
	proc.Continue(pids)
}

// KillStrays kills the process group of a process whose supervisor has just been lost.
func (p *Process) KillStrays() {
	if p.Wait().Lost && p.supervisor != 0 && p.child > 1 {
		_ = unix.Kill(-p.child, unix.SIGKILL)
	}
}

// Peek returns the Result as far as it has got, at once. It has no Ended until the process itself has,
// which comes before Done by as long as what it left behind takes to die.
func (p *Process) Peek() Result {
	if !p.Gone() {
		if s, _ := readStatus(p.status); !p.Gone() {
			return s.Result
		}
	}
	return p.result
}

// Reaped returns what those processes have used that the supervisor has waited for, with its own little.
func (p *Process) Reaped() proc.Usage {
	if !p.alive() {
		return proc.Usage{}
	}
	return proc.Used(p.supervisor)
}
