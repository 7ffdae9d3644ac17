package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
	"sitebox/node/gpu"
	"sitebox/node/gpu/driver"
	"sitebox/node/home"
	"sitebox/node/probe"
)

const ledgerFile home.File[gpu.Ledger] = "gpus"

// awaitLook waits only a while for a look at the GPUs to end. What a slow driver says takes effect when it comes.
func awaitLook(looked <-chan struct{}) {
	select {
	case <-looked:
	case <-time.After(5 * time.Second):
	}
}

// declared is a source of GPUs that never changes.
type declared driver.Report

func (d declared) Look(context.Context) driver.Report { return driver.Report(d) }

func (declared) HangUp() {}

func (a *agent) newWatch() (*gpu.Watch, error) {
	cfg := gpu.Config{
		Root: os.DirFS("/"), Boot: probe.BootID(), Log: a.log,
		EndStrays: a.local.EndStrays, Kept: ranges.Of(a.local.Owner.KeepGPUs...),
		Save:    func(gpu.Ledger) error { return nil },
		Tenants: a.gpuTenants,
		End:     func(attempt api.Attempt, cause api.Cause, detail string) { a.runner.End(attempt, cause, detail) },
		Aloof:   func() bool { return a.host.Paused() },
		Changed: func() { a.redescribe(func(*api.Description) {}) },
	}
	switch s := a.local.Simulation; {
	case a.SubmitOnly:
	case s != nil:
		cfg.Sources = map[string]gpu.Source{driver.NVIDIA: declared(driver.Simulated(s.GPUs, s.GPUMemory))}
	default:
		cfg.Sources = map[string]gpu.Source{driver.NVIDIA: &driver.Line{Vendor: driver.NVIDIA}, api.AMD: &driver.Line{Vendor: api.AMD}}
		cfg.Save = func(l gpu.Ledger) error { return ledgerFile.Write(a.home, l) }
		var err error
		if cfg.Ledger, err = ledgerFile.Read(a.home); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, wire.AsError(err).Hintf("remove the file, and the agent finds the GPUs again")
		}
	}
	return gpu.New(cfg), nil
}

func (a *agent) gpuTenants() (tenants []gpu.Tenant) {
	for _, guest := range a.runner.Tenants() {
		share, _ := guest.Job.ShareOn(a.name)
		tenants = append(tenants, gpu.Tenant{Attempt: guest.Job.Attempt(), Job: guest.Job.ID, Share: share, PIDs: guest.PIDs})
	}
	return tenants
}

// addGPUs puts into a description the GPUs as they were last seen, and all that follows from them.
func (a *agent) addGPUs(d *api.Description) {
	view, h := a.gpus.View(), &d.Hardware
	h.GPUs, d.Condition.GPUs = slices.Clone(view.GPUs), view.Conditions
	if h.Simulated {
		return
	}
	h.Features = probe.Features()
	for i, g := range h.GPUs {
		h.GPUs[i].Near = probe.Near(os.DirFS("/sys"), *h, g.PCI)
		if g.MIG {
			g.Type = driver.CardType(g.Model)
		}
		h.Features = append(h.Features, g.Type)
	}
	h.Features = distinct(append(h.Features, a.local.Features...))
}

func distinct(words []string) (once []string) {
	for _, word := range words {
		if !slices.Contains(once, word) {
			once = append(once, word)
		}
	}
	return once
}

// latestGPUs takes no lock, since the runner may hold its own.
func (a *agent) latestGPUs() []api.GPUReading {
	if a.gpus == nil { // the agent is not running: jobs are only being ended
		return nil
	}
	return a.gpus.View().Readings
}

// gpuReadings returns the node's description with readings that go with its GPUs.
func (a *agent) gpuReadings() api.Readings {
	a.mu.Lock()
	defer a.mu.Unlock()
	view := a.gpus.View()
	r := api.Readings{Description: a.description, GPUs: view.Readings, Driver: view.Driver, DriverTrouble: view.DriverTrouble}
	if len(r.GPUs) != len(r.Hardware.GPUs) { // the description is about to catch up
		r.GPUs = slices.Repeat([]api.GPUReading{api.Unmeasured()}, len(r.Hardware.GPUs))
	}
	return r
}

func (a *agent) clearGPUs(ctx context.Context, req wire.Request, _ wire.None) (api.Readings, error) {
	if err := a.host.Authorise(req.User); err != nil {
		return api.Readings{}, err
	}
	a.log.Info("the GPUs' faults are cleared", "by", req.User.Name)
	err := a.gpus.Pardon(ctx)
	return a.gpuReadings(), err
}
