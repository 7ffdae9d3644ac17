package tcl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// onList makes a command whose first argument is a list. Run gets its items, and the other arguments.
func onList(least, most int, usage string, run func(in *Interp, items, args []string) (string, error)) Command {
	return Takes(least, most, usage, func(in *Interp, args []string) (string, error) {
		items, err := SplitList(args[0])
		if err != nil {
			return "", err
		}
		in.stepsLeft -= len(items) / 16
		return run(in, items, args[1:])
	})
}

func listCommand(name string) Command {
	switch name {
	case "list":
		return func(_ *Interp, args []string) (string, error) { return List(args...), nil }
	case "concat":
		return func(_ *Interp, args []string) (string, error) { return concat(args), nil }
	case "lappend":
		return Takes(1, Many, "lappend varName ?value ...?", func(in *Interp, args []string) (string, error) {
			return in.update(args[0], func(old string) (string, error) { return appendItems(strings.TrimLeft(old, whitespace), args[1:]), nil })
		})
	case "llength":
		return onList(1, 1, "llength list", func(_ *Interp, items, _ []string) (string, error) { return strconv.Itoa(len(items)), nil })
	case "lindex":
		return Takes(1, Many, "lindex list ?index ...?", func(in *Interp, args []string) (string, error) { return in.lindex(args[0], concat(args[1:])) })
	case "lrange":
		return onList(3, 3, "lrange list first last", func(_ *Interp, items, args []string) (string, error) {
			from, to, err := span(args[0], args[1], len(items))
			return List(items[from:to]...), err
		})
	case "lreplace":
		return onList(3, Many, "lreplace list first last ?element ...?", func(_ *Interp, items, args []string) (string, error) {
			from, to, err := span(args[0], args[1], len(items))
			return List(slices.Replace(items, from, to, args[2:]...)...), err
		})
	case "linsert":
		return onList(2, Many, "linsert list index ?element ...?", func(_ *Interp, items, args []string) (string, error) {
			at, err := index(args[0], len(items)+1)
			return List(slices.Insert(items, min(max(at, 0), len(items)), args[1:]...)...), err
		})
	case "lreverse":
		return onList(1, 1, "lreverse list", func(_ *Interp, items, _ []string) (string, error) {
			slices.Reverse(items)
			return List(items...), nil
		})
	case "lassign":
		return onList(1, Many, "lassign list ?varName ...?", func(in *Interp, items, names []string) (string, error) {
			return List(items[min(len(names), len(items)):]...), in.assign(names, items)
		})
	case "join":
		return onList(1, 2, "join list ?joinString?", func(_ *Interp, items, args []string) (string, error) {
			separator := Arg(args, 0, " ")
			if err := checkSize(len(items) * len(separator)); err != nil {
				return "", err
			}
			return strings.Join(items, separator), nil
		})
	case "split":
		return Takes(1, 2, "split string ?splitChars?", cmdSplit)
	case "lset":
		return Takes(3, 3, "lset listVar index value", cmdLset)
	case "lsearch":
		return Takes(2, Many, "lsearch ?-option value ...? list pattern", cmdLsearch)
	case "lsort":
		return Takes(1, Many, "lsort ?-option value ...? list", cmdLsort)
	}
	return nil
}

func (in *Interp) lindex(list, indices string) (string, error) {
	path, err := SplitList(indices)
	if err != nil {
		return "", err
	}
	for _, position := range path {
		items, badList := SplitList(list)
		i, badIndex := index(position, len(items))
		if err := cmp.Or(badList, badIndex, in.spend(len(list)+16*len(items))); err != nil {
			return "", err
		}
		if list = ""; i >= 0 && i < len(items) {
			list = items[i]
		}
	}
	return list, nil
}

func cmdSplit(in *Interp, args []string) (string, error) {
	text, separators := args[0], Arg(args, 1, " \t\n\r")
	if text == "" || separators == "" {
		return List(strings.Split(text, "")...), nil
	}
	if err := in.spend(len(text) * len(separators)); err != nil {
		return "", err
	}
	var items []string
	start := 0
	for i, r := range text {
		if strings.ContainsRune(separators, r) && strings.HasPrefix(text[i:], string(r)) {
			items, start = append(items, text[start:i]), i+len(string(r))
		}
	}
	return List(append(items, text[start:])...), nil
}

