package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/node/people"
	"sitebox/node/runner"
	"sitebox/sched"
)

// The calls with which the agent that was asked for accounts has every node look, and then act.
const (
	surveyPeople wire.Method[[]api.Person, []people.Finding] = "people.survey"
	applyPeople  wire.Method[wire.None, map[string]string]   = "people.apply"
)

const (
	// peopleLimit is how long a node may take over a whole roster.
	peopleLimit = 10 * time.Minute
	// peopleRetry is how often a node tries again for an account that it could not make.
	peopleRetry = time.Minute
)

// registry is the agent's part in `sitebox user`.
type registry struct {
	*agent
	registrar *people.Registrar
}

func (r registry) handle(local, cluster *wire.Mux) {
	api.ListPeople.Handle(local, r.list)
	api.AddPeople.Handle(local, r.add)
	api.LockPeople.Handle(local, r.lock)
	surveyPeople.Handle(cluster, func(_ context.Context, _ wire.Request, list []api.Person) ([]people.Finding, error) {
		return r.registrar.Survey(list)
	})
	applyPeople.Handle(cluster, func(ctx context.Context, _ wire.Request, _ wire.None) (map[string]string, error) { return r.apply(ctx) })
}

// aide keeps a locked user from running jobs by way of a login that is still open.
func (r registry) aide() runner.Aide {
	return runner.Aide{Before: func(_ context.Context, g runner.Guest, _ *runner.Setting) error {
		if r.registrar.Locked(g.Account.Name) {
			return fmt.Errorf("the account %s is locked", g.Account.Name)
		}
		return nil
	}}
}

// keep catches up with the cluster's accounts: after joining, after being off, and whenever they change.
func (r registry) keep(ctx context.Context) {
	if people.Refusal(r.home.Dir, r.local) != nil {
		return
	}
	var tried uint64
	var retry time.Time // zero if all is well
	for ctx.Err() == nil {
		moved := r.moved.Next()
		if revision := r.currentCharter().People; revision != tried || !retry.IsZero() && time.Now().After(retry) {
			troubles, err := r.apply(ctx)
			if retry = (time.Time{}); err != nil || len(troubles) > 0 {
				retry = time.Now().Add(peopleRetry)
			}
			if revision != tried && !retry.IsZero() {
				r.log.Warn("not every account is as the cluster wants it: see `sitebox user list`", "users", slices.Sorted(maps.Keys(troubles)), "error", err)
			}
			if tried = revision; wire.Is(err, wire.Unreachable) {
				retry = time.Now()
			}
		}
		pause := units.Unlimited
		if !retry.IsZero() {
			pause = time.Until(retry)
		}
		rest(ctx, pause, moved)
	}
}

func (r registry) apply(ctx context.Context) (map[string]string, error) {
	all, err := sched.ReadPeople.Call(ctx, r.router, wire.None{})
	if err != nil {
		return nil, err
	}
	defer r.resurvey.Ring()
	return r.registrar.Apply(all)
}

// read returns the cluster's accounts to root.
func (r registry) read(ctx context.Context, req wire.Request) (api.People, error) {
	if req.User.UID != 0 {
		return api.People{}, api.Denied("only root may manage accounts: use sudo, on a cluster that root set up")
	}
	return sched.ReadPeople.Call(ctx, r.router, wire.None{})
}

func (r registry) list(ctx context.Context, req wire.Request, _ wire.None) ([]api.PersonStatus, error) {
	all, err := r.read(ctx, req)
	if err != nil || len(all.List) == 0 {
		return nil, err
	}
	return r.settle(ctx, all.List), nil
}

func (r registry) add(ctx context.Context, req wire.Request, e api.Enrolment) (statuses []api.PersonStatus, err error) {
	known, err := r.read(ctx, req)
	if err != nil {
		return nil, err
	}
	unasked := map[string]string{}
	list, err := people.Plan(known, e, func(list []api.Person) (map[string][]people.Finding, error) { return r.survey(ctx, list, unasked) })
	if err != nil {
		return nil, err
	}
	if e.DryRun {
		for _, p := range list {
			statuses = append(statuses, statusOf(p, unasked))
		}
	} else if statuses, err = r.put(ctx, req, api.People{Revision: known.Revision, List: list}); err != nil {
		return nil, err
	}
	for _, p := range e.People {
		if old, ok := known.Find(p.Name); ok && e.SkipKnown && !old.Locked {
			status := statusOf(old, nil)
			status.Skipped = true
			statuses = append(statuses, status)
		}
	}
	return statuses, nil
}

// survey asks every node, and notes in unasked why some gave no findings. It fails if none did.
func (r registry) survey(ctx context.Context, list []api.Person, unasked map[string]string) (map[string][]people.Finding, error) {
	findings := map[string][]people.Finding{}
	var reasons []string
	for _, a := range canvass(ctx, r.agent, r.memberNames(), time.Minute, surveyPeople, list) {
		if a.err == nil && len(a.out) != len(list) {
			a.err = errors.New("its answer is incomplete")
		}
		if a.err == nil {
			findings[a.node] = a.out
		} else {
			unasked[a.node], reasons = a.err.Error(), append(reasons, fmt.Sprint(a.node, ": ", a.err))
		}
	}
	if len(findings) == 0 {
		return nil, wire.Errorf(wire.Denied, "no node can make accounts, so nothing was changed").Hintf("%s", strings.Join(reasons, "\n"))
	}
	return findings, nil
}

func (r registry) lock(ctx context.Context, req wire.Request, names []string) ([]api.PersonStatus, error) {
	known, err := r.read(ctx, req)
	if err != nil {
		return nil, err
	}
	change := api.People{Revision: known.Revision}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		p, ok := known.Find(name)
		if !ok {
			return nil, wire.Errorf(wire.NotFound, "the cluster did not make an account named %.60q, so nothing was changed", name).
				Hintf("`sitebox user list` shows those that it did, and `sitebox user add --existing` puts another in its care")
		}
		p.Locked = true
		change.List = append(change.List, p)
	}
	return r.put(ctx, req, change)
}

// put commits a change, and returns once the nodes that are on have carried it out.
func (r registry) put(ctx context.Context, req wire.Request, change api.People) ([]api.PersonStatus, error) {
	if len(change.List) == 0 {
		return nil, nil
	}
	if _, err := sched.PutPeople.Call(ctx, onBehalf{req.User, r.router}, change); err != nil {
		return nil, err
	}
	return r.settle(ctx, change.List), nil
}

// settle has every node catch up, and returns how some people then stand.
func (r registry) settle(ctx context.Context, list []api.Person) (statuses []api.PersonStatus) {
	answers := canvass(ctx, r.agent, r.memberNames(), peopleLimit, applyPeople, wire.None{})
	for _, p := range list {
		lacking := map[string]string{}
		for _, a := range answers {
			if a.err != nil {
				lacking[a.node] = a.err.Error()
			} else if why := a.out[p.Name]; why != "" {
				lacking[a.node] = why
			}
		}
		statuses = append(statuses, statusOf(p, lacking))
	}
	return statuses
}

func statusOf(p api.Person, lacking map[string]string) api.PersonStatus {
	return api.PersonStatus{Name: p.Name, FullName: p.FullName, UID: p.UID, Keys: len(p.Keys), Locked: p.Locked, Existing: p.Existing, Lacking: lacking}
}
