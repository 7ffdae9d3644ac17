package tcl

import (
	"errors"
	"strings"
)

// SplitList returns the items of a list.
func SplitList(list string) ([]string, error) {
	var items []string
	for {
		if list = strings.TrimLeft(list, whitespace); list == "" {
			return items, nil
		}
		item, rest, err := firstItem(list)
		if err != nil {
			return nil, err
		}
		if rest != "" && !strings.Contains(whitespace, rest[:1]) {
			return nil, errors.New("list element in braces or quotes is not followed by a space")
		}
		items, list = append(items, item), rest
	}
}

func firstItem(list string) (item, rest string, err error) {
	switch list[0] {
	case '{':
		end := closingBrace(list, 0)
		if end < 0 {
			return "", "", errors.New("unmatched open brace in list")
		}
		return list[1:end], list[end+1:], nil
	case '"':
		if item, rest = unescapeUntil(list[1:], `"\`); rest == "" {
			return "", "", errors.New("unmatched open quote in list")
		}
		return item, rest[1:], nil
	}
	item, rest = unescapeUntil(list, whitespace+`\`)
	return item, rest, nil
}

// unescapeUntil reads text up to one of stops. Those include the backslash, at which it goes on.
func unescapeUntil(text, stops string) (item, rest string) {
	var b strings.Builder
	for {
		i := strings.IndexAny(text, stops)
		if i < 0 {
			i = len(text)
		}
		if i == len(text) || text[i] != '\\' {
			return b.String() + text[:i], text[i:]
		}
		plain, size := unescape(text[i:])
		b.WriteString(text[:i] + plain)
		text = text[i+size:]
	}
}

// List makes a list, which is also a command with those words.
func List(items ...string) string { return appendItems("", items) }

func appendItems(list string, items []string) string {
	var b strings.Builder
	b.WriteString(list)
	for _, item := range items {
		first := b.Len() == 0
		if !first {
			b.WriteByte(' ')
		}
		b.WriteString(quoteItem(item, first))
	}
	return b.String()
}

// quoteItem prefers no quoting, and then braces, and uses backslashes where Tcl would.
func quoteItem(item string, first bool) string {
	if item == "" {
		return "{}"
	}
	comment := first && item[0] == '#'
	wantsBraces := comment || item[0] == '{' || item[0] == '"' || strings.ContainsAny(item, whitespace+`[$;\`)
	switch {
	case !canBrace(item):
		if comment {
			return `\` + escape(item, `[]{}$;"\ `)
		}
		return escape(item, `[]{}$;"\ `)
	case wantsBraces:
		return "{" + item + "}"
	}
	return escape(item, `]"`)
}

func canBrace(item string) bool {
	depth := 0
	for i := 0; i < len(item) && depth >= 0; i++ {
		switch item[i] {
		case '{':
			depth++
		case '}':
			depth--
		case '\\':
			if i++; i == len(item) || item[i] == '\n' {
				return false
			}
		}
	}
	return depth == 0
}

func escape(item, special string) string {
	var b strings.Builder
	for _, c := range []byte(item) {
		if i := strings.IndexByte("\f\n\r\t\v", c); i >= 0 {
			b.WriteByte('\\')
			c = "fnrtv"[i]
		} else if strings.IndexByte(special, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

// concat joins with single spaces.
func concat(args []string) string {
	var kept []string
	for _, text := range args {
		text = strings.TrimLeft(text, whitespace)
		trimmed := strings.TrimRight(text, whitespace)
		if strings.HasSuffix(trimmed, `\`) && len(trimmed) < len(text) {
			trimmed = text[:len(trimmed)+1]
		}
		if trimmed != "" {
			kept = append(kept, trimmed)
		}
	}
	return strings.Join(kept, " ")
}
