package console

import (
	"errors"
	"fmt"

	"sitebox/internal/wire"
)

// failure is an error with instructions for Report.
type failure struct {
	error  // nil if there is nothing to say
	status int
	bare   bool
}

func (f failure) Unwrap() error { return f.error }

func (f failure) Error() string {
	if f.error == nil {
		return fmt.Sprint("exit status ", f.status)
	}
	return f.error.Error()
}

// Exit is an error that ends the command with a status, and says nothing.
func Exit(status int) error { return failure{status: status} }

// WithStatus gives err an exit status other than 1, unless it has one already. It keeps nil as nil.
func WithStatus(status int, err error) error {
	if _, has := errors.AsType[failure](err); has || err == nil {
		return err
	}
	return failure{error: err, status: status}
}

// Baref is fmt.Errorf for the messages that Slurm prints without the command's name.
func Baref(format string, args ...any) error {
	return failure{error: fmt.Errorf(format, args...), status: 1, bare: true}
}

// Hinted returns an error whose text is fixed, because programs match it, with advice for a terminal.
func Hinted(text, hintFormat string, args ...any) error {
	return wire.Errorf(wire.Invalid, "%s", text).Hintf(hintFormat, args...)
}

// Report prints err, and returns the exit status that goes with it: 0 for nil.
// The hint of a wire.Error follows on a terminal. It always does if the
// scheduler is out of reach, because Slurm's words do not give the cause.
func (c *Console) Report(err error) int {
	if err == nil {
		return 0
	}
	f, ok := errors.AsType[failure](err)
	if !ok {
		f = failure{error: err, status: 1}
	}
	if f.error == nil {
		return f.status
	}
	cause := wire.AsError(err)
	if f.bare {
		c.say("", err.Error())
	} else {
		c.Errorf("%s", cause.Lead)
		c.Errorf("%v", err)
	}
	if c.ErrTerminal || cause.Code == wire.Unreachable {
		c.Sayf("%s", cause.Hint)
	}
	return f.status
}
