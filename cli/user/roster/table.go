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

	"sitebox/internal/api"
	"sitebox/internal/textfile"
)

const (
	separators = ",;\t|"
	// maxTitle bounds the rows, empty ones aside, above the heads, and maxHeads the bytes of those.
	maxTitle, maxHeads = 50, 64 << 10
)

// row has no empty cells at its end, and at least one cell.
type row struct {
	line  int
	cells []string
	width int // with the empty cells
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

// table returns the rows that hold people, and what their columns are. The heads are the row, and the
// separator the one, with the most heads that it knows. What is above them need not be well formed.
func table(text, column string) ([]row, columns, error) {
	var best columns
	var body part
	var refusal error
	for rest, tried := (part{text: text}), 0; rest.text != "" && tried <= maxTitle; rest.above++ {
		line, after, _ := strings.Cut(rest.text, "\n")
		if strings.Trim(line, separators+` "`) != "" {
			for _, rest.separator = range separators {
				top, _ := part{rest.text[:min(len(rest.text), maxHeads)], rest.above, rest.separator}.rows(1, true)
				if len(top) == 0 || top[0].line != rest.above+1 {
					continue
				}
				if found, err := readHeads(top[0], column); found.score > best.score {
					best, body, refusal = found, rest, err
				}
			}
			tried++
		}
		rest.text = after
	}
	if best.score == 0 && column == "" {
		if rows, named, err := table(text, "name"); err == nil && allLogins(rows, named.at[login]) {
			return rows, named, nil
		}
	}
	if best.score == 0 {
		return headless(text, column)
	}
	rows, err := body.rows(-1, false)
	return slices.DeleteFunc(rows, func(r row) bool {
		return slices.Equal(r.cells, best.heads.cells) || r.cells[0] == "Points Possible" // Canvas has that beneath its heads
	}), best, cmp.Or(refusal, err)
}

// allLogins reports whether a column holds only users' names as they stand. "Name" may head those, or people's.
func allLogins(rows []row, column int) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(r row) bool {
		return column >= len(r.cells) || api.Person{Name: r.cells[column]}.Check() != nil
	})
}

// headless reads a file that has no heads that it knows: a bare list of names, or a table of which the caller has numbered the column.
func headless(text, column string) ([]row, columns, error) {
	var rows []row
	var err error
	c := columns{at: map[field]int{login: 0}, source: "the only column"}
	for _, separator := range separators {
		trial, trialErr := part{text: text, separator: separator}.rows(-1, false)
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
	case standsOut(rows):
		err = fmt.Errorf("line %d: %.40q could be a head or a user: put the head \"username\" above the users", rows[0].line, rows[0].cells[0])
	}
	return rows, c, err
}

// standsOut reports whether the first of a bare list is unlike the rest: the only one with capitals, or that is no address.
func standsOut(rows []row) bool {
	only := func(is func(row) bool) bool {
		return len(rows) > 1 && is(rows[0]) && !slices.ContainsFunc(rows[1:], is)
	}
	return only(func(r row) bool { return strings.ContainsFunc(r.cells[0], unicode.IsUpper) }) ||
		only(func(r row) bool { return !strings.Contains(r.cells[0], "@") })
}

// part is the text from some line on, and a way to read it.
type part struct {
	text      string
	above     int // lines
	separator rune
}

// rows returns the first ones, or all if most is negative. It drops the empty ones, and comments.
func (p part) rows(most int, lenient bool) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(p.text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.TrimLeadingSpace = p.separator, -1, lenient, p.separator != '\t'
	for len(rows) != most {
		cells, err := reader.Read()
		parse, _ := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case errors.Is(err, csv.ErrBareQuote): // as in Robert "Bob" Li, typed by hand
			return p.rows(most, true)
		case parse != nil:
			return rows, fmt.Errorf("line %d: a quote is not closed, or has text after it", p.above+parse.StartLine)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
			if inner, ok := strings.CutPrefix(cells[i], `="`); ok { // how an export keeps Excel from taking text for a number
				cells[i] = strings.TrimSuffix(inner, `"`)
			}
		}
		width := len(cells)
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := reader.FieldPos(0); len(cells) > 1 || len(cells) == 1 && cells[0][0] != '#' {
			rows = append(rows, row{p.above + line, cells, width})
		}
	}
	return rows, nil
}
