package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/step"
	"sitebox/node/step/foreman"
	"sitebox/node/supervisor"
)

// The host of a step has these files in the job's directory, beside its status and its socket.
const (
	hostPrefix   = "step"
	resultSuffix = ".result"
	logSuffix    = ".log"
)

func hostName(id api.StepID) string { return hostPrefix + strconv.Itoa(int(id)) }

func isHost(name string) bool { return strings.HasPrefix(name, hostPrefix) }

// ownPlan returns the plan for sitebox's own code inside the job.
func (j *job) ownPlan(args ...string) launchPlan {
	plan := j.plan(append([]string{"sitebox", step.Verb}, args...)...)
	plan.Program = supervisor.Self
	return plan
}

func (j *job) startHost(_ context.Context, start foreman.HostStart) (wire.None, error) {
	name := hostName(start.Layout.Step)
	_, err := j.crew.start(name, func() (launchPlan, error) {
		part := j.partOf(start.Layout)
		var setup bytes.Buffer
		err := wire.WriteFrame(&setup, j.setUpHost(name, start.Layout, part))
		plan := j.ownPlan()
		plan.Env = []string{supervisor.WithNursery}
		plan.limits = j.limitsOf(part.CPUs, part.Memory, part.GPUs)
		plan.CPUs = plan.limits.CPUs
		plan.Files = make([]*os.File, step.ResultFD+1)
		open := func(fd int, open func() (*os.File, error)) {
			if err == nil {
				plan.Files[fd], err = open()
			}
		}
		create := func(suffix string) func() (*os.File, error) {
			return func() (*os.File, error) {
				return os.OpenFile(j.path(name+suffix), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			}
		}
		open(0, func() (*os.File, error) { return supervisor.MemoryFile(setup.Bytes()) })
		open(2, create(logSuffix))
		open(step.ListenerFD, func() (*os.File, error) { return listen(j.socketOf(name)) })
		open(step.ResultFD, create(resultSuffix))
		return plan, err
	})
	return wire.None{}, err
}

// partOf returns what a step has of this node. It has no Memory unless that is less than the job's.
func (j *job) partOf(l api.Layout) (own api.Part) {
	for _, part := range l.Parts {
		if part.Node == j.r.cfg.Node {
			own = part
		}
	}
	if own.Memory >= j.Share.Memory {
		own.Memory = 0
	}
	return own
}

func (j *job) setUpHost(name string, l api.Layout, part api.Part) step.Setup {
	order, _ := j.latest()
	setup := step.Setup{
		Dir: j.r.cfg.Dir, Job: *order, Local: j.Local, Layout: l, Node: j.r.cfg.Node, KillWait: j.KillWait,
		Hardware: j.Hardware, GPUs: j.gpusOf(part.GPUs), Cgroup: j.groupOf(name), Memory: cmp.Or(part.Memory, j.Share.Memory),
	}
	if setup.Cgroup.Exists() { // an earlier agent may have died before it set the limits
		_ = setup.Cgroup.Remove()
	}
	if l.CPUFreq != order.Spec.CPUFreq {
		setup.Notice = j.tune(name, part.CPUs, l.CPUFreq)
	}
	if !j.runsScript() && l.Step == 0 {
		setup.Notice = cmp.Or(setup.Notice, j.Notice)
	}
	return setup
}

// socketOf returns where a host listens: in a directory that only the agent can enter.
func (j *job) socketOf(name string) string { return filepath.Join(j.path("sockets"), name) }

func listen(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	_ = os.Remove(path) // an earlier agent may have got this far
	listener, err := sitedir.Listen(path)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}

// greetHost connects to a step's host. That succeeds even while the host is stopped.
func (j *job) greetHost(ctx context.Context, name string, greeting step.Greeting) (net.Conn, error) {
	conn, err := sitedir.Dial(ctx, j.socketOf(name))
	if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
		return nil, api.TooLate()
	} else if err != nil {
		return nil, api.Unreachable("%v", err)
	}
	if err := wire.WriteFrame(conn, greeting); err != nil {
		conn.Close()
		return nil, api.TooLate()
	}
	return conn, nil
}

