package settings

import (
	"cmp"
	"path/filepath"
	"time"
)

// Scripts names the site's own programs that every node runs. A time of zero stands for its default.
type Scripts struct {
	Prolog         string `toml:"prolog" comment:"A program that each of a job's nodes runs before the job. If it fails, the node is drained and the job requeued."`
	Epilog         string `toml:"epilog" comment:"A program that each of a job's nodes runs after the job. If it fails, the node is drained."`
	HealthCheck    string `toml:"health_check" comment:"A program that each node runs from time to time. While it fails, the node takes no jobs."`
	HealthInterval Span   `toml:"health_interval" comment:"The time between health checks."`
	Timeout        Span   `toml:"timeout" comment:"How long any of the three may run before it is killed, and has failed."`
}

// DefaultScripts names no program.
func DefaultScripts() Scripts {
	return Scripts{HealthInterval: Span(5 * time.Minute), Timeout: Span(5 * time.Minute)}
}

// Interval returns the time between health checks.
func (s Scripts) Interval() time.Duration {
	return cmp.Or(s.HealthInterval, DefaultScripts().HealthInterval).Std()
}

// Limit returns how long a script may run.
func (s Scripts) Limit() Span { return cmp.Or(s.Timeout, DefaultScripts().Timeout) }

func (s Scripts) check() error {
	program := func(key, path string) error {
		return unless(path == "" || filepath.IsAbs(path), "scripts.%s must be a program's path from /, not %q", key, path)
	}
	return cmp.Or(program("prolog", s.Prolog), program("epilog", s.Epilog), program("health_check", s.HealthCheck),
		checkSpan("scripts.health_interval", s.HealthInterval), checkSpan("scripts.timeout", s.Timeout))
}
