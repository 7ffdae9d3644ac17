package sched

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/mail"
)

// errNoRoute means that the site has no such channel, so that there is nothing to wait for.
var errNoRoute = errors.New("the site has no way to send this")

func sendWebhook(ctx context.Context, config settings.Mail, m mail.Message) error {
	if config.Webhook == "" {
		return errNoRoute
	}
	return mail.Webhook(ctx, config.Webhook, m)
}

// sendMail uses the site's server, or else sendmail on any node that has it: which one schedules is chance.
func (l *leader) sendMail(ctx context.Context, config settings.Mail, m mail.Message) error {
	envelope, err := mail.Seal(m, config)
	switch {
	case !config.Mails():
		return errNoRoute
	case err != nil:
		return err
	case config.Server != "":
		return mail.SMTP(ctx, config, envelope)
	}
	node, sure := l.findSendmail(config.Program())
	if node == "" && sure {
		return errNoRoute
	} else if node == "" {
		return errors.New("no node that is on has sendmail: set mail.server")
	}
	_, err = runSendmail.Call(ctx, l.Peers.Client(node), sendmailOrder{config.Program(), &envelope})
	if wire.Is(err, wire.Invalid) {
		return mail.Refuse(err)
	}
	return err
}

// mailRoute says where mail goes, or nothing if nowhere.
func (l *leader) mailRoute(config settings.Mail) string {
	if config.Server != "" || !config.Mails() {
		return config.Server
	}
	if node, _ := l.findSendmail(config.Program()); node != "" {
		return config.Program() + " on " + node
	}
	return ""
}

// sendmailOrder with no envelope only asks whether the program is there.
type sendmailOrder struct {
	Program  string
	Envelope *mail.Envelope
}

const runSendmail wire.Method[sendmailOrder, wire.None] = "seat.sendmail"

func serveSendmail(ctx context.Context, _ wire.Request, order sendmailOrder) (none wire.None, err error) {
	if _, err := os.Stat(order.Program); err != nil {
		return none, wire.Errorf(wire.NotFound, "%v", err)
	} else if order.Envelope == nil {
		return none, nil
	}
	err = mail.Sendmail(ctx, order.Program, *order.Envelope)
	if refusal, _ := errors.AsType[mail.Refusal](err); refusal.Final {
		err = wire.Errorf(wire.Invalid, "%v", err)
	}
	return none, err
}

// findSendmail returns a node that has the program. If there is none, sure means that all have said so.
func (l *leader) findSendmail(program string) (node string, sure bool) {
	s := &l.post.sendmail
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.program == program && time.Since(s.at) < 10*time.Second {
		return s.node, s.sure
	}
	ctx, cancel := context.WithTimeout(l.ctx, time.Second)
	defer cancel()
	members := l.Peers.Mesh.Members()
	answers := slices.Repeat([]error{errors.New("it is away")}, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if m.Alive {
			asking.Go(func() { _, answers[i] = runSendmail.Call(ctx, l.Peers.Client(m.Name), sendmailOrder{Program: program}) })
		}
	}
	asking.Wait()
	s.program, s.node, s.at = program, "", time.Now()
	s.sure = !slices.ContainsFunc(answers, func(err error) bool { return !wire.Is(err, wire.NotFound) })
	if i := slices.Index(answers, nil); i >= 0 {
		s.node = members[i].Name
	}
	return s.node, s.sure
}
