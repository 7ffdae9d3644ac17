package tcl

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	blanks     = " \t\r\v\f"
	whitespace = blanks + "\n"
	maxNesting = 200
)

type script struct {
	text     string
	commands []command
	// err is a syntax error in the command that begins at errAt.
	err   error
	errAt int
}

type command struct {
	words      []word
	start, end int
}

type word struct {
	parts  []part
	expand bool
}

type partKind uint8

const (
	textPart partKind = iota
	variablePart
	elementPart
	scriptPart
)

type part struct {
	kind   partKind
	text   string // the text, or the variable's name
	index  []part
	script *script
}

type parser struct {
	text  string
	at    int
	depth int
	// plain holds those of $, [ and \ that subst was told to leave alone.
	plain string
}

func (p *parser) done() bool         { return p.at >= len(p.text) }
func (p *parser) sees(s string) bool { return strings.HasPrefix(p.text[p.at:], s) }
func (p *parser) atAny(set string) bool {
	return !p.done() && strings.IndexByte(set, p.text[p.at]) >= 0
}

// take steps over s if it comes next.
func (p *parser) take(s string) bool {
	is := p.sees(s)
	if is {
		p.at += len(s)
	}
	return is
}

// skip steps over the characters of set, and over escaped newlines.
func (p *parser) skip(set string) {
	for p.atAny(set) || p.sees("\\\n") {
		if !p.take("\\\n") {
			p.at++
		}
	}
}

// script reads commands to the end of the text or, if nested, past the closing bracket.
func (p *parser) script(nested bool) *script {
	s := &script{text: p.text}
	for {
		p.skip(whitespace + ";")
		s.errAt = p.at
		switch {
		case p.done():
			if nested {
				s.err = errors.New("missing close-bracket")
			}
			return s
		case nested && p.take("]"):
			return s
		case p.sees("#"):
			p.comment()
		default:
			c, err := p.command(nested)
			if s.err = err; err != nil {
				return s
			}
			s.commands = append(s.commands, c)
		}
	}
}

func (p *parser) comment() {
	for ; !p.done() && !p.sees("\n"); p.at++ {
		if p.sees(`\`) && p.at+1 < len(p.text) {
			p.at++
		}
	}
}

func (p *parser) command(nested bool) (command, error) {
	ends, stops := "\n;", whitespace+";"
	if nested {
		ends, stops = "\n;]", whitespace+";]"
	}
	c := command{start: p.at}
	for !p.done() && !p.atAny(ends) {
		w, err := p.word(stops)
		if err != nil {
			return c, err
		}
		c.words, c.end = append(c.words, w), p.at
		p.skip(blanks)
	}
	return c, nil
}

func (p *parser) word(stops string) (w word, err error) {
	ended := func() bool { return p.done() || p.atAny(stops) || p.sees("\\\n") }
	if p.take("{*}") {
		if w.expand = !ended(); !w.expand {
			return word{parts: []part{{text: "*"}}}, nil
		}
	}
	closer := "close-quote"
	switch {
	case p.sees("{"):
		closer = "close-brace"
		w.parts, err = p.braced()
	case p.sees(`"`):
		w.parts, err = p.quoted()
	default:
		w.parts, err = p.parts(stops)
	}
	if err == nil && !ended() {
		err = errors.New("extra characters after " + closer)
	}
	return w, err
}

func (p *parser) braced() ([]part, error) {
	end := closingBrace(p.text, p.at)
	if end < 0 {
		return nil, errors.New("missing close-brace")
	}
	text := p.text[p.at+1 : end]
	p.at = end + 1
	if !strings.Contains(text, "\\\n") {
		return []part{{text: text}}, nil
	}
	var b strings.Builder
	for i := 0; i < len(text); {
		piece, size := text[i:i+1], 1
		if piece == `\` {
			if piece, size = text[i:i+2], 2; piece == "\\\n" {
				piece, size = unescape(text[i:])
			}
		}
		b.WriteString(piece)
		i += size
	}
	return []part{{text: b.String()}}, nil
}

// closingBrace returns the index of the brace that matches the one at open, or -1.
func closingBrace(text string, open int) int {
	depth := 0
	for i := open; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func (p *parser) quoted() ([]part, error) {
	p.at++
	parts, err := p.parts(`"`)
	if err == nil && !p.take(`"`) {
		err = errors.New(`missing "`)
	}
	return parts, err
}

// parts reads text with substitutions, up to one of stops.
func (p *parser) parts(stops string) ([]part, error) {
	var parts []part
	bare := strings.Contains(stops, " ")
	for !p.done() && !p.atAny(stops) && (!bare || !p.sees("\\\n")) {
		next, err := p.part(stops)
		if err != nil {
			return nil, err
		}
		parts = append(parts, next)
	}
	return parts, nil
}

func (p *parser) part(stops string) (part, error) {
	if p.depth++; p.depth > maxNesting {
		return part{}, fmt.Errorf("brackets are nested more than %d deep", maxNesting)
	}
	defer func() { p.depth-- }()
	switch {
	case p.atAny(p.plain):
	case p.sees(`\`):
		text, size := unescape(p.text[p.at:])
		p.at += size
		return part{text: text}, nil
	case p.take("["):
		inner := parser{text: p.text, at: p.at, depth: p.depth}
		s := inner.script(true)
		p.at = inner.at
		return part{kind: scriptPart, script: s}, s.err
	case p.take("$"):
		return p.variable()
	}
	start := p.at
	for p.at++; !p.done() && !p.atAny(stops) && !p.atAny(`\[$`); {
		p.at++
	}
	return part{text: p.text[start:p.at]}, nil
}

// variable reads what follows a dollar sign.
func (p *parser) variable() (part, error) {
	if p.take("{") {
		name, _, closed := strings.Cut(p.text[p.at:], "}")
		if !closed {
			return part{}, errors.New("missing close-brace for variable name")
		}
		p.at += len(name) + 1
		return part{kind: variablePart, text: name}, nil
	}
	start := p.at
	for !p.done() && (isWordByte(p.text[p.at]) || p.sees("::")) {
		if p.at++; p.text[p.at-1] == ':' {
			for p.take(":") {
			}
		}
	}
	name := p.text[start:p.at]
	switch {
	case p.take("("):
		index, err := p.parts(")")
		if err == nil && !p.take(")") {
			err = errors.New("missing )")
		}
		return part{kind: elementPart, text: name, index: index}, err
	case name == "":
		return part{text: "$"}, nil
	}
	return part{kind: variablePart, text: name}, nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordByte(c byte) bool { return c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

// unescape reads the backslash sequence at the start of s.
func unescape(s string) (text string, size int) {
	if len(s) == 1 {
		return s, 1
	}
	c := s[1]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1], 2
	}
	from, digits, base, limit := 2, 0, 16, uint64(0x10FFFF)
	switch {
	case c == '\n':
		return " ", len(s) - len(strings.TrimLeft(s[2:], " \t"))
	case c == 'x':
		digits = 2
	case c == 'u':
		digits = 4
	case c == 'U':
		digits = 8
	case isDigit(c):
		from, digits, base, limit = 1, 3, 8, 0xFF
	}
	for end := min(from+digits, len(s)); end > from; end-- {
		if code, err := strconv.ParseUint(s[from:end], base, 32); err == nil && code <= limit {
			return string(rune(code)), end
		}
	}
	return s[1:2], 2
}
