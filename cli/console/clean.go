package console

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unsafe reports whether a terminal would act on r, or reorder a line for it, rather than show it.
func Unsafe(r rune) bool {
	return r < ' ' || r >= 0x7f && (unicode.IsControl(r) || '\u2028' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069')
}

// Clean spells out, as \n or \x1b, whatever in text is Unsafe or not UTF-8.
//
// It is for pipes as much as terminals: a pipe often ends at one, and a line
// break in a job's name would forge a row for the program that reads it.
func Clean(text string) string {
	if plain(text) || !strings.ContainsFunc(text, Unsafe) && utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case Unsafe(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

// plain is the quick test, for printable ASCII.
func plain(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// PrintFile writes a user's file to standard output: exactly, unless that is a terminal.
func (c *Console) PrintFile(content []byte) {
	text := string(content)
	for c.OutTerminal {
		end := strings.IndexAny(text, "\n\t")
		if end < 0 {
			text = Clean(text)
			break
		}
		c.Printf("%s%c", Clean(text[:end]), text[end])
		text = text[end+1:]
	}
	c.Printf("%s", text)
}
