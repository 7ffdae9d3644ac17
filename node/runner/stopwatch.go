package runner

import (
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// uptime reads the clock that Go's timers follow. Unlike a time.Time, a reading means the same to a later agent.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for a clock that does not exist
	return time.Duration(now.Nano())
}

// stopwatch measures how long a job has run, less its pauses.
type stopwatch struct {
	// Since is the uptime at which it last started, and zero while it is stopped.
	Since  time.Duration
	Before time.Duration
}

func (c stopwatch) running() bool { return c.Since != 0 }

func (c stopwatch) read() time.Duration {
	if !c.running() {
		return c.Before
	}
	return c.Before + uptime() - c.Since
}

func (c *stopwatch) set(running bool) {
	*c = stopwatch{Before: c.read()}
	if running {
		c.Since = uptime()
	}
}

// limitOf returns the reading at which a job's time is up.
func limitOf(j *api.Job) time.Duration {
	if j.TimeLimit <= 0 {
		return units.Unlimited
	}
	return j.TimeLimit
}

// warningOf returns the reading at which a job is warned of its limit.
func warningOf(j *api.Job) time.Duration {
	limit, warning := limitOf(j), j.Spec.Warning
	switch {
	case warning.Signal == 0 || limit == units.Unlimited:
		return units.Unlimited
	case warning.Before >= limit: // at once, it would kill a program that has yet to set its handler
		return limit / 2
	}
	return limit - warning.Before
}
