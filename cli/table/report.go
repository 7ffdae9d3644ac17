package table

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sitebox/cli/console"
	"sitebox/internal/getopt"
)

// Style is how a Report is set: in ruled columns, unless it is parsable.
type Style struct {
	noHeads, parsable, closed bool
	delimiter                 string
}

// Options returns the options that choose a style.
func (s *Style) Options() []getopt.Option {
	parsable := func(closed bool) getopt.Setter {
		return func(string) error { s.parsable, s.closed = true, closed; return nil }
	}
	s.delimiter = "|"
	return []getopt.Option{
		getopt.New("-n --noheader", "leave the heads out", getopt.Flag(&s.noHeads)),
		getopt.New("-p --parsable", "print whole values, with a | after each", parsable(true)),
		getopt.New("-P --parsable2", "print whole values, with a | between them", parsable(false)),
		getopt.New("--delimiter=TEXT", "use this in place of the |", getopt.String(&s.delimiter)),
	}
}

// Heads reports whether heads and titles are wanted.
func (s Style) Heads() bool { return !s.noHeads }

// Parsable reports whether values are printed whole.
func (s Style) Parsable() bool { return s.parsable }

// Report is the columns of sacct and its kin.
type Report[Row any] []Column[Row]

// ParseReport reads a list such as "JobID,State%-20", or "ALL". The start of a name stands for the first that has it.
func (fs Fields[Row]) ParseReport(format string) (Report[Row], error) {
	var r Report[Row]
	for _, entry := range getopt.Split(format) {
		name, size, sized := strings.Cut(entry, "%")
		names, err := fs.standingFor(name)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			f := fs.named(name)
			width := f.Width
			if sized {
				if width, err = strconv.Atoi(size); err != nil || max(width, -width) > MaxWidth {
					return nil, fmt.Errorf("Invalid field width in %.40q: write a number up to %d after the %%", entry, MaxWidth)
				}
			}
			r = append(r, Column[Row]{Field: f, width: max(width, -width), right: width > 0})
		}
	}
	return r, nil
}

func (fs Fields[Row]) standingFor(name string) ([]string, error) {
	if strings.EqualFold(name, "all") {
		return fs.Names(), nil
	}
	if fs.named(name) != nil {
		return []string{name}, nil
	}
	for _, full := range fs.Names() {
		if name != "" && strings.HasPrefix(strings.ToLower(full), strings.ToLower(name)) {
			return []string{full}, nil
		}
	}
	return nil, fmt.Errorf("Invalid field requested: %.40q%s", name, fs.suggest(name))
}

// PrintNames lists the fields, four to a line.
func (fs Fields[Row]) PrintNames(w io.Writer) {
	for names := range slices.Chunk(fs.Names(), 4) {
		for i, name := range names {
			names[i] = fmt.Sprintf("%-19s", name)
		}
		fmt.Fprintln(w, strings.Join(names, " "))
	}
}

// Print writes the rows.
func (r Report[Row]) Print(w io.Writer, rows []Row, s Style) {
	var line []byte
	write := func(text func(Column[Row]) string) {
		line = line[:0]
		for i, c := range r {
			if !s.parsable {
				line = append(c.appendPadded(line, text(c)), ' ')
			} else if line = append(line, text(c)...); s.closed || i < len(r)-1 {
				line = append(line, s.delimiter...)
			}
		}
		line = append(line, '\n')
		_, _ = w.Write(line) // the console reports a failure when it flushes
	}
	if !s.noHeads {
		write(func(c Column[Row]) string { return c.Head })
		if !s.parsable {
			write(func(c Column[Row]) string { return strings.Repeat("-", max(c.width, len(c.Head))) })
		}
	}
	for _, row := range rows {
		write(func(c Column[Row]) string {
			text := console.Clean(c.Text(row))
			if !s.parsable && c.width > 0 && utf8.RuneCountInString(text) > c.width {
				return string([]rune(text)[:c.width-1]) + "+"
			}
			return text
		})
	}
}
