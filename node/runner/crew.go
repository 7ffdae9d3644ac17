package runner

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/cgroup"
	"sitebox/node/supervisor"
)

const (
	scriptName   = "script"
	statusSuffix = ".status"
	// maxCrew keeps one job's steps and logins from using up the agent's descriptors.
	maxCrew = 4096
)

// crew is the supervised processes of one job on this node, each with a name that is also that of its status file.
type crew struct {
	path func(name string) string
	// admit completes the plan of a process that is about to start.
	admit func(name string, plan *launchPlan) error

	mu      sync.Mutex // held while a process starts, so that none slips in after close
	members map[string]*supervisor.Process
	closed  bool
	starts  int
}

// launchPlan is a plan that has yet to be given its cgroups.
type launchPlan struct {
	supervisor.Plan
	// limits are for a step's own cgroup. A process that is free joins none of the job's.
	limits cgroup.Limits
	free   bool
}

// start starts the named process from the plan that prepare returns, unless it has been started before.
func (c *crew) start(name string, prepare func() (launchPlan, error)) (*supervisor.Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.members[name]; p != nil {
		return p, nil
	}
	if c.closed {
		return nil, api.TooLate()
	}
	if len(c.members) >= maxCrew {
		return nil, wire.Errorf(wire.Invalid, "a job may have %d steps and logins at once on a node", maxCrew)
	}
	plan, err := prepare()
	defer closeAll(plan.Files)
	if err != nil {
		return nil, err
	}
	c.starts++
	if err := c.admit(name, &plan); err != nil {
		return nil, err
	}
	p, err := supervisor.Start(plan.Plan, c.path(name+statusSuffix))
	if err == nil {
		c.members[name] = p
	}
	return p, err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (c *crew) adopt() error {
	entries, err := os.ReadDir(c.path(""))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), statusSuffix)
		if !ok {
			continue
		}
		if p, err := supervisor.Adopt(c.path(entry.Name())); err == nil {
			c.members[name] = p
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (c *crew) find(name string) *supervisor.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[name]
}

func (c *crew) all() map[string]*supervisor.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.members)
}

// started counts the processes that this agent has set about starting.
func (c *crew) started() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.starts
}

// drop forgets a process that has ended.
func (c *crew) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.members, name)
	_ = os.Remove(c.path(name + statusSuffix)) // at worst it goes with the job's directory
}

// close lets no more processes start.
func (c *crew) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
}
