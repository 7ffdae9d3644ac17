// Package script reads job scripts as people really save them, and finds the directives in them.
package script

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/textfile"
)

// ErrNoInterpreter comes with the text of a script whose only fault is that it has no #! line.
var ErrNoInterpreter = errors.New("This does not look like a batch script.  The first\n" +
	"line must start with #! followed by the path to an interpreter.\nFor instance: #!/bin/sh")

// Read returns a script as a shell needs it: with no byte-order mark, and with
// plain line ends if its first line has another kind. Later carriage returns
// alone are left, since a script may carry data.
func Read(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, api.MaxScript+1))
	if err != nil {
		return nil, err
	}
	if len(text) > api.MaxScript {
		return nil, fmt.Errorf("Batch script is over the limit of %d MiB: keep its data in files of their own", api.MaxScript>>20)
	}
	text = textfile.Decode(text)
	switch first, _, found := bytes.Cut(text, []byte("\n")); {
	case !found:
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	case bytes.HasSuffix(first, []byte("\r")):
		end := string(first[len(bytes.TrimRight(first, "\r")):]) + "\n" // a file converted twice has two
		text = []byte(strings.NewReplacer(end, "\n", "\r\n", "\n").Replace(string(text)))
	}
	return text, check(text)
}

func check(text []byte) error {
	switch nul := bytes.IndexByte(text, 0); {
	case len(text) == 0:
		return errors.New("Batch script is empty!")
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("Batch script contains only whitespace!")
	case nul >= 0:
		return fmt.Errorf("Batch script has a NUL byte on line %d: save it as plain text", 1+bytes.Count(text[:nul], []byte("\n")))
	case !bytes.HasPrefix(text, []byte("#!")):
		return ErrNoInterpreter
	}
	return nil
}

// Directive is a line of options.
type Directive struct {
	// Line counts from 1.
	Line int
	// Text is what follows the marker.
	Text string
	// Skipped says why the line does not count, and is empty if it does.
	Skipped string
}

// Directives returns the lines that start with a marker such as #SBATCH, with those that were probably meant to.
func Directives(text []byte, marker string) []Directive {
	var found []Directive
	number, firstCommand := 0, 0
	for line := range strings.Lines(string(text)) {
		number++
		if firstCommand != 0 && !strings.Contains(line, marker) {
			continue
		}
		line = plainSpaces(line)
		trimmed := strings.TrimLeft(line, " ")
		rest, marked := strings.CutPrefix(trimmed, marker)
		d := Directive{Line: number, Text: rest}
		switch {
		case !marked:
			if firstCommand == 0 && trimmed != "" && trimmed[0] != '#' {
				firstCommand = number
			}
			continue
		case firstCommand != 0:
			d.Skipped = fmt.Sprintf("it comes after the first command, on line %d", firstCommand)
		case trimmed != line:
			d.Skipped = "it is indented"
		}
		found = append(found, d)
	}
	return found
}
