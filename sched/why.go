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
	if err := l.verified(func(s *state.State) { e, err = s.Why(refs[0], req.User, now(), l.responding) }); err != nil {
		return e, err
	}
	return e, err
}
