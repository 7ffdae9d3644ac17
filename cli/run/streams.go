package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/ranges"
)

// streams is this side of the tasks' input and output.
type streams struct {
	stdin, stdout, stderr *os.File
	writing               sync.Mutex // the two may be one pipe
	// files are the tasks' own, by name, and guarded by writing. It is nil unless srun writes them. Keep adds to what they hold.
	files map[string]*os.File
	keep  bool
}

// openStreams works out where each stream leads, for the tasks and for this side.
func (l *launch) openStreams() (*streams, error) {
	s, t := &streams{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, keep: l.appendOutput}, &l.tasks
	if isAway(&l.job) && int(l.job.User.UID) == os.Getuid() { // a host is the job's user's, and must name no file for anyone else to write
		s.files = map[string]*os.File{}
	}
	if l.pty && !l.cmd.c.InTerminal {
		l.cmd.c.Errorf("Not using a pseudo-terminal, disregarding --pty option")
		l.pty = false
	}
	if l.pty {
		t.Terminal, t.Stdin.Ranks = window(), ranges.Of(0)
		return s, nil
	}
	t.Append, t.Label, t.Unbuffered = l.appendOutput, l.label, l.unbuffered
	var in, out, errs string
	var failures [3]error
	t.Stdin, in, failures[0] = l.route("--input", l.stdin, false)
	t.Stdout, out, failures[1] = l.route("--output", l.stdout, s.files != nil)
	t.Stderr, errs, failures[2] = l.route("--error", cmp.Or(l.stderr, l.stdout), s.files != nil)
	err := cmp.Or(failures[:]...)
	if err == nil && in != "" {
		s.stdin, err = os.Open(in)
	}
	if err == nil && out != "" {
		s.stdout, err = jobenv.CreateOutput(out, l.appendOutput)
	}
	if err == nil && errs != "" {
		s.stderr, err = jobenv.CreateOutput(errs, l.appendOutput)
	}
	return s, err
}

// route reads the value of -i, -o or -e. The path is that of a file on this side, if there is one.
func (l *launch) route(option, mode string, viaSrun bool) (stream api.TaskStream, path string, err error) {
	all := ranges.Set{{First: 0, Last: l.layout.Tasks() - 1}}
	rank, notRank := strconv.Atoi(mode)
	switch {
	case mode == "" || mode == "-" || strings.EqualFold(mode, "all"):
		return api.TaskStream{Ranks: all}, "", nil
	case strings.EqualFold(mode, "none") || mode == os.DevNull:
		return api.TaskStream{}, "", nil
	case notRank == nil && !all.Has(rank):
		return stream, "", fmt.Errorf("%s: the step has no rank %d; for a file of that name, write ./%[2]d", option, rank)
	case notRank == nil:
		return api.TaskStream{Ranks: ranges.Of(rank)}, "", nil
	case jobenv.PerTask(mode):
		return api.TaskStream{Pattern: mode, ViaSrun: viaSrun}, "", nil
	}
	return api.TaskStream{Ranks: all}, jobenv.Expand(mode, &l.job, jobenv.Place{Step: l.layout.Step}), nil
}

func (s *streams) write(to *os.File, data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for {
		n, err := to.Write(data)
		if !retry(to, unix.POLLOUT, err) {
			return err
		}
		data = data[n:]
	}
}

func (s *streams) writeFile(name string, data []byte) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.files == nil {
		return fmt.Errorf("a node asked srun to write to %.100q", name)
	}
	if s.files[name] == nil {
		if s.files[name], err = jobenv.CreateOutput(name, s.keep); err != nil {
			return err
		}
	}
	_, err = s.files[name].Write(data)
	return err
}

// retry reports whether err means only that the file was not ready, and if so waits until it is.
// Any process that shares a stream can make it non-blocking at any time, and ssh does.
func retry(file *os.File, event int16, err error) bool {
	if !errors.Is(err, syscall.EAGAIN) {
		return false
	}
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: event}}, -1) // the next try reports any fault
	return true
}

// feed sends the input to the hosts that want it, at the pace of the slowest, and returns at its end.
func (s *streams) feed(hosts []*remote) error {
	signal.Ignore(syscall.SIGTTIN) // in the background, a read then fails, and does not stop the output too
	buffer := make([]byte, 64<<10)
	for {
		n, err := s.stdin.Read(buffer)
		for _, h := range hosts {
			if n > 0 {
				h.sendInput(buffer[:n])
			}
		}
		if errors.Is(err, syscall.EIO) && s.inBackground() {
			time.Sleep(200 * time.Millisecond)
		} else if err != nil && !retry(s.stdin, unix.POLLIN, err) {
			for _, h := range hosts {
				h.link.Send(api.ToHost{EndOfInput: true})
			}
			if err == io.EOF || errors.Is(err, syscall.EBADF) || errors.Is(err, syscall.EIO) && s.stdin == os.Stdin {
				return nil // nohup leaves it unreadable, and a terminal may hang up
			}
			return err
		}
	}
}

func (s *streams) inBackground() bool {
	foreground, err := unix.IoctlGetUint32(int(s.stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && int(foreground) != unix.Getpgrp()
}
