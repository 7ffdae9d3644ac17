package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxMessage bounds a request. Real ones stay under 2 KB.
const maxMessage = 64 << 10

// lengthWidth is how many characters announce the length of a PMI-2 message.
const lengthWidth = 6

// message is a request or a reply: names and values, in turn. The first name is "cmd".
type message []string

func (m message) get(name string) string {
	for i := 0; i < len(m); i += 2 {
		if m[i] == name {
			return m[i+1]
		}
	}
	return ""
}

// number returns a value as an integer, or otherwise if it is none.
func (m message) number(name string, otherwise int) int {
	if n, err := strconv.Atoi(m.get(name)); err == nil {
		return n
	}
	return otherwise
}

// readLine reads a PMI-1 message: words of name=value up to a line break. Free text comes last, and may hold spaces.
func readLine(in *bufio.Reader) (message, error) {
	line, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return nil, malformed("a line is longer than %d bytes", in.Size())
	} else if err != nil {
		return nil, err
	}
	var m message
	for rest := strings.Trim(string(line), " \n"); rest != ""; rest = strings.TrimLeft(rest, " ") {
		word, after, _ := strings.Cut(rest, " ")
		name, value, _ := strings.Cut(word, "=")
		if name == "value" || name == "message" {
			value, after = strings.TrimPrefix(rest[len(name):], "="), ""
		}
		m, rest = append(m, name, value), after
	}
	return m, nil
}

func (m message) line() string {
	var words []string
	for i := 0; i < len(m); i += 2 {
		words = append(words, m[i]+"="+m[i+1])
	}
	return strings.Join(words, " ") + "\n"
}

// readFrame reads a PMI-2 message: its length, and then name=value; for each field. A semicolon in a value is doubled.
func readFrame(in *bufio.Reader) (message, error) {
	head := make([]byte, lengthWidth)
	if _, err := io.ReadFull(in, head); err != nil {
		return nil, err
	}
	length, err := strconv.Atoi(strings.TrimSpace(string(head)))
	if err != nil || length < 0 || length > maxMessage {
		return nil, malformed("%q is not a length up to %d", head, maxMessage)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(in, body); err != nil {
		return nil, err
	}
	var m message
	for rest := string(body); rest != ""; {
		name, after, named := strings.Cut(rest, "=")
		end := valueEnd(after)
		if !named || end < 0 {
			return nil, malformed("%.40q is not name=value;", rest)
		}
		m, rest = append(m, name, strings.ReplaceAll(after[:end], ";;", ";")), after[end+1:]
	}
	return m, nil
}

// valueEnd returns the place of the first semicolon that is not doubled, or -1.
func valueEnd(text string) int {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], ";;") {
			i++
		} else if text[i] == ';' {
			return i
		}
	}
	return -1
}

func (m message) frame() string {
	var body strings.Builder
	for i := 0; i < len(m); i += 2 {
		body.WriteString(m[i] + "=" + strings.ReplaceAll(m[i+1], ";", ";;") + ";")
	}
	return fmt.Sprintf("%-*d%s", lengthWidth, body.Len(), body.String())
}

// protocolError is a fault of the rank, as opposed to the end of its connection.
type protocolError struct{ error }

func malformed(format string, args ...any) error {
	return protocolError{fmt.Errorf(format, args...)}
}
