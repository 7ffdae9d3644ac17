package jobenv

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"sitebox/internal/api"
)

const (
	// noTask is what Slurm makes of %a outside an array.
	noTask = 4294967294
	// widestPadding bounds the zeros that a pattern can ask for.
	widestPadding = 10
)

// Place is the process that a file is for.
type Place struct {
	Step api.StepID
	Task int
	// Node is a name, and NodeID its position in the step.
	Node   string
	NodeID int
}

// Streams returns the absolute paths of a batch script's streams. Symbols
// that have no value yet, such as %N while the job waits, stay as they are.
func Streams(j *api.Job) (stdin, stdout, stderr string) {
	place := Place{Step: api.BatchStep}
	if len(j.Shares) > 0 {
		place.Node = j.Shares[0].Node
	}
	usual := "slurm-%j.out"
	if j.Array.ID != 0 {
		usual = "slurm-%A_%a.out"
	}
	path := func(pattern string) string {
		if strings.EqualFold(pattern, "none") {
			return "/dev/null"
		}
		return Resolve(j.Spec.WorkDir, Expand(pattern, j, place))
	}
	stdout = path(cmp.Or(j.Spec.Stdout, usual))
	return path(cmp.Or(j.Spec.Stdin, "none")), stdout, path(cmp.Or(j.Spec.Stderr, j.Spec.Stdout, usual))
}

// Resolve makes path absolute. It does not tidy "..", which would change its meaning after a link.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}

// CreateOutput opens a file for a step's output, with the caller's rights, and makes its directory if need be.
// Writes always go to the end, since the batch script may have the same file open.
func CreateOutput(path string, keep bool) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOCTTY
	if !keep {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if dir, _ := filepath.Split(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return nil, err
		}
		return os.OpenFile(path, flags, 0o666)
	}
	return file, err
}

// Expand replaces the symbols in a file name. A backslash anywhere turns that off, and is dropped.
func Expand(pattern string, j *api.Job, at Place) string {
	return replace(pattern, func(symbol byte, width int) (string, bool) { return value(symbol, width, j, at) })
}

// PerTask reports whether a pattern names a file for each task or node, and not one for a whole step.
func PerTask(pattern string) (found bool) {
	replace(pattern, func(symbol byte, _ int) (string, bool) {
		found = found || symbol == 't' || symbol == 'n' || symbol == 'N'
		return "", true
	})
	return found
}

func replace(pattern string, lookup func(symbol byte, width int) (string, bool)) string {
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	}
	var name strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		rest := strings.TrimLeft(after, "0123456789")
		if !found || rest == "" {
			return name.String() + pattern
		}
		digits := after[:len(after)-len(rest)]
		width, _ := strconv.Atoi(digits) // none is 0, and too many are the largest int
		text, known := lookup(rest[0], min(width, widestPadding))
		if !known {
			text = "%" + digits + rest[:1]
		}
		name.WriteString(before + text)
		pattern = rest[1:]
	}
}

func value(symbol byte, width int, j *api.Job, at Place) (text string, known bool) {
	padded := func(n any) string { return fmt.Sprintf("%0*d", width, n) }
	switch symbol {
	case '%':
		return "%", true
	case 'A':
		return padded(cmp.Or(j.Array.ID, j.ID)), true
	case 'a':
		if j.Array.Tasks.Len() != 1 {
			return padded(uint64(noTask)), true
		}
		return padded(j.Array.Tasks.Min()), true
	case 'J':
		if at.Step == api.BatchStep {
			return padded(j.ID), true
		}
		return fmt.Sprintf("%s.%d", padded(j.ID), at.Step), true
	case 'j':
		return padded(j.ID), true
	case 's':
		if at.Step == api.BatchStep {
			return "batch", true
		}
		return padded(at.Step), true
	case 'N':
		return at.Node, at.Node != ""
	case 'n':
		return padded(at.NodeID), true
	case 't':
		return padded(at.Task), true
	case 'u':
		return j.User.Name, true
	case 'x':
		return j.Spec.Name, true
	}
	return "", false
}
