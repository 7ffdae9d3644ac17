package tcl

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func textCommand(name string) Command {
	switch name {
	case "string":
		return ensemble(name, stringCommand)
	case "format":
		return Takes(1, Many, "format formatString ?arg ...?", cmdFormat)
	case "scan":
		return Takes(2, Many, "scan string format ?varName ...?", cmdScan)
	case "regexp":
		return cmdRegexp
	case "regsub":
		return cmdRegsub
	}
	return nil
}

func stringCommand(name string) Command {
	usage := "string " + name + " "
	switch name {
	case "length":
		return unary(usage+"string", func(s string) string { return strconv.Itoa(utf8.RuneCountInString(s)) })
	case "tolower":
		return unary(usage+"string", strings.ToLower)
	case "toupper":
		return unary(usage+"string", strings.ToUpper)
	case "totitle":
		return unary(usage+"string", func(s string) string {
			_, size := utf8.DecodeRuneInString(s)
			return strings.ToTitle(s[:size]) + strings.ToLower(s[size:])
		})
	case "reverse":
		return unary(usage+"string", func(s string) string { runes := []rune(s); slices.Reverse(runes); return string(runes) })
	case "cat":
		return func(_ *Interp, args []string) (string, error) { return strings.Join(args, ""), nil }
	case "trim":
		return trimmer(usage, strings.Trim)
	case "trimleft":
		return trimmer(usage, strings.TrimLeft)
	case "trimright":
		return trimmer(usage, strings.TrimRight)
	case "index":
		return Takes(2, 2, usage+"string charIndex", func(_ *Interp, args []string) (string, error) { return substring(args[0], args[1], args[1]) })
	case "range":
		return Takes(3, 3, usage+"string first last", func(_ *Interp, args []string) (string, error) { return substring(args[0], args[1], args[2]) })
	case "replace":
		return Takes(3, 4, usage+"string first last ?string?", stringReplace)
	case "repeat":
		return Takes(2, 2, usage+"string count", stringRepeat)
	case "first", "last":
		return Takes(2, 3, usage+"needleString haystackString ?startIndex?", func(_ *Interp, args []string) (string, error) { return stringFind(name == "last", args) })
	case "compare", "equal", "match", "map":
		return func(in *Interp, args []string) (string, error) { return stringPair(in, name, args) }
	case "is":
		return Takes(2, 3, usage+"class ?-strict? string", stringIs)
	}
	return nil
}

func trimmer(usage string, trim func(text, set string) string) Command {
	return Takes(1, 2, usage+"string ?chars?", func(_ *Interp, args []string) (string, error) {
		return trim(args[0], Arg(args, 1, whitespace+"\x00\u00a0\ufeff")), nil
	})
}

func substring(text, first, last string) (string, error) {
	runes := []rune(text)
	from, to, err := span(first, last, len(runes))
	return string(runes[from:to]), err
}

func stringReplace(_ *Interp, args []string) (string, error) {
	runes := []rune(args[0])
	from, to, err := span(args[1], args[2], len(runes))
	if from == to {
		return args[0], err
	}
	return string(runes[:from]) + Arg(args, 3, "") + string(runes[to:]), err
}

func stringRepeat(_ *Interp, args []string) (string, error) {
	count, err := integer(args[1])
	if count = min(max(count, 0), maxValue+1); err == nil {
		err = checkSize(count * len(args[0]))
	}
	if err != nil {
		return "", err
	}
	return strings.Repeat(args[0], count), nil
}

func stringFind(last bool, args []string) (string, error) {
	runes := []rune(args[1])
	from, to, err := span(Arg(args, 2, "0"), "end", len(runes))
	find := strings.Index
	if last {
		from, to, err = span("0", Arg(args, 2, "end"), len(runes))
		find = strings.LastIndex
	}
	text := string(runes[from:to])
	at := find(text, args[0])
	if at < 0 || args[0] == "" {
		return "-1", err
	}
	return strconv.Itoa(from + utf8.RuneCountInString(text[:at])), err
}

// stringPair is the subcommands that take options and then two strings.
func stringPair(in *Interp, name string, args []string) (string, error) {
	given, args, err := options(args, 2, "-nocase -length:")
	if err != nil {
		return "", err
	} else if len(args) != 2 {
		return "", wrongArgs("string " + name + " ?-nocase? string string")
	}
	a, b := args[0], args[1]
	if name == "map" {
		return stringMap(in, a, b, given["-nocase"] != "")
	}
	if given["-nocase"] != "" {
		a, b = strings.ToLower(a), strings.ToLower(b)
	}
	if length, has := given["-length"]; has {
		n, err := integer(length)
		if err != nil {
			return "", err
		} else if n >= 0 {
			x, y := []rune(a), []rune(b)
			a, b = string(x[:min(n, len(x))]), string(y[:min(n, len(y))])
		}
	}
	switch name {
	case "match":
		return Bool(in.match(a, b)), nil
	case "equal":
		return Bool(a == b), nil
	}
	return strconv.Itoa(strings.Compare(a, b)), nil
}

func stringMap(in *Interp, mapping, text string, anyCase bool) (string, error) {
	pairs, err := SplitList(mapping)
	if err != nil {
		return "", err
	} else if len(pairs)%2 == 1 {
		return "", errors.New("char map list unbalanced")
	}
	if err := in.spend(len(text) * len(mapping)); err != nil {
		return "", err
	}
	var b strings.Builder
	for text != "" {
		piece, size := text[:1], 1
		for pair := range slices.Chunk(pairs, 2) {
			if start := text[:min(len(pair[0]), len(text))]; start != "" && (start == pair[0] || anyCase && strings.EqualFold(start, pair[0])) {
				piece, size = pair[1], len(start)
				break
			}
		}
		if err := checkSize(b.Len()); err != nil {
			return "", err
		}
		b.WriteString(piece)
		text = text[size:]
	}
	return b.String(), nil
}

func stringIs(_ *Interp, args []string) (string, error) {
	class, text := args[0], args[len(args)-1]
	if text == "" {
		return Bool(len(args) == 2 || class == "list"), nil
	}
	n, isNumber := parseNumber(text)
	switch class {
	case "integer", "int", "wideinteger", "entier":
		return Bool(isNumber && !n.isFloat), nil
	case "double":
		return Bool(isNumber), nil
	case "boolean", "bool", "true", "false":
		is, err := truth(text)
		return Bool(err == nil && (!isNumber || text == "0" || text == "1") && class != strconv.FormatBool(!is)), nil
	case "list":
		_, err := SplitList(text)
		return Bool(err == nil), nil
	}
	alphanumeric := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	belongs := map[string]func(rune) bool{
		"alpha": unicode.IsLetter, "digit": unicode.IsDigit, "alnum": alphanumeric, "space": unicode.IsSpace,
		"upper": unicode.IsUpper, "lower": unicode.IsLower, "punct": unicode.IsPunct,
		"ascii":    func(r rune) bool { return r < utf8.RuneSelf },
		"xdigit":   func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) },
		"wordchar": func(r rune) bool { return r == '_' || alphanumeric(r) },
	}[class]
	if belongs == nil {
		return "", Unsupported("the class " + strconv.Quote(class))
	}
	return Bool(!strings.ContainsFunc(text, func(r rune) bool { return !belongs(r) })), nil
}
