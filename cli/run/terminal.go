package run

import (
	"bytes"
	"io"

	"golang.org/x/term"

	"sitebox/cli/console"
	"sitebox/internal/api"
)

func window() *api.Window {
	columns, rows, _ := term.GetSize(0) // zero is a terminal's own word for "not known"
	return &api.Window{Rows: uint16(rows), Columns: uint16(columns)}
}

// takeTerminal passes every key on as it is, until the function that it returns is called.
func takeTerminal(c *console.Console) (restore func(), err error) {
	before, err := term.MakeRaw(0)
	if err != nil {
		return nil, err
	}
	plain := c.Err
	if c.ErrTerminal {
		c.Err = rawLines{plain}
	}
	return func() {
		c.Err = plain
		_ = term.Restore(0, before) // it has hung up
	}, nil
}

// rawLines ends lines as a terminal in raw mode needs.
type rawLines struct{ to io.Writer }

func (r rawLines) Write(text []byte) (int, error) {
	_, err := r.to.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	return len(text), err
}
