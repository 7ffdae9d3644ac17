package state

import (
	"cmp"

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

// mayTouch reports whether a user may act on a job: its owner, an operator, or a coordinator of its account.
func (s *State) mayTouch(u api.User, r *record) bool {
	return u.Is(r.User) || s.Operator(u) || !u.Local && s.book().Coordinates(u.Name, r.Spec.Account)
}

// checkRights refuses a change that is not for this user to make.
//
// A job's paths, and its name, which goes into them, are opened as its owner. So whoever
// may set them can read and write the owner's files, and an operator may not.
func (s *State) checkRights(job *api.Job, c *api.JobChange, u api.User) error {
	switch {
	case cmp.Or(c.Name, c.WorkDir, c.Stdin, c.Stdout, c.Stderr, c.MailUser) != nil && !u.May(job.User):
		return api.Denied("only its owner or root may change the name, paths or mail address of job %s", job.Ref())
	case c.Priority != nil && *c.Priority != 0 && !s.Operator(u):
		return api.Denied("only an administrator may set a priority: lower yours with Nice")
	case c.Nice != nil && *c.Nice < 0 && !s.Operator(u):
		return api.Denied("only an administrator may set a negative Nice")
	}
	return nil
}