func (j *job) commandHost(ctx context.Context, order foreman.HostOrder) (wire.None, error) {
	name := hostName(order.Step)
	if order.Command != nil {
		return wire.None{}, j.tellHost(ctx, name, order.Command)
	}
	if host := j.crew.find(name); host != nil {
		host.Signal(syscall.SIGKILL)
	}
	return wire.None{}, nil
}

func (j *job) tellHost(ctx context.Context, name string, command *api.HostCommand) error {
	conn, err := j.greetHost(ctx, name, step.Greeting{Command: command})
	if err != nil {
		return err
	}
	return conn.Close()
}

func (j *job) awaitHost(ctx context.Context, at foreman.HostWait) (step.Result, error) {
	name := hostName(at.Step)
	host := j.crew.find(name)
	if host == nil {
		return step.Result{}, api.TooLate()
	}
	select {
	case <-host.Done():
	case <-ctx.Done():
		return step.Result{}, api.Unreachable("%s is stopping", j.r.cfg.Node)
	}
	j.untune(name)
	outside, devices := j.gauge.Member(name, host)
	var result step.Result
	if wire.ReadFrame(bytes.NewReader(head(j.path(name+resultSuffix))), headSize, &result) != nil {
		if said := head(j.path(name + logSuffix)); len(said) > 0 {
			j.warn("the host of a step failed", fmt.Errorf("%q", said))
		}
		result = step.Result{Cut: true, Exit: api.Exit{Signal: int(syscall.SIGKILL)}, Usage: outside}
	}
	result.Usage, result.OverJobMemory = result.Usage.Plus(devices), ""
	if kills := j.groupOf(name).MemoryKills(); kills > 0 {
		if result.Exit = (api.Exit{Signal: api.OverMemorySignal}); at.Memory == 0 || at.Memory >= j.Share.Memory {
			result.OverJobMemory = step.OverMemory(kills, j.attempt.Job, fmt.Sprint(at.Step), j.r.cfg.Node, j.Share.Memory)
		}
	}
	return result, nil
}

const headSize = 4096

// head returns the start of a file that a job's user has had open, or nothing.
func head(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, headSize))
	return data
}

func (j *job) dropHost(_ context.Context, at api.StepTarget) (wire.None, error) {
	name := hostName(at.Step)
	if host := j.crew.find(name); host != nil && host.Gone() {
		if j.crew.drop(name); j.groupOf(name).Remove() != nil {
			j.groupOf(name).Kill() // and it goes with the job's
		}
		for _, path := range []string{j.socketOf(name), j.path(name + resultSuffix), j.path(name + logSuffix)} {
			_ = os.Remove(path) // at worst it goes with the job's directory
		}
	}
	return wire.None{}, nil
}

// openSteps takes up the steps of a job whose first node this is.
func (j *job) openSteps() {
	if j.first {
		order, _ := j.latest()
		j.foreman = foreman.Open(j.r.ctx, foreman.Config{
			Job: order, Journal: j.path("steps"), Node: j.r.caller, Report: j.reportSteps, Warn: j.warn,
		})
	}
}

// stopSteps tells the hosts here, and has the foreman tell those on nodes that may not know yet that the job is ending.
func (j *job) stopSteps() {
	if j.first {
		j.foreman.Stop(j.Ending.Reason)
	}
	ctx, cancel := context.WithTimeout(j.r.ctx, time.Second)
	defer cancel()
	for name := range j.crew.all() {
		if isHost(name) {
			_ = j.tellHost(ctx, name, &api.HostCommand{Stop: true, Reason: j.Ending.Reason}) // if it does not hear, it is killed
		}
	}
}

// closeSteps gives the other nodes a while to say how the last steps ended. It returns false if the runner closed first.
func (j *job) closeSteps() bool {
	if !j.first {
		return true
	}
	if j.Boot != j.r.boot || !j.awaitAll(j.foreman.Running(), j.Ending.Deadline+flushTime) {
		j.foreman.Kill()
		j.awaitAll(j.foreman.Running(), uptime()+flushTime)
	}
	done := j.r.ctx.Err() == nil
	j.foreman.Close(done)
	return done
}
