package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"sitebox/internal/api"
	"sitebox/modules"
	"sitebox/node/probe"
)

// describe looks at what the machine has, other than GPUs.
func (a *agent) describe() (api.Description, error) {
	d := api.Description{Node: a.name}
	if a.SubmitOnly {
		return d, nil
	}
	if s := a.local.Simulation; s != nil {
		d.Hardware = api.Hardware{Sockets: 1, CoresPerSocket: s.Cores, ThreadsPerCore: 1, Memory: s.Memory, Simulated: true}
		d.Hardware.Arch, d.Hardware.OS = probe.System()
		d.Hardware.Features = a.local.Features
	} else {
		var err error
		if d.Hardware, err = probe.Hardware(); err != nil {
			return d, err
		}
		d.Hardware.TmpDisk = coarse(probe.FreeDisk(cmp.Or(a.local.Scratch, string(a.home.Dir))))
	}
	d.Hardware.Resources = a.local.Resources
	d.Modules = modules.Present(a.home.Dir)
	if fault := a.currentDescription().Fault; fault != "" && (!writable(a.home.Spool()) || !writable(a.scratch())) {
		d.Fault = fault
	}
	return d, nil
}

// writable reports whether a directory has room for what a job needs in order to start.
func writable(dir string) bool {
	trial, err := os.CreateTemp(dir, ".trial")
	if err != nil {
		return false
	}
	_, err = trial.Write(make([]byte, api.MaxScript))
	return errors.Join(err, trial.Close(), os.Remove(trial.Name())) == nil
}

// coarse rounds down to two figures, so that not every file written is news for the whole cluster.
func coarse(size api.MiB) api.MiB {
	unit := api.MiB(1)
	for size/unit >= 100 {
		unit *= 10
	}
	return size / unit * unit
}

// keepSurveying notices a change of load or of hardware, or software that has been installed.
func (a *agent) keepSurveying(ctx context.Context) {
	for {
		load := probe.Load()
		a.mu.Lock()
		a.load = load
		a.mu.Unlock()
		a.moved.Changed()
		select {
		case <-ctx.Done():
			return
		case <-a.resurvey:
		case <-time.After(surveyPause):
		}
		d, err := a.describe()
		if err != nil {
			a.log.Warn("cannot look at the hardware", "error", err)
			continue
		}
		a.redescribe(func(old *api.Description) {
			d.Condition = old.Condition
			*old = d
		})
	}
}

// redescribe changes the node's description, adds the GPUs and what the owner keeps, and tells the runner and the scheduler of any news.
func (a *agent) redescribe(edit func(*api.Description)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	d := a.description
	if edit(&d); !a.SubmitOnly {
		a.addGPUs(&d)
		d.Condition.Kept = a.local.Owner.Kept(d.Hardware)
	}
	if reflect.DeepEqual(d, a.description) {
		return
	}
	if a.description = d; a.runner != nil {
		a.runner.Configure(a.charter.Settings, d.Hardware)
	}
	a.described.Ring()
}

func (a *agent) currentDescription() api.Description {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.description
}
