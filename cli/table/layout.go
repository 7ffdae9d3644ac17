package table

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sitebox/cli/console"
	"sitebox/internal/getopt"
)

const (
	// namedWidth is that of a field that -O names with no colon.
	namedWidth = 20
	// MaxWidth bounds the padding that a few characters can ask for.
	MaxWidth = 1 << 16
)

// Column is a field as one format asks for it.
type Column[Row any] struct {
	*Field[Row]
	// width is 0 for no padding or cutting. With fit, it grows to hold every value.
	width      int
	right, fit bool
	suffix     string
}

// Layout is a line of columns.
type Layout[Row any] struct {
	prefix  string
	Columns []Column[Row]
}

func (l *Layout[Row]) addText(text string) {
	if len(l.Columns) == 0 {
		l.prefix += text
	} else {
		l.Columns[len(l.Columns)-1].suffix += text
	}
}

// cutSize reads the [.][WIDTH|#] at the start of spec.
func (c *Column[Row]) cutSize(spec string) (rest string) {
	spec, c.right = strings.CutPrefix(spec, ".")
	rest = strings.TrimLeft(spec, "0123456789")
	width, _ := strconv.Atoi(spec[:len(spec)-len(rest)]) // none is 0, and too many are the largest int
	c.width = min(width, MaxWidth)
	return rest
}

// ParseLetters reads a format such as "%.8j %T", or "%all". As Slurm does, it
// takes an unknown letter for text: the layout can be used whatever the error.
func (fs Fields[Row]) ParseLetters(format string) (Layout[Row], error) {
	if strings.EqualFold(format, "%all") {
		return fs.everyLetter(), nil
	}
	tokens := strings.Split(format, "%")
	l := Layout[Row]{prefix: tokens[0]}
	var problems []error
	for _, token := range tokens[1:] {
		var c Column[Row]
		rest := c.cutSize(strings.TrimPrefix(token, "-"))
		if rest, c.fit = strings.CutPrefix(rest, "#"); rest != "" && rest[0] != 0 {
			c.Field, c.suffix = fs.lettered(rest[0]), rest[1:]
		}
		if c.Field != nil {
			l.Columns = append(l.Columns, c)
		} else if token != "" {
			l.addText("%" + token)
			problems = append(problems, fmt.Errorf("Invalid job format specification: %.1s", rest))
		}
	}
	return l, errors.Join(problems...)
}

func (fs Fields[Row]) everyLetter() (l Layout[Row]) {
	for _, letter := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		if f := fs.lettered(letter); f != nil {
			l.Columns = append(l.Columns, Column[Row]{Field: f, suffix: "|"})
		}
	}
	l.Columns[len(l.Columns)-1].suffix = ""
	return l
}

// ParseNames reads a format such as "Name:.8,State:|", or "All". As Slurm does,
// it passes over an unknown name: the layout can be used whatever the error.
func (fs Fields[Row]) ParseNames(format string) (Layout[Row], error) {
	if strings.EqualFold(format, "all") {
		return fs.everyLetter(), nil
	}
	var l Layout[Row]
	var problems []error
	for entry := range strings.SplitSeq(format, ",") {
		name, size, sized := strings.Cut(entry, ":")
		name = strings.TrimSpace(name)
		c := Column[Row]{Field: fs.named(name), width: namedWidth}
		if sized {
			c.suffix = c.cutSize(size)
		}
		if c.Field != nil {
			l.Columns = append(l.Columns, c)
		} else if name != "" {
			l.addText(c.suffix)
			problems = append(problems, fmt.Errorf("Invalid job format specification: %.40s%s", name, fs.suggest(name)))
		}
	}
	return l, errors.Join(problems...)
}

func (fs Fields[Row]) suggest(name string) string {
	if near := getopt.Nearest(name, fs.Names()); near != "" {
		return " (did you mean " + near + "?)"
	}
	return ""
}

// Print writes the rows, under a line of heads if asked.
func (l Layout[Row]) Print(w io.Writer, rows []Row, heads bool) {
	columns := slices.Clone(l.Columns)
	for i, c := range columns {
		if c.fit {
			columns[i].width = c.widest(rows)
		}
	}
	var line []byte
	write := func(cell func([]byte, Column[Row]) []byte) {
		line = append(line[:0], l.prefix...)
		for _, c := range columns {
			line = append(cell(line, c), c.suffix...)
		}
		line = append(line, '\n')
		_, _ = w.Write(line) // the console reports a failure when it flushes
	}
	if heads {
		write(func(line []byte, c Column[Row]) []byte { return c.appendPadded(line, c.Head) })
	}
	for _, row := range rows {
		write(func(line []byte, c Column[Row]) []byte {
			text := console.Clean(c.Text(row))
			if c.right && c.Spills != nil && c.Spills(row) {
				c.width = max(c.width, utf8.RuneCountInString(text))
			}
			return c.appendPadded(line, text)
		})
	}
}

func (c Column[Row]) widest(rows []Row) int {
	width := max(c.Width, len(c.Head))
	for _, row := range rows {
		width = max(width, utf8.RuneCountInString(console.Clean(c.Text(row))))
	}
	return width
}

// appendPadded adds text, cut or padded to the column's width.
func (c Column[Row]) appendPadded(line []byte, text string) []byte {
	spare := c.width - utf8.RuneCountInString(text)
	switch {
	case c.width == 0:
		return append(line, text...)
	case spare < 0:
		return append(line, string([]rune(text)[:c.width])...)
	case c.right:
		return append(append(line, strings.Repeat(" ", spare)...), text...)
	}
	return append(append(line, text...), strings.Repeat(" ", spare)...)
}

// Format is a command's choice between -o and -O. The one that was set last counts.
type Format struct {
	text  string
	named bool
}

func (f Format) String() string { return f.text }

// Options returns -o and -O, with the variables that stand in for them.
func (f *Format) Options(letterVariables, nameVariables []string) []getopt.Option {
	set := func(named bool) getopt.Setter {
		return func(text string) error { *f = Format{text, named}; return nil }
	}
	return []getopt.Option{
		getopt.New("-O --Format=FIELD[:[.][WIDTH][SUFFIX]],...", "columns by name, 20 wide if there is no colon; a dot sets one right",
			set(true)).Env(nameVariables...),
		getopt.New("-o --format=FORMAT", "columns as %[.][WIDTH]LETTER among other text, or %all", set(false)).Env(letterVariables...),
	}
}

// Layout parses the format that was chosen, or else the usual one, and reports any unknown field.
func (fs Fields[Row]) Layout(c *console.Console, f Format, usual string) Layout[Row] {
	parse := fs.ParseLetters
	if f.text == "" {
		f.text = usual
	} else if f.named {
		parse = fs.ParseNames
	}
	l, err := parse(f.text)
	if err != nil {
		c.Errorf("%v", err)
	}
	return l
}
