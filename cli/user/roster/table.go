package roster

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"sitebox/internal/textfile"
)

const (
	separators = ",;\t|"
	// maxTitle bounds the rows, empty ones aside, above the heads.
	maxTitle = 50
)

// row has no empty cells at its end, and at least one cell.
type row struct {
	line  int
	cells []string
}

// decode takes what is not Unicode for the code page in which Excel saves in the Americas and western Europe.
func decode(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("it is larger than %d MB", MaxSize>>20)
	}
	if data = textfile.Decode(data); bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it is not plain text: in the spreadsheet, save it as \"CSV UTF-8\"")
	}
	var err error
	if !utf8.Valid(data) {
		data, err = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "").Replace(string(data)), err
}

// table returns the rows that hold people, and what their columns are.
// The separator is the one that yields the most heads that it knows.
func table(text, column string) ([]row, columns, error) {
	var best columns
	var separator rune
	var refusal error
	for _, trial := range separators {
		top, _ := split(text, trial, maxTitle, true)
		for _, r := range top {
			found, err := readHeads(r, column)
			if refusal = cmp.Or(refusal, err); found.score > best.score {
				best, separator = found, trial
			}
		}
	}
	if refusal != nil {
		return nil, best, refusal
	}
	if best.score == 0 {
		return headless(text, column)
	}
	rows, err := split(text, separator, -1, false)
	return slices.DeleteFunc(rows, func(r row) bool { return r.line <= best.heads.line || slices.Equal(r.cells, best.heads.cells) }), best, err
}

// headless reads a file that has no heads that it knows: a bare list of names, or a table of which the caller has numbered the column.
func headless(text, column string) ([]row, columns, error) {
	var rows []row
	var err error
	c := columns{at: map[field]int{login: 0}, source: "the only column"}
	for _, separator := range separators {
		trial, trialErr := split(text, separator, -1, false)
		if len(trial) == 0 {
			err = cmp.Or(err, trialErr)
		} else if width := len(slices.MaxFunc(trial, func(a, b row) int { return len(a.cells) - len(b.cells) }).cells); width > c.width {
			rows, c.width, err = trial, width, trialErr
		}
	}
	number, notNumber := strconv.Atoi(column)
	switch {
	case len(rows) == 0:
	case notNumber == nil && number >= 1 && number <= c.width:
		c.at[login], c.source = number-1, "column "+column
	case column != "":
		err = fmt.Errorf("it has no column %.40q", column)
	case c.width > 1 || fieldOf(rows[0].cells[0]) != unknown:
		err = fmt.Errorf("no column is headed \"username\", \"login\", \"email\" or the like; line %d has %.200q: name the one with users' names with --column",
			rows[0].line, rows[0].cells)
	}
	return rows, c, err
}

// split returns the first rows, or all if most is negative. It drops the empty ones, and comments.
func split(text string, separator rune, most int, lenient bool) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = separator, -1, lenient, separator != '\t'
	for len(rows) != most {
		cells, err := reader.Read()
		parse, _ := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case errors.Is(err, csv.ErrBareQuote): // as in Robert "Bob" Li, typed by hand
			return split(text, separator, most, true)
		case parse != nil:
			return rows, fmt.Errorf("line %d: a quote is not closed, or has text after it", parse.StartLine)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
			if inner, ok := strings.CutPrefix(cells[i], `="`); ok { // how an export keeps Excel from taking text for a number
				cells[i] = strings.TrimSuffix(inner, `"`)
			}
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := reader.FieldPos(0); len(cells) > 0 && !(len(cells) == 1 && strings.HasPrefix(cells[0], "#")) {
			rows = append(rows, row{line, cells})
		}
	}
	return rows, nil
}
