package tcl

import (
	"errors"
	"fmt"
	"strings"
)

// ErrBreak and ErrContinue are the causes of an Error when those commands find no loop.
var (
	ErrBreak    = errors.New(`invoked "break" outside of a loop`)
	ErrContinue = errors.New(`invoked "continue" outside of a loop`)
)

// Error is a failure, and where it happened.
type Error struct {
	File  string
	Line  int
	Cause error
	// places are the commands that it has passed through, innermost first, until File is known.
	places []place
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

// place is a command within a script.
type place struct {
	script     string
	start, end int
}

func asError(err error) *Error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // one that a host's error wraps belongs to another interpreter
		return e
	}
	return &Error{Cause: err}
}

// passing notes that err has left a command.
func passing(err error, p place) error {
	e := asError(err)
	if e.File == "" {
		e.places = append(e.places, p)
	}
	return e
}

// Locate gives an error the line of the innermost failed command that is written in a file.
// Values carry no positions, so it looks for their text, and first inside the outermost command.
func Locate(err error, path, text string) error {
	if err == nil {
		return nil
	}
	e := asError(err)
	if e.File != "" {
		return e
	}
	e.File, e.Line = path, 1
	if len(e.places) == 0 {
		return e
	}
	from := min(e.places[len(e.places)-1].start, len(text))
	find := func(piece string) int {
		if i := strings.Index(text[from:], piece); i >= 0 {
			return from + i
		}
		return strings.Index(text, piece)
	}
	for _, p := range e.places {
		at := find(p.script)
		if at >= 0 {
			at += p.start
		} else {
			at = find(p.script[p.start:p.end])
		}
		if at >= 0 {
			e.Line += strings.Count(text[:at], "\n")
			break
		}
	}
	return e
}

// Fatal marks an error that ends the script, whatever tries to catch it.
func Fatal(err error) error { return fatal{err} }

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// The ways in which a script can end, as catch numbers them.
const (
	codeOK = iota
	codeError
	codeReturn
	codeBreak
	codeContinue
)

// returning is a return on its way out of a procedure, where it becomes its code.
type returning struct {
	value string
	code  int
}

func (*returning) Error() string { return `invoked "return" outside of a procedure` }

// codeOf tells how a script ended, and with what value.
func codeOf(result string, err error) (code int, value string) {
	if err == nil {
		return codeOK, result
	}
	cause := asError(err).Cause
	if r, ok := errors.AsType[*returning](cause); ok {
		return codeReturn, r.value
	}
	switch {
	case errors.Is(cause, ErrBreak):
		return codeBreak, ""
	case errors.Is(cause, ErrContinue):
		return codeContinue, ""
	}
	return codeError, cause.Error()
}

func isFatal(err error) bool {
	_, is := errors.AsType[fatal](err)
	return is
}

// returned gives the result of a procedure or a file, whose body may have ended by return.
func returned(result string, err error) (string, error) {
	r, ok := errors.AsType[*returning](err)
	if !ok {
		return result, err
	}
	e := asError(err)
	switch r.code {
	case codeOK:
		return r.value, nil
	case codeReturn:
		e.Cause = &returning{value: r.value}
	case codeBreak:
		e.Cause = ErrBreak
	case codeContinue:
		e.Cause = ErrContinue
	default:
		e.Cause = errors.New(r.value)
	}
	return "", e
}
