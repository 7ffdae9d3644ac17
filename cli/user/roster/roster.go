// Package roster reads a list of people from a file as a spreadsheet exports it.
//
// The columns are known by their heads, above which there may be a title. What
// could be read in two ways is an error that names the line, and is never guessed.
package roster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
)

// MaxSize bounds the bytes of a roster.
const MaxSize = 16 << 20

// Entry is one person. Keys is as it was in the file, and Password in clear.
type Entry struct {
	Line                           int
	Name, FullName, Keys, Password string
	UID                            uint32
	// domain keeps two addresses with one name from passing for a row that is repeated.
	domain string
}

// Roster is what a file holds.
type Roster struct {
	Entries []Entry
	// Source says where the names came from, such as `the column "Login"`.
	Source string
}

// Parse reads a roster. Column, if set, is the head or the number of the column with the users' names.
func Parse(data []byte, column string) (Roster, error) {
	text, err := decode(data)
	if err != nil {
		return Roster{}, err
	}
	rows, columns, err := table(text, column)
	if err != nil {
		return Roster{}, err
	}
	if last := len(rows) - 1; last > 0 && isTotal(rows[last]) {
		rows = rows[:last]
	}
	roster := Roster{Source: columns.source}
	var errs []error
	seen := map[string]Entry{}
	for _, row := range rows {
		entry, err := columns.entry(row)
		first, again := seen[entry.Name]
		line := entry.Line
		switch entry.Line = first.Line; {
		case err != nil:
			errs = append(errs, fmt.Errorf("line %d: %w", line, err))
		case again && entry != first:
			errs = append(errs, fmt.Errorf("line %d: %s is on line %d too, with other details", line, entry.Name, first.Line))
		case !again:
			entry.Line = line
			seen[entry.Name], roster.Entries = entry, append(roster.Entries, entry)
		}
	}
	switch {
	case len(errs) > maxErrors:
		errs = append(errs[:maxErrors], fmt.Errorf("and %d more lines", len(errs)-maxErrors))
	case len(errs) == 0 && len(roster.Entries) == 0:
		errs = append(errs, errors.New("it lists nobody"))
	case len(roster.Entries) > api.MaxPeople:
		errs = append(errs, fmt.Errorf("it lists %d people, and the limit is %d", len(roster.Entries), api.MaxPeople))
	}
	return roster, errors.Join(errs...)
}

// maxErrors bounds the lines that one error lists.
const maxErrors = 20

func (c columns) entry(r row) (e Entry, err error) {
	cell := func(f field) string {
		if at, ok := c.at[f]; ok && at < len(r.cells) {
			return r.cells[at]
		}
		return ""
	}
	e = Entry{Line: r.line, Name: strings.ToLower(cell(login)), Keys: cell(keys), Password: cell(password)}
	if len(r.cells) > c.width {
		return e, fmt.Errorf("it has %d cells under %d heads: put quotes around a cell that holds the separator", len(r.cells), c.width)
	}
	e.Name, e.domain, _ = strings.Cut(e.Name, "@")
	full := cell(fullName)
	if given, family := cell(givenName), cell(familyName); given != "" || full == "" {
		full = given + " " + cmp.Or(family, full) // beside a given name, "Name" is the family's
	}
	if family, given, ok := strings.Cut(full, ","); ok && !strings.Contains(given, ",") && !isSuffix(given) {
		full = given + " " + family
	}
	e.FullName = strings.Join(strings.Fields(strings.NewReplacer(",", " ", ":", " ").Replace(full)), " ") // both part the fields of an account
	if number := cell(uid); number != "" {
		n, err := strconv.ParseUint(strings.TrimSuffix(number, ".0"), 10, 31)
		if e.UID = uint32(n); err != nil || n == 0 {
			return e, fmt.Errorf("the uid %.40q is not a plain number above 0", number)
		}
	}
	if e.Name == "" {
		return e, fmt.Errorf("there is nothing in %s: fill it in, or delete the row", c.source)
	}
	return e, api.Person{Name: e.Name, FullName: e.FullName}.Check()
}

// isTotal knows the row in which a spreadsheet sums up.
func isTotal(r row) bool {
	word := strings.TrimRight(strings.Join(r.cells, " "), "0123456789.,: ")
	return slices.Contains([]string{"total", "totals", "grandtotal", "summe", "gesamt"}, fold(word))
}

func isSuffix(text string) bool {
	switch fold(text) {
	case "jr", "sr", "ii", "iii", "iv", "phd":
		return true
	}
	return false
}
