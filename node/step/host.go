package step

import (
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/link"
	"sitebox/internal/ranges"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/node/usage"
)

// exitPause is how long the news of a task's end waits for that of its neighbours, to go in one line with theirs.
const exitPause = 100 * time.Millisecond

// host is a step on one node.
type host struct {
	Setup
	index int // of its part in the layout
	link  *link.Link[api.FromHost, api.ToHost]
	peers peers

	starts   chan *api.Tasks
	commands chan api.HostCommand
	windows  chan api.Window
	askers   chan *wire.Conn // for the usage
	input    chan []byte     // nil is the end
	met      atomic.Bool     // srun has been here

	// The rest belongs to run.
	tasks  []*task
	result Result
}

func newHost(setup Setup) *host {
	h := &host{
		Setup: setup, link: link.New[api.FromHost, api.ToHost](),
		index:  slices.IndexFunc(setup.Layout.Parts, func(p api.Part) bool { return p.Node == setup.Node }),
		starts: make(chan *api.Tasks, 1), commands: make(chan api.HostCommand, 64),
		askers: make(chan *wire.Conn, 16), windows: make(chan api.Window, 64), input: make(chan []byte, api.InputChunks+1),
	}
	h.peers.host = h
	return h
}

func (h *host) part() api.Part { return h.Layout.Parts[h.index] }

// accept takes one greeting at a time, which keeps the agent's commands in order.
func (h *host) accept(listener net.Listener) {
	for {
		raw, err := listener.Accept()
		if err != nil { // out of descriptors, as a rule
			time.Sleep(50 * time.Millisecond)
			continue
		}
		conn := wire.NewConn(raw, wire.MaxRequest)
		var greeting Greeting
		if err := conn.Receive(&greeting); err == nil && greeting.Command == nil {
			h.met.Store(true)
			go h.link.Carry(conn)
			continue
		}
		if greeting.Measure && len(h.askers) < cap(h.askers) {
			h.askers <- conn
			continue
		}
		conn.Close()
		if command := greeting.Command; command != nil {
			if command.Stop {
				h.link.Send(api.FromHost{Stopping: h.KillWait + 2*time.Second, JobEnding: !command.Now})
			}
			h.commands <- *command
		}
	}
}

func (h *host) receive() {
	for {
		switch m, err := h.link.Receive(); {
		case err != nil:
			fmt.Fprintln(os.Stderr, err) // for the agent's log
			h.commands <- api.HostCommand{Stop: true, Now: true}
			return
		case m.Start != nil:
			h.starts <- m.Start
		case m.Command != nil:
			h.commands <- *m.Command
		case m.Window != nil:
			h.windows <- *m.Window
		case m.Gathered != nil:
			h.peers.deliver(*m.Gathered)
		case len(m.Input) > 0 || m.EndOfInput:
			h.input <- m.Input
		}
	}
}

// run waits for srun, starts the tasks, and returns when they have all ended.
func (h *host) run() Result {
	spec := h.awaitStart()
	if spec == nil {
		return Result{Cut: true, Exit: api.Exit{Signal: int(syscall.SIGTERM)}}
	}
	if h.Notice != "" {
		h.link.Send(api.FromHost{Notice: h.Notice})
	}
	ended, began := make(chan *task), time.Now()
	defer h.launch(spec, ended)()

	var unreported []*task
	var report, kill <-chan time.Time
	timeUp, sample := time.After(limitOf(spec)), time.After(usage.Pause(0, 0))
	for left := len(h.tasks); left > 0; {
		select {
		case t := <-ended:
			left--
			h.blameMemory(t)
			h.result.Exit = h.result.Exit.Worse(t.result.Exit)
			if unreported = append(unreported, t); len(unreported) == 1 {
				report = time.After(exitPause)
			}
		case <-report:
			h.reportExits(unreported)
			unreported = nil
		case command := <-h.commands:
			if h.obey(command) {
				kill = time.After(h.KillWait)
			}
		case <-timeUp:
			if h.obey(api.HostCommand{Stop: true, Reason: " DUE TO TIME LIMIT"}) {
				h.result.TimedOut, kill = true, time.After(h.KillWait)
			}
		case <-kill:
			h.obey(api.HostCommand{Stop: true, Now: true})
		case window := <-h.windows:
			h.tasks[0].resize(window)
		case <-sample:
			sample = h.sample(began)
		case asker := <-h.askers:
			sample = h.sample(began)
			_ = asker.Send(h.used()) // it may have given up
			asker.Close()
		}
	}
	if kills := h.Cgroup.MemoryKills(); kills > 0 {
		h.link.Send(api.FromHost{Notice: "slurmstepd: error: " + OverMemory(kills, h.Job.ID, fmt.Sprint(h.Layout.Step), h.Node, h.Memory)})
	}
	h.reportExits(unreported)
	h.result.Usage = h.used()
	return h.result
}

func limitOf(spec *api.Tasks) time.Duration {
	if spec.TimeLimit <= 0 {
		return units.Unlimited
	}
	return spec.TimeLimit
}

// awaitStart returns nil if the step is stopped first.
func (h *host) awaitStart() *api.Tasks {
	for {
		select {
		case spec := <-h.starts:
			return spec
		case command := <-h.commands:
			if command.Stop {
				return nil
			}
		case asker := <-h.askers:
			asker.Close()
		}
	}
}

// obey carries a command out, and reports whether it began the stopping of the step.
func (h *host) obey(command api.HostCommand) (began bool) {
	if began = command.Stop && !h.result.Cut; began {
		h.result.Cut = true
		if h.index == 0 && h.Layout.Step != api.InteractiveStep {
			h.link.Send(api.FromHost{Notice: api.CancelNotice(fmt.Sprintf("STEP %d.%d", h.Job.ID, h.Layout.Step), h.Node, command.Reason)})
		}
	}
	for _, t := range h.tasks {
		switch {
		case command.Now:
			t.signal(syscall.SIGKILL)
		case began:
			t.terminate()
		case command.Signal != 0:
			t.signal(syscall.Signal(command.Signal))
		}
	}
	return began
}

func (h *host) reportExits(tasks []*task) {
	var exits []api.TaskExit
	for _, t := range tasks {
		i := slices.IndexFunc(exits, func(e api.TaskExit) bool { return e.Exit == t.result.Exit && e.Core == t.result.Core })
		if i < 0 {
			i, exits = len(exits), append(exits, api.TaskExit{Exit: t.result.Exit, Core: t.result.Core})
		}
		exits[i].Ranks = exits[i].Ranks.Union(ranges.Of(t.rank))
	}
	if len(exits) > 0 {
		h.link.Send(api.FromHost{Exits: exits})
	}
}

// complain puts an error on srun's standard error.
func (h *host) complain(format string, args ...any) {
	h.link.Send(api.FromHost{Notice: fmt.Sprintf("slurmstepd-%s: error: %s", h.Node, fmt.Sprintf(format, args...))})
}

// finish returns once srun has everything, however long that takes: if srun dies, the agent kills the host.
func (h *host) finish() {
	h.link.Send(api.FromHost{Done: true})
	go func() {
		for {
			select {
			case <-h.commands:
			case <-h.windows:
			case asker := <-h.askers:
				asker.Close()
			}
		}
	}()
	if h.met.Load() {
		h.link.Drain()
	}
}
