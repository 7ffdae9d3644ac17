package sched

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/sched/mail"
	"sitebox/sched/state"
)

func (l *leader) mailSettings() (config settings.Mail) {
	l.read(func(s *state.State) { config = s.Config.Settings.Mail })
	return config
}

// mailAdvice has a word for a job whose mail would not arrive.
func (l *leader) mailAdvice(spec *api.Spec, id api.JobID) []string {
	if len(spec.MailType) == 0 {
		return nil
	}
	if _, bad := api.Recipients(spec.MailUser); bad != nil {
		return []string{fmt.Sprintf("no mail will be sent: %v; `scontrol update JobId=%d MailUser=...` mends it", bad, id)}
	} else if config := l.mailSettings(); config.Webhook == "" && l.mailRoute(config) == "" {
		return []string{"no mail will be sent until an administrator runs `sitebox config set mail.server HOST`"}
	}
	return nil
}

func (l *leader) notify(_ context.Context, req wire.Request, notice *api.Notice) (wire.None, error) {
	_, err := l.commitFor(req, state.Command{Post: &state.Post{Notice: notice}})
	return wire.None{}, err
}

func (l *leader) channels(config settings.Mail) []api.Channel {
	channels := []api.Channel{{Name: "mail", Route: l.mailRoute(config)}, {Name: "webhook"}}
	if hook, err := url.Parse(config.Webhook); err == nil {
		channels[1].Route = hook.Host
	}
	return channels
}

func (l *leader) mailStatus(_ context.Context, req wire.Request, _ *wire.None) ([]api.Channel, error) {
	if !req.User.Admin {
		return nil, adminOnly("see what mail waits")
	}
	var letters []state.Letter
	err := l.verified(func(s *state.State) { letters = s.Letters() })
	channels := l.channels(l.mailSettings())
	for i, c := range []*courier{&l.post.mail, &l.post.webhook} {
		if trouble := c.trouble.Load(); trouble != nil {
			channels[i].Trouble = *trouble
		}
		for _, letter := range letters {
			if letter.Due&(state.ByMail<<i) != 0 {
				channels[i].Waiting++
			}
		}
	}
	return channels, err
}

func (l *leader) tryMail(ctx context.Context, req wire.Request, to *string) ([]api.Channel, error) {
	if !req.User.Admin {
		return nil, adminOnly("send a trial mail")
	}
	var site settings.Settings
	l.read(func(s *state.State) { site = s.Config.Settings })
	notice := api.Notice{To: *to, Subject: "A trial from the cluster " + site.Cluster, Text: "If you can read this, news of jobs will reach you too.\n"}
	message := mail.Compose(state.Letter{At: now(), Notice: &notice}, site.Cluster)
	channels := l.channels(site.Mail)
	for i, send := range []sender{l.sendMail, sendWebhook} {
		try, cancel := context.WithTimeout(ctx, 20*time.Second)
		if err := send(try, site.Mail, message); err != nil && channels[i].Route != "" {
			channels[i].Trouble = err.Error()
		}
		cancel()
	}
	return channels, nil
}
