package sched

import (
	"context"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Handle makes the cluster's mux answer the scheduler's methods, or name the node that will.
func (s *Seat) Handle(mux *wire.Mux) {
	assign.Handle(mux, s.assign)
	askStanding.Handle(mux, func(context.Context, wire.Request, wire.None) (Standing, error) { return s.Standing(), nil })
	fetchHistory.Handle(mux, s.historyPage)
	s.handleUpkeep(mux)
	runSendmail.Handle(mux, serveSendmail)
	api.Attach.Handle(mux, func(_ context.Context, _ wire.Request, hello api.Hello) (func(*wire.Conn), error) {
		l, err := s.leader()
		if err != nil {
			return nil, err
		}
		return l.attach(&hello)
	})
	lead(s, mux, api.Submit, (*leader).locateAndSubmit)
	lead(s, mux, wire.Method[api.JobQuery, jobList](api.Jobs), (*leader).jobs)
	lead(s, mux, wire.Method[api.HistoryQuery, jobList](api.History), (*leader).accounts)
	lead(s, mux, api.Await, (*leader).await)
	lead(s, mux, api.Control, (*leader).control)
	lead(s, mux, api.Script, (*leader).script)
	lead(s, mux, api.Site, (*leader).site)
	lead(s, mux, api.Configure, (*leader).configure)
	lead(s, mux, api.UpdateNodes, (*leader).updateNodes)
	lead(s, mux, api.Reserve, (*leader).reserve)
	lead(s, mux, api.Why, (*leader).why)
	lead(s, mux, api.Token, (*leader).token)
	lead(s, mux, api.ReadCatalogue, (*leader).readCatalogue)
	lead(s, mux, api.EditCatalogue, (*leader).editCatalogue)
	lead(s, mux, api.ReadBook, (*leader).readBook)
	lead(s, mux, api.WriteBook, (*leader).writeBook)
	lead(s, mux, api.UseReport, (*leader).useReport)
	lead(s, mux, api.Notify, (*leader).notify)
	lead(s, mux, api.MailStatus, (*leader).mailStatus)
	lead(s, mux, api.TryMail, (*leader).tryMail)
	lead(s, mux, ReadPeople, (*leader).readPeople)
	lead(s, mux, PutPeople, (*leader).putPeople)
	s.handleOverview(mux)
	lead(s, mux, Admit, (*leader).admit)
}

// Admit lets a machine into the cluster. Only agents may call it.
const Admit wire.Method[gossip.Application, gossip.Admission] = "seat.admit"

// lead routes a method to the leader, if this node is that.
func lead[In, Out any](s *Seat, mux *wire.Mux, method wire.Method[In, Out], serve func(*leader, context.Context, wire.Request, *In) (Out, error)) {
	method.Handle(mux, func(ctx context.Context, req wire.Request, in In) (none Out, err error) {
		l, err := s.leader()
		if err != nil {
			return none, err
		}
		return serve(l, ctx, req, &in)
	})
}

func (s *Seat) leader() (*leader, error) {
	r := s.current()
	if r == nil {
		return nil, notLeader("")
	}
	if l := r.leader.Load(); l != nil {
		return l, nil
	}
	return nil, notLeader(r.leaderName())
}

func notLeader(hint string) error {
	return &wire.Error{Code: wire.NotLeader, Text: "this node is not the scheduler", Hint: hint}
}
