package sched

import (
	"context"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

func (l *leader) why(_ context.Context, req wire.Request, ref *api.Ref) (e api.Explanation, err error) {
	refs := []api.Ref{*ref}
	if err := checkRefs(refs); err != nil {
		return e, err
	}
	if err := l.verified(func(*state.State) {}); err != nil {
		return e, err
	}
	return state.Why(l.read, refs[0], req.User, now(), l.responding)
}
