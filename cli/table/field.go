// Package table prints rows as Slurm's commands do, from tables of fields.
//
// A Layout is what squeue and sinfo make of -o and -O. A Report is the ruled
// or delimited form of sacct. Both clean every value, so a field need not.
package table

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/hostlist"
)

// Field is one thing that can be shown about a row.
type Field[Row any] struct {
	// Letter is the field's in a % format, or 0.
	Letter byte
	// Names are matched without regard to case.
	Names []string
	Head  string
	// Width is the default in a Report, negative for text set left. In a Layout it is the least for a width of #.
	Width int
	Help  string
	Text  func(Row) string
	// Rank orders rows. Without it their Text does, by Compare if that is set.
	Rank    func(Row) int64
	Compare func(a, b string) int
	// Spills, if set, says whether a value that is set right runs over its width in a Layout, where any other is cut.
	Spills func(Row) bool
}

// New makes a field from a spec such as "%j Name". With no head, the first name serves.
func New[Row any](spec, head, help string, text func(Row) string) Field[Row] {
	f := Field[Row]{Names: strings.Fields(spec), Head: head, Help: help, Text: text}
	if letter, ok := strings.CutPrefix(f.Names[0], "%"); ok {
		f.Letter, f.Names = letter[0], f.Names[1:]
	} else if head == "" {
		f.Head = f.Names[0]
	}
	return f
}

// Number makes a field that is shown and sorted as a number.
func Number[Row any, N ~int | ~int64 | ~uint32 | ~uint64](spec, head, help string, number func(Row) N) Field[Row] {
	rank := func(row Row) int64 { return int64(number(row)) }
	return New(spec, head, help, func(row Row) string { return strconv.FormatInt(rank(row), 10) }).By(rank)
}

// Fixed makes a field for something that does not exist here, and so always has the same value.
func Fixed[Row any](spec, head, value string) Field[Row] {
	return New(spec, head, "always "+cmp.Or(value, "empty"), func(Row) string { return value })
}

// Hosts makes a field that shows a host list, and sorts by its first name.
func Hosts[Row any](spec, head, help string, list func(Row) string) Field[Row] {
	f := New(spec, head, help, list)
	f.Compare = func(a, b string) int {
		return hostlist.Compare(strings.Replace(a, "[", "", 1), strings.Replace(b, "[", "", 1))
	}
	return f
}

// By returns the field with a rank.
func (f Field[Row]) By(rank func(Row) int64) Field[Row] {
	f.Rank = rank
	return f
}

// Spilling returns the field with Spills true for every row.
func (f Field[Row]) Spilling() Field[Row] {
	f.Spills = func(Row) bool { return true }
	return f
}

// Wide returns the field with a width.
func (f Field[Row]) Wide(width int) Field[Row] {
	f.Width = width
	return f
}

// Fields is all that a command can show about a row.
type Fields[Row any] []Field[Row]

func (fs Fields[Row]) find(match func(Field[Row]) bool) *Field[Row] {
	if i := slices.IndexFunc(fs, match); i >= 0 {
		return &fs[i]
	}
	return nil
}

func (fs Fields[Row]) lettered(letter byte) *Field[Row] {
	return fs.find(func(f Field[Row]) bool { return f.Letter == letter })
}

func (fs Fields[Row]) named(name string) *Field[Row] {
	return fs.find(func(f Field[Row]) bool {
		return slices.ContainsFunc(f.Names, func(n string) bool { return strings.EqualFold(n, name) })
	})
}

// Names returns the first name of each field, in alphabetical order.
func (fs Fields[Row]) Names() []string {
	var names []string
	for _, f := range fs {
		names = append(names, f.Names[:min(1, len(f.Names))]...)
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return names
}

// Section describes the fields for a manual.
func (fs Fields[Row]) Section(title string) console.Section {
	s := console.Section{Title: title}
	for _, f := range fs {
		term := strings.Join(f.Names, ", ")
		if f.Letter != 0 {
			term = strings.TrimSpace(fmt.Sprintf("%%%c %s", f.Letter, term))
		}
		s.Add(term, f.Help)
	}
	return s
}
