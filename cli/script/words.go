package script

import (
	"errors"
	"slices"
	"strings"
	"unicode"
)

// plainSpaces turns every kind of white space into the plain one, and drops what has no width.
func plainSpaces(line string) string {
	var b strings.Builder
	for _, char := range characters(line) {
		switch r := []rune(char)[0]; {
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		case r != '\u200b' && r != '\u2060' && r != '\ufeff' && r != '\u00ad':
			b.WriteString(char)
		}
	}
	return b.String()
}

// characters splits text without changing bytes that are not UTF-8, which a path may hold.
func characters(text string) []string { return strings.Split(text, "") }

// Words splits a line as a shell would, but expands nothing: quotes and
// backslashes keep spaces and hashes, and any other hash starts a comment.
// Curly quotes count as straight ones, except between straight ones.
func Words(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	started := false
	chars := append(characters(plainSpaces(line)), " ")
	for i := 0; i < len(chars); i++ {
		char := chars[i]
		if char == " " || char == "#" {
			if started {
				words = append(words, word.String())
			}
			if char == "#" {
				break
			}
			word.Reset()
			started = false
			continue
		}
		started = true
		switch end := i + closingQuote(chars[i:]); {
		case char == `\` && i+2 < len(chars):
			i++
			word.WriteString(chars[i])
		case end > i:
			word.WriteString(unescape(chars[i+1 : end]))
			i = end
		case char == `"` || char == "'":
			return nil, errors.New("a quotation mark is never closed")
		default:
			word.WriteString(char) // a curly one that opens nothing is text
		}
	}
	return words, nil
}

// closingQuote returns the position of the mark that matches chars[0], or 0 if that opens no quotation.
func closingQuote(chars []string) int {
	for _, family := range [][]string{{`"`, "“", "”", "„"}, {"'", "‘", "’", "‚"}} {
		if !slices.Contains(family, chars[0]) || chars[0] == "’" {
			continue
		}
		preferences := [][]string{family}
		if chars[0] == family[0] {
			preferences = [][]string{family[:1], family}
		}
		for _, closers := range preferences {
			for i := 1; i < len(chars); i++ {
				if chars[i] == `\` {
					i++
				} else if slices.Contains(closers, chars[i]) {
					return i
				}
			}
		}
	}
	return 0
}

func unescape(chars []string) string {
	var b strings.Builder
	for i := 0; i < len(chars); i++ {
		if chars[i] == `\` && i+1 < len(chars) {
			i++
		}
		b.WriteString(chars[i])
	}
	return b.String()
}
