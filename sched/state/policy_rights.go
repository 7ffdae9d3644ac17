package state

import (
	"sitebox/internal/api"
	"sitebox/internal/book"
)

// book returns the accounts, users and QOS in force.
func (s *State) book() *book.Book { return new(s.Book.InForce()) }

// Operator reports whether a user may manage others' jobs, nodes, partitions, reservations and accounts.
// That must never let them run code as another user, or read another's secrets: such things are for Admin.
func (s *State) Operator(u api.User) bool {
	return u.Admin || u.Operator || !u.Local && (s.Config.Settings.NamesOperator(u.Name, u.Groups) || s.Book.User(u.Name).Level != "")
}

// manages reports whether a user has an operator's rights over a job, which its account's coordinators have too.
func (s *State) manages(u api.User, j *api.Job) bool {
	return s.Operator(u) || !u.Local && s.book().Coordinates(u.Name, j.Spec.Account)
}
