package tcl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// conversion reads what follows a percent sign: flags and sizes, and then a letter.
func conversion(text string) (spec string, verb byte, rest string, err error) {
	rest = strings.TrimLeft(text, "-+ #0123456789.*")
	spec = text[:len(text)-len(rest)]
	if rest = strings.TrimLeft(rest, "lh"); rest == "" {
		return "", 0, "", errors.New("format string ended in middle of field specifier")
	}
	return spec, rest[0], rest[1:], nil
}

func cmdFormat(_ *Interp, args []string) (string, error) {
	var b strings.Builder
	text, values := args[0], args[1:]
	for {
		plain, after, found := strings.Cut(text, "%")
		if b.WriteString(plain); !found {
			return b.String(), nil
		}
		spec, verb, rest, err := conversion(after)
		if text = rest; err != nil {
			return "", err
		} else if verb == '%' {
			b.WriteByte('%')
			continue
		}
		for strings.Contains(spec, "*") && len(values) > 0 {
			spec, values = strings.Replace(spec, "*", values[0], 1), values[1:]
		}
		if len(values) == 0 {
			return "", errors.New("not enough arguments for all format specifiers")
		}
		field, err := formatField(spec, verb, values[0])
		if err = errors.Join(err, checkSize(b.Len())); err != nil {
			return "", err
		}
		b.WriteString(field)
		values = values[1:]
	}
}

func formatField(spec string, verb byte, value string) (string, error) {
	layout := "%" + spec + string(verb)
	switch verb {
	case 's':
		return fmt.Sprintf(layout, value), nil
	case 'd', 'i', 'c':
		n, err := integer(value)
		return fmt.Sprintf(strings.Replace(layout, "i", "d", 1), n), err
	case 'u', 'x', 'X', 'o', 'b':
		n, err := integer(value)
		return fmt.Sprintf(strings.Replace(layout, "u", "d", 1), uint64(n)), err
	case 'f', 'e', 'E', 'g', 'G':
		if !strings.Contains(spec, ".") {
			layout = "%" + spec + ".6" + string(verb)
		}
		f, err := float(value)
		return fmt.Sprintf(layout, f), err
	}
	return "", Unsupported(fmt.Sprintf("the field %q", layout))
}

func cmdScan(in *Interp, args []string) (string, error) {
	values, fields, err := scan(in, args[0], args[1])
	if err != nil {
		return "", err
	}
	names := args[2:]
	switch {
	case len(names) == 0:
		return List(append(values, make([]string, fields-len(values))...)...), nil
	case len(names) != fields:
		return "", errors.New("different numbers of variable names and field specifiers")
	case args[0] == "":
		return "-1", nil
	}
	return strconv.Itoa(len(values)), in.assign(names[:len(values)], values)
}

// scan returns the values that it read before text stopped fitting, and how many the layout asks for.
func scan(in *Interp, text, layout string) (values []string, fields int, err error) {
	fits := true
	for layout != "" {
		c := layout[:1]
		if layout = layout[1:]; strings.Contains(whitespace, c) {
			text = strings.TrimLeft(text, whitespace)
			continue
		}
		if c != "%" || strings.HasPrefix(layout, "%") {
			if c == "%" {
				layout = layout[1:]
			}
			fits, text = fits && strings.HasPrefix(text, c), strings.TrimPrefix(text, c)
			continue
		}
		var f scanField
		if f, layout, err = readScanField(layout); err == nil {
			err = in.spend(len(text) + 16*bytesPerStep)
		}
		if err != nil {
			return nil, 0, err
		}
		var value string
		value, text, fits = f.read(text, fits)
		if !f.dropped {
			if fields++; fits {
				values = append(values, value)
			}
		}
	}
	return values, fields, nil
}

type scanField struct {
	verb    byte
	pattern *regexp.Regexp
	width   int
	dropped bool
}

func readScanField(layout string) (f scanField, rest string, err error) {
	spec, verb, rest, err := conversion(layout)
	if err != nil {
		return f, "", err
	}
	spec, f.dropped = strings.CutPrefix(spec, "*")
	f.width, _ = strconv.Atoi(spec)
	pattern := map[byte]string{'d': `[-+]?\d+`, 'x': `[[:xdigit:]]+`, 'f': `[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`, 's': `\S+`, 'c': `(?s:.)`}[verb]
	if set, after, closed := strings.Cut(rest, "]"); verb == '[' && closed {
		pattern, rest = "["+set+"]+", after
	} else if pattern == "" {
		return f, "", Unsupported(fmt.Sprintf("scanning %%%c", verb))
	}
	f.verb = verb
	f.pattern, err = regexp.Compile("^" + pattern)
	return f, rest, err
}

func (f scanField) read(text string, fits bool) (value, rest string, ok bool) {
	if f.verb != 'c' && f.verb != '[' {
		text = strings.TrimLeft(text, whitespace)
	}
	window := text
	if f.width > 0 {
		window = text[:min(f.width, len(text))]
	}
	if value = f.pattern.FindString(window); value == "" || !fits {
		return "", text, false
	}
	rest = text[len(value):]
	switch f.verb {
	case 'd', 'x':
		n, _ := strconv.ParseInt(value, map[byte]int{'d': 10, 'x': 16}[f.verb], 64)
		value = wholeNumber(n).String()
	case 'f':
		n, _ := strconv.ParseFloat(value, 64)
		value = floatNumber(n).String()
	case 'c':
		value = strconv.Itoa(int([]rune(value)[0]))
	}
	return value, rest, true
}
