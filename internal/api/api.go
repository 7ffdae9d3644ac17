// Package api holds the messages that commands, agents and the scheduler exchange.
//
// Jobs, nodes and their parts are also what the scheduler stores, so the CBOR
// name of a field (its number, or else its Go name) is never changed or used
// again. Values are shared freely: whoever changes one replaces its slices and
// pointers, and never writes through them.
package api

import (
	"time"

	"sitebox/internal/wire"
)

// SlurmVersion is the release whose behaviour the Slurm commands promise.
const SlurmVersion = "23.11.0"

// User is a person, as the node that they called from knows them.
type User = wire.User

// MiB is an amount of memory or disk.
type MiB = int64

// Time is an instant in Unix milliseconds. Zero means that it has not come, or is not known.
type Time int64

// At converts from the standard type.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Std converts to the standard type.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)) }

// Unix returns whole seconds, which is what Slurm's commands show and subtract.
func (t Time) Unix() int64 { return int64(t) / 1000 }

// Add returns t + d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns t - earlier.
func (t Time) Sub(earlier Time) time.Duration { return t.Std().Sub(earlier.Std()) }

// Unreachable is the error for a missing agent or scheduler. Workflow tools
// match its text to tell a lost controller from a lost job.
func Unreachable(causeFormat string, args ...any) *wire.Error {
	return wire.Errorf(wire.Unreachable, "Unable to contact slurm controller (connect failure)").Hintf(causeFormat, args...)
}

// UnknownJob is the error for an id that names no job. Workflow tools take its text to mean that the job has finished.
func UnknownJob() *wire.Error { return wire.Errorf(wire.NotFound, "Invalid job id specified") }

// Denied is the error for a request that its user may not make.
func Denied(hintFormat string, args ...any) *wire.Error {
	return wire.Errorf(wire.Denied, "Access/permission denied").Hintf(hintFormat, args...)
}
