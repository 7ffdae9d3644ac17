package wire

import (
	"errors"
	"fmt"
)

// Code sorts errors for the callers that act on them.
type Code string

// The codes that every method may return.
const (
	Failed      Code = "failed"      // anything without a better code
	Invalid     Code = "invalid"     // the request is at fault
	Denied      Code = "denied"      // the caller lacks the right
	NotFound    Code = "not-found"   // no such job, node or partition
	Finished    Code = "finished"    // the job has already ended
	Conflict    Code = "conflict"    // what the request was based on has changed
	NotLeader   Code = "not-leader"  // ask another node; Hint may name it
	Unreachable Code = "unreachable" // no agent, or no scheduler; Hint has the cause
)

// Error is a failure that crosses a connection intact.
type Error struct {
	Code Code
	// Text is for programs as well as people: Slurm's words where Slurm has some.
	Text string
	// Lead is a line that Slurm's commands print before Text, if any.
	Lead string `cbor:",omitempty"`
	// Hint is the cause and the next step, for a person.
	Hint string `cbor:",omitempty"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Text }

// Hintf returns a copy of e with a hint.
func (e Error) Hintf(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return &e
}

// AsError finds the Error in err's chain, or makes one of err. It keeps nil as nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: Failed, Text: err.Error()}
}

// Answered reports whether err is an answer, as opposed to a broken connection.
func Answered(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Is reports whether err is an Error with the given code.
func Is(err error, code Code) bool { return err != nil && AsError(err).Code == code }
