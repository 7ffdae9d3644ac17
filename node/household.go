package node

import (
	"context"
	"sync"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/people"
	"sitebox/node/runner"
)

// household is the parts of the agent that keep the machine fit for jobs: accounts, the site's scripts, and scratch.
type household struct {
	*agent
	scheduler wire.Caller
	registry  registry
	steward   steward
}

// openHousehold must come before the node's first session, which tells of what it finds.
func (a *agent) openHousehold(scheduler wire.Caller) (household, error) {
	registrar, err := people.Open(a.home, a.local)
	if err != nil {
		return household{}, err
	}
	steward, err := a.openSteward(scheduler)
	a.awaitHealth()
	return household{a, scheduler, registry{a, registrar}, steward}, err
}

// around returns some aides with the household's: the prolog comes before those, and the epilog after.
func (h household) around(aides ...runner.Aide) []runner.Aide {
	aides = append([]runner.Aide{h.registry.aide(), h.scriptsAide(h.scheduler), h.steward.aide()}, aides...)
	return append(aides, h.tmpAide())
}

func (h household) handle(local, cluster *wire.Mux) {
	askSpot.Handle(cluster, func(context.Context, wire.Request, wire.None) (api.Spot, error) { return h.spot(), nil })
	h.registry.handle(local, cluster)
	h.steward.handle(local, cluster)
}

func (h household) keep(ctx context.Context) {
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){h.keepHealthy, h.keepGuard, h.registry.keep, h.steward.keep} {
		loops.Go(func() { loop(ctx) })
	}
	loops.Wait()
}
