// Package ignore reads the file that says what sbatch --stage leaves at home. Its patterns are written as for Git.
package ignore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sitebox/internal/textfile"
)

const (
	// File is its name, at the top of the directory.
	File = ".stageignore"

	maxSize = 256 << 10
	// always goes ahead of the user's patterns, which can undo it.
	always = "slurm-*.out\n"
)

// Rules are the patterns of a file. The last that matches decides.
type Rules []rule

type rule struct {
	// parts has a pattern for each name in a path, or "**" for any number of them.
	parts             []string
	keep, directories bool
}

// Load reads the rules of a directory, which need have no file.
func Load(dir string) (Rules, error) {
	name := filepath.Join(dir, File)
	var text []byte
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxSize+1))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	own, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	first, _ := Parse([]byte(always))
	return append(first, own...), nil
}

// Parse reads the content of a file.
func Parse(text []byte) (rules Rules, err error) {
	if len(text) > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d KiB: name directories, or use *", maxSize>>10)
	}
	if text = textfile.Decode(text); bytes.ContainsRune(text, 0) {
		return nil, errors.New("it is not text: save it as UTF-8")
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "").Replace(string(text)), "\n")
	for i, line := range lines {
		if line = trim(line); line == "" || line[0] == '#' {
			continue
		}
		r, err := parseRule(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %.60q %w", i+1, line, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// trim drops the space around a line, but for one that a backslash protects.
func trim(line string) string {
	trimmed := strings.TrimSpace(strings.Trim(line, "\ufeff\u200b"))
	if strings.HasSuffix(trimmed, `\`) && strings.Contains(line, trimmed+" ") {
		return trimmed + " "
	}
	return trimmed
}

func parseRule(line string) (r rule, err error) {
	line, r.keep = strings.CutPrefix(line, "!")
	line, r.directories = strings.CutSuffix(line, "/")
	if !strings.Contains(line, "/") {
		r.parts = []string{"**"}
	}
	for part := range strings.SplitSeq(line, "/") {
		part = strings.ReplaceAll(part, "[!", "[^")
		switch _, err := path.Match(part, ""); {
		case err != nil:
			return r, errors.New(`is no pattern: close its [, or write \[ and \\ for those characters`)
		case part == "..":
			return r, errors.New("leads out of the directory")
		case hasWindowsSlash(part):
			return r, errors.New("has a backslash between names: write /")
		case part != "" && part != ".":
			r.parts = append(r.parts, part)
		}
	}
	if n := len(r.parts); n > 0 && r.parts[n-1] == "**" { // what is inside, and not the directory itself
		r.parts[n-1] = "*"
	}
	return r, nil
}

// hasWindowsSlash finds a backslash before a character that needs none.
func hasWindowsSlash(part string) bool {
	pieces := strings.Split(strings.ReplaceAll(part, `\\`, ""), `\`)
	return slices.ContainsFunc(pieces[1:], func(after string) bool { return after == "" || !strings.ContainsRune("*?[]!# -^", rune(after[0])) })
}

// Ignores reports whether a path within the directory is left out. Nothing inside a directory that is left out should be asked about.
func (rules Rules) Ignores(name string, isDir bool) bool {
	names := strings.Split(name, "/")
	for _, r := range slices.Backward(rules) {
		if (isDir || !r.directories) && matches(r.parts, names) {
			return !r.keep
		}
	}
	return false
}

// matches goes back only to the last "**", which is enough, and keeps many of them from taking long.
func matches(parts, names []string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case p < len(parts) && parts[p] == "**":
			star, resume, p = p, n, p+1
		case p < len(parts) && matchesName(parts[p], names[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return p == len(parts)
}

func matchesName(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // it was checked when it was read
	return matched
}
