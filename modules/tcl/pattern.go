package tcl

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// match is Match at the cost of steps. Once those have run out it says no, and the command in hand fails.
func (in *Interp) match(pattern, text string) bool {
	return in.spend(len(pattern)*len(text)) == nil && Match(pattern, text)
}

// matching keeps those of names that fit a pattern.
func (in *Interp) matching(names []string, pattern string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !in.match(pattern, name) })
}

// Match reports whether text fits a pattern with *, ? and [sets].
func Match(pattern, text string) bool {
	starred, afterStar, resume := false, "", ""
	for {
		if rest, is := strings.CutPrefix(pattern, "*"); is {
			starred, afterStar, resume, pattern = true, rest, text, rest
			continue
		}
		if text == "" {
			return pattern == ""
		}
		r, size := utf8.DecodeRuneInString(text)
		if rest, fits := matchOne(pattern, r); fits {
			pattern, text = rest, text[size:]
			continue
		}
		if !starred {
			return false
		}
		_, size = utf8.DecodeRuneInString(resume)
		resume = resume[size:]
		pattern, text = afterStar, resume
	}
}

// matchOne tries r against the start of a pattern, and returns the rest of that.
func matchOne(pattern string, r rune) (rest string, fits bool) {
	switch {
	case pattern == "" || pattern == `\`:
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		inside, rest, _ := strings.Cut(pattern[1:], "]")
		for set := []rune(inside); len(set) > 0 && !fits; set = set[1:] {
			low := set[0]
			if len(set) > 2 && set[1] == '-' {
				set = set[2:]
			}
			fits = min(low, set[0]) <= r && r <= max(low, set[0])
		}
		return rest, fits
	}
	pattern = strings.TrimPrefix(pattern, `\`)
	want, size := utf8.DecodeRuneInString(pattern)
	return pattern[size:], want == r
}

// matcher tests text as the options -exact, -glob, -regexp and -nocase say.
func (in *Interp) matcher(given map[string]string, style, pattern string) (func(string) bool, error) {
	for _, option := range []string{"-exact", "-glob", "-regexp"} {
		if given[option] != "" {
			style = option
		}
	}
	fold := func(s string) string { return s }
	if given["-nocase"] != "" {
		fold = strings.ToLower
	}
	switch style {
	case "-exact":
		return func(text string) bool { return fold(text) == fold(pattern) }, nil
	case "-glob":
		return func(text string) bool { return in.match(fold(pattern), fold(text)) }, nil
	}
	re, err := in.compile(pattern, given, 0)
	return func(text string) bool { return in.spend(len(pattern)*len(text)) == nil && re.MatchString(text) }, err
}

// compile turns one of Tcl's regular expressions into Go's, and pays for running it over size bytes.
func (in *Interp) compile(pattern string, given map[string]string, size int) (*regexp.Regexp, error) {
	if err := in.spend((len(pattern) + 16) * (size + 4*bytesPerStep)); err != nil {
		return nil, err
	}
	flags := "(?s)"
	if given["-line"] != "" {
		flags = "(?m)"
	}
	if given["-nocase"] != "" {
		flags += "(?i)"
	}
	translated := strings.NewReplacer(`\\`, `\\`, `\m`, `\b`, `\M`, `\b`, `\y`, `\b`, `\Y`, `\B`, `\Z`, `\z`, `\b`, `\x08`, "[[:<:]]", `\b`, "[[:>:]]", `\b`).Replace(pattern)
	if literal, is := strings.CutPrefix(pattern, "***="); is {
		translated = regexp.QuoteMeta(literal)
	}
	re, err := regexp.Compile(flags + translated)
	if bad, is := errors.AsType[*syntax.Error](err); is && (bad.Code == syntax.ErrInvalidPerlOp || bad.Code == syntax.ErrInvalidEscape) {
		return nil, Unsupported(bad.Expr + " in a regular expression")
	} else if err != nil {
		return nil, fmt.Errorf("couldn't compile regular expression pattern: %w", err)
	}
	if !strings.Contains(pattern, "*?") && !strings.Contains(pattern, "+?") {
		re.Longest()
	}
	return re, nil
}

// search is what regexp and regsub share: it takes options, a pattern and a string from args, and finds the matches.
func (in *Interp) search(args []string, known string, least int, usage string) (given map[string]string, matches [][]int, rest []string, err error) {
	if given, args, err = options(args, 0, "-all -nocase -line "+known); err != nil {
		return nil, nil, nil, err
	} else if len(args) < least {
		return nil, nil, nil, wrongArgs(usage)
	}
	re, err := in.compile(args[0], given, len(args[1]))
	if err != nil {
		return nil, nil, nil, err
	}
	count := 1
	if given["-all"] != "" {
		count = -1
	}
	return given, re.FindAllStringSubmatchIndex(args[1], count), args[1:], nil
}

// groups returns what a match and each of its groups cover, as text or else as pairs of indices.
func groups(text string, match []int, indices bool) []string {
	var all []string
	for pair := range slices.Chunk(match, 2) {
		switch {
		case indices && pair[0] < 0:
			all = append(all, "-1 -1")
		case indices:
			all = append(all, fmt.Sprint(utf8.RuneCountInString(text[:pair[0]]), utf8.RuneCountInString(text[:pair[1]])-1))
		default:
			all = append(all, text[max(pair[0], 0):max(pair[1], 0)])
		}
	}
	return all
}

func cmdRegexp(in *Interp, args []string) (string, error) {
	given, matches, args, err := in.search(args, "-inline -indices", 2, "regexp ?-option ...? exp string ?matchVar? ?subMatchVar ...?")
	if err != nil {
		return "", err
	}
	var inline []string
	for _, match := range matches {
		found := groups(args[0], match, given["-indices"] != "")
		if err := errors.Join(in.assign(args[1:], found), in.spend(match[1])); err != nil {
			return "", err
		}
		inline = append(inline, found...)
	}
	if given["-inline"] != "" {
		return List(inline...), nil
	}
	return strconv.Itoa(len(matches)), nil
}

func cmdRegsub(in *Interp, args []string) (string, error) {
	_, matches, args, err := in.search(args, "", 3, "regsub ?-option ...? exp string subSpec ?varName?")
	if err != nil {
		return "", err
	}
	var b strings.Builder
	text, spec, done := args[0], args[1], 0
	for _, match := range matches {
		b.WriteString(text[done:match[0]])
		done = match[1]
		found := groups(text, match, false)
		for i := 0; i < len(spec); i++ {
			switch next := spec[min(i+1, len(spec)-1)]; {
			case spec[i] == '&':
				b.WriteString(found[0])
			case spec[i] == '\\' && isDigit(next):
				b.WriteString(Arg(found, int(next-'0'), ""))
				i++
			case spec[i] == '\\' && (next == '\\' || next == '&'):
				b.WriteByte(next)
				i++
			default:
				b.WriteByte(spec[i])
			}
			if err := checkSize(b.Len()); err != nil {
				return "", err
			}
		}
		if err := in.spend(len(spec)); err != nil {
			return "", err
		}
	}
	if b.WriteString(text[done:]); len(args) > 2 {
		return strconv.Itoa(len(matches)), in.set(args[2], b.String())
	}
	return b.String(), nil
}
