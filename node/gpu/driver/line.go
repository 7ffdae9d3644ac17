package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Verb is the word with which the agent runs its own binary as the child. Both ends are one release, so their talk has no version.
const Verb = "gpu-driver"

const (
	// firstPatience allows for a driver that has to wake eight GPUs up.
	firstPatience = time.Minute
	patience      = 10 * time.Second
	// longestRest is the most time between tries of a driver that is down.
	longestRest = 30 * time.Second
	maxReport   = 4 << 20
)

// Line reaches one maker's driver. It is for one goroutine.
type Line struct {
	Vendor string

	child *child
	// While the driver is down, last is repeated until retry.
	last  Report
	rest  time.Duration
	retry time.Time
}

// answer is what the child sends for each byte that it reads.
type answer struct {
	Report Report
	// Stale means that the library that it has loaded is no longer the one on disk.
	Stale bool
}

// Look returns within a minute, whatever the driver does.
func (l *Line) Look(ctx context.Context) Report {
	if l.last.Down && time.Now().Before(l.retry) {
		return l.last
	}
	a := l.ask(ctx)
	if a.Stale { // new jobs will load the new library, so that is the one to ask
		l.HangUp()
		a = l.ask(ctx)
	}
	if l.last = a.Report; !l.last.Down {
		l.rest = 0
		return l.last
	}
	l.HangUp()
	l.rest = min(max(2*l.rest, time.Second), longestRest)
	l.retry = time.Now().Add(l.rest)
	return l.last
}

func (l *Line) ask(ctx context.Context) answer {
	limit := patience
	if l.child != nil && l.child.dismissed {
		select {
		case <-l.child.exited:
			l.child = nil
		case <-time.After(time.Second): // it is stuck in the kernel, and another would be too
			return answer{Report: l.hung()}
		}
	}
	if l.child == nil {
		if _, err := os.Stat("/" + kfdNodes); err != nil && l.Vendor == api.AMD {
			return answer{Report: noAMD()}
		}
		var err error
		if l.child, err = start(l.Vendor); err != nil {
			return answer{Report: down("cannot start the process that asks %s: %v", l.name(), err)}
		}
		limit = firstPatience
	}
	a, err := l.child.ask(ctx, limit)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		a.Report = l.hung()
	} else if err != nil {
		a.Report = down("%s crashed the process that asked it", l.name())
	}
	return a
}

func (l *Line) hung() Report {
	return down("%s does not answer: if that lasts, restart the machine", l.name())
}

func (l *Line) name() string {
	if l.Vendor == api.AMD {
		return "AMD's driver"
	}
	return "NVIDIA's driver"
}

// HangUp lets go of the driver until the next look. A card can be reset, or the driver unloaded, only while nobody has it open.
func (l *Line) HangUp() {
	if c := l.child; c != nil && !c.dismissed {
		c.dismissed = true
		_ = c.process.Kill() // it may have gone already
		c.questions.Close()
		c.answers.Close()
	}
}

type child struct {
	process   *os.Process
	questions io.WriteCloser
	answers   *os.File
	exited    chan struct{}
	dismissed bool
}

// start gives the child descriptor 3 for its answers, since a library may print.
func start(vendor string) (*child, error) {
	answers, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := exec.Command("/proc/self/exe", Verb, vendor)
	cmd.Args[0], cmd.ExtraFiles = "sitebox", []*os.File{theirs}
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	c := &child{answers: answers, exited: make(chan struct{})}
	if c.questions, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		answers.Close()
		return nil, err
	}
	c.process = cmd.Process
	go func() {
		_ = cmd.Wait() // it is always killed
		close(c.exited)
	}()
	return c, nil
}

func (c *child) ask(ctx context.Context, limit time.Duration) (a answer, err error) {
	if _, err := c.questions.Write([]byte{'?'}); err != nil {
		return a, err
	}
	if err := c.answers.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return a, err
	}
	defer context.AfterFunc(ctx, func() { c.answers.Close() })()
	err = wire.ReadFrame(c.answers, maxReport, &a)
	return a, err
}

// Main is the child. It ends with its standard input, even amid a call that hangs.
func Main(args []string) int {
	if len(args) != 1 {
		fmt.Fprintln(os.Stderr, "sitebox "+Verb+" is run by the agent: `sitebox gpus` shows what it finds")
		return 2
	}
	root := os.DirFS("/")
	look := (&nvidia{root: root}).look
	if args[0] == api.AMD {
		look = func() Report { return lookAMD(root) }
	}
	asked, answers := make(chan struct{}, 1), os.NewFile(3, "answers")
	go func() {
		for range asked {
			a := answer{Stale: libraryReplaced(root)}
			if !a.Stale {
				a.Report = look()
			}
			_ = wire.WriteFrame(answers, a) // if the agent has gone, so has the input
		}
	}()
	for question := make([]byte, 1); ; asked <- struct{}{} {
		if _, err := os.Stdin.Read(question); err != nil {
			return 0
		}
	}
}
