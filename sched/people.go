package sched

import (
	"context"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

// The calls about the accounts that the cluster makes. Only agents may make them: they carry the hashes of passwords.
const (
	ReadPeople wire.Method[wire.None, api.People] = "seat.read-people"
	// PutPeople adds or replaces those listed, unless Revision is no longer the current one.
	PutPeople wire.Method[api.People, wire.None] = "seat.put-people"
)

func (l *leader) readPeople(context.Context, wire.Request, *wire.None) (people api.People, err error) {
	err = l.verified(func(s *state.State) { people = s.People })
	return people, err
}

func (l *leader) putPeople(_ context.Context, req wire.Request, change *api.People) (wire.None, error) {
	return l.administer(req, "change users' accounts", state.Command{People: change})
}
