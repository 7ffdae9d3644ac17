package sched

import (
	"context"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

// reserve holds off the planner, so that no job starts on what the reservation has just been found to fit.
func (l *leader) reserve(_ context.Context, req wire.Request, edit *api.ReservationEdit) (none wire.None, err error) {
	if !l.operator(req.User) {
		return none, api.Denied("only an administrator or an operator may change reservations: use sudo")
	}
	l.deciding.Lock()
	defer l.deciding.Unlock()
	l.read(func(s *state.State) {
		if _, again := s.Repeated(keyOf(req)); !again {
			err = s.AdmitReservation(edit, now(), l.responding)
		}
	})
	if err == nil {
		_, err = l.commitFor(req, state.Command{Reserve: edit})
	}
	if err == nil {
		l.Log.Info("a reservation was changed", "name", edit.Reservation.Name, "user", req.User.Name, "from", req.User.Node)
	}
	return none, err
}
