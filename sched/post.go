package sched

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/clock"
	"sitebox/internal/settings"
	"sitebox/sched/mail"
	"sitebox/sched/state"
)

const (
	// postPause keeps a busy cluster from waking the couriers for every command.
	postPause = 500 * time.Millisecond
	// sendLimit bounds one try. The waits between tries double from firstRetry to lastRetry, until the letter is older than giveUp.
	sendLimit  = time.Minute
	firstRetry = 2 * time.Second
	lastRetry  = 10 * time.Minute
	giveUp     = 3 * 24 * time.Hour
)

type sender func(context.Context, settings.Mail, mail.Message) error

// keepPosting sends what is in the outbox. Nothing else ever waits for it.
func (l *leader) keepPosting() {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() { l.whenever(func() time.Time { return l.deliver(&l.post.mail, state.ByMail, l.sendMail) }) })
	loops.Go(func() {
		l.whenever(func() time.Time { return l.deliver(&l.post.webhook, state.ByWebhook, sendWebhook) })
	})
	l.whenever(l.warnOfTime)
}

// whenever calls round after every change, and at the time that it returns, unless that is zero.
func (l *leader) whenever(round func() time.Time) {
	for {
		changed := l.progress.Next()
		var due <-chan time.Time
		if next := round(); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-changed:
		case <-due:
		case <-l.ctx.Done():
		}
		if !pause(l.ctx, postPause) {
			return
		}
	}
}

func (l *leader) warnOfTime() time.Time {
	var due []state.TimeWarning
	var next api.Time
	l.read(func(s *state.State) { due, next = s.TimeWarnings(now()) })
	if len(due) > 0 {
		_, _ = l.commit(state.Command{Post: &state.Post{Warnings: due}}) // the next round or the next leader tries again
		return time.Now()
	}
	if next == 0 {
		return time.Time{}
	}
	return time.Now().Add(clock.Until(next.Std()))
}

// deliver tries each letter whose turn it is, and returns when to come back.
func (l *leader) deliver(c *courier, channel state.Channels, send sender) (next time.Time) {
	var letters []state.Letter
	var site settings.Settings
	l.read(func(s *state.State) { letters, site = s.Letters(), s.Config.Settings })
	if c.waits == nil || c.config != site.Mail {
		c.config, c.waits = site.Mail, map[uint64]backoff{}
	}
	maps.DeleteFunc(c.waits, func(serial uint64, _ backoff) bool {
		return serial != 0 && !slices.ContainsFunc(letters, func(letter state.Letter) bool { return letter.Serial == serial })
	})
	var done []uint64
	strikeOff := func() {
		if len(done) > 0 {
			_, _ = l.commit(state.Command{Post: &state.Post{Done: done, Channel: channel}}) // if it fails, the term is over
			done = nil
		}
	}
	defer strikeOff()
	for _, letter := range letters {
		if letter.Due&channel == 0 || l.ctx.Err() != nil {
			continue
		}
		if until := c.blocked(letter.Serial); until.IsZero() && l.try(c, letter, site, send) {
			if done = append(done, letter.Serial); len(done) >= 16 {
				strikeOff()
			}
		} else if until = c.blocked(letter.Serial); next.IsZero() || until.Before(next) {
			next = until
		}
	}
	return next
}

// blocked returns the time until which a letter must wait, or zero.
func (c *courier) blocked(serial uint64) time.Time {
	for _, key := range []uint64{0, serial} {
		if until := c.waits[key].until; time.Now().Before(until) {
			return until
		}
	}
	return time.Time{}
}

// try reports whether the channel is done with a letter.
func (l *leader) try(c *courier, letter state.Letter, site settings.Settings, send sender) bool {
	ctx, cancel := context.WithTimeout(l.ctx, sendLimit)
	defer cancel()
	message := mail.Compose(letter, site.Cluster)
	err := send(ctx, site.Mail, message)
	if err == nil || errors.Is(err, errNoRoute) {
		c.trouble.Store(nil)
		delete(c.waits, 0)
		return true
	}
	before := c.trouble.Swap(new(err.Error()))
	refusal, own := errors.AsType[mail.Refusal](err)
	if refusal.Final || now().Sub(letter.At) > giveUp {
		l.Log.Warn("a letter is given up", "user", message.User, "subject", message.Subject, "error", err)
		return true
	}
	if before == nil && l.ctx.Err() == nil {
		l.Log.Warn("letters cannot be sent, and will be tried again", "error", err)
	}
	var key uint64
	if own {
		key = letter.Serial
	}
	length := min(max(firstRetry, 2*c.waits[key].length), lastRetry)
	c.waits[key] = backoff{length, time.Now().Add(length)}
	return false
}
