package sched

import (
	"sitebox/internal/api"
	"sitebox/sched/state"
)

// operator is state.State.Operator, for a caller that is not reading the state already.
func (l *leader) operator(user api.User) (is bool) {
	l.read(func(s *state.State) { is = s.Operator(user) })
	return is
}

// mayConfigure reports whether a user may put these settings in the place of the site's.
func (l *leader) mayConfigure(user api.User, c *api.Configuration) (may bool) {
	l.read(func(s *state.State) {
		current := s.Configuration()
		stale := c.Revision < current.Revision // it will be refused as a conflict, which commands know to try again
		may = user.Admin || s.Operator(user) && (stale || c.Revision == current.Revision && current.Settings.OperatorMayMake(c.Settings))
	})
	return may
}