func cmdLset(in *Interp, args []string) (string, error) {
	return in.update(args[0], func(old string) (string, error) {
		items, badList := SplitList(old)
		i, badIndex := index(args[1], len(items))
		if err := cmp.Or(badList, badIndex); err != nil {
			return "", err
		} else if i < 0 {
			return "", errors.New("list index out of range")
		}
		return List(slices.Replace(items, i, min(i+1, len(items)), args[2])...), nil
	})
}

func cmdLsearch(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 2, "-exact -glob -regexp -nocase -all -inline -not")
	if err != nil {
		return "", err
	} else if len(args) != 2 {
		return "", wrongArgs("lsearch ?-option value ...? list pattern")
	}
	items, badList := SplitList(args[0])
	matches, badPattern := in.matcher(given, "-glob", args[1])
	if err := cmp.Or(badList, badPattern); err != nil {
		return "", err
	}
	var found []string
	for i, item := range items {
		if matches(item) == (given["-not"] == "") {
			if given["-inline"] == "" {
				item = strconv.Itoa(i)
			}
			found = append(found, item)
		}
	}
	switch {
	case given["-all"] != "":
		return List(found...), nil
	case given["-inline"] != "":
		return Arg(found, 0, ""), nil
	}
	return Arg(found, 0, "-1"), nil
}

func cmdLsort(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 1, "-ascii -dictionary -integer -real -increasing -decreasing -unique -nocase -index: -command:")
	if err != nil {
		return "", err
	} else if len(args) != 1 {
		return "", wrongArgs("lsort ?-option value ...? list")
	}
	items, err := SplitList(args[0])
	order := func(a, b string) (sign int) {
		if err == nil {
			sign, err = in.order(given, a, b)
		}
		if given["-decreasing"] != "" {
			return -sign
		}
		return sign
	}
	slices.SortStableFunc(items, order)
	if given["-unique"] != "" { // keeps the last of equals
		slices.Reverse(items)
		items = slices.CompactFunc(items, func(a, b string) bool { return order(a, b) == 0 })
		slices.Reverse(items)
	}
	return List(items...), err
}

// order compares two items as lsort's options say.
func (in *Interp) order(given map[string]string, a, b string) (int, error) {
	a, badA := in.lindex(a, given["-index"])
	b, badB := in.lindex(b, given["-index"])
	if err := cmp.Or(badA, badB, in.spend(len(a)+len(b))); err != nil {
		return 0, err
	}
	switch {
	case given["-command"] != "":
		answer, err := in.eval(given["-command"] + " " + List(a, b))
		if err != nil {
			return 0, err
		}
		return integer(answer)
	case given["-integer"] != "" || given["-real"] != "":
		for _, text := range []string{a, b} {
			if n, ok := parseNumber(text); !ok || n.isFloat && given["-real"] == "" {
				return 0, fmt.Errorf("expected a number but got %q", text)
			}
		}
		return compareValues(a, b), nil
	case given["-dictionary"] != "":
		return CompareDictionary(a, b), nil
	case given["-nocase"] != "":
		a, b = strings.ToLower(a), strings.ToLower(b)
	}
	return strings.Compare(a, b), nil
}

// CompareDictionary orders runs of digits as numbers. Case and leading zeros only break ties.
func CompareDictionary(a, b string) int {
	tie := 0
	for a != "" && b != "" {
		if isDigit(a[0]) && isDigit(b[0]) {
			restA, restB := strings.TrimLeft(a, "0123456789"), strings.TrimLeft(b, "0123456789")
			runA, runB := a[:len(a)-len(restA)], b[:len(b)-len(restB)]
			x, y := strings.TrimLeft(runA, "0"), strings.TrimLeft(runB, "0")
			if order := cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)); order != 0 {
				return order
			}
			a, b, tie = restA, restB, cmp.Or(tie, cmp.Compare(len(runA), len(runB)))
			continue
		}
		if order := cmp.Compare(unicode.ToLower(rune(a[0])), unicode.ToLower(rune(b[0]))); order != 0 {
			return order
		}
		a, b, tie = a[1:], b[1:], cmp.Or(tie, cmp.Compare(a[0], b[0]))
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), tie)
}
