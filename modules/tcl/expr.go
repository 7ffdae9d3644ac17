package tcl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// expression evaluates as it parses. While live is false it only parses, for the side of && or ?: that is not taken.
type expression struct {
	parser
	in   *Interp
	live bool
}

func (in *Interp) expr(text string) (string, error) {
	if err := in.spend(len(text) * 16); err != nil {
		return "", err
	}
	e := expression{parser: parser{text: text}, in: in, live: true}
	value, err := e.conditional()
	if err != nil {
		return "", err
	} else if !e.done() {
		return "", e.syntax()
	}
	if n, ok := parseNumber(value); ok {
		return n.String(), nil
	}
	return value, nil
}

func (in *Interp) test(text string) (bool, error) {
	value, err := in.expr(text)
	if err != nil {
		return false, err
	}
	return truth(value)
}

func (e *expression) syntax() error {
	return fmt.Errorf("syntax error in expression %.80q at %.20q", e.text, e.text[e.at:])
}

// token steps over white space, and then over s if it comes next.
func (e *expression) token(s string) bool {
	e.skip(whitespace)
	return e.take(s)
}

// only parses with parse, and evaluates too if wanted.
func (e *expression) only(wanted bool, parse func() (string, error)) (string, error) {
	if e.depth++; e.depth > maxNesting {
		return "", fmt.Errorf("an expression is nested more than %d deep", maxNesting)
	}
	was := e.live
	e.live = was && wanted
	defer func() { e.live, e.depth = was, e.depth-1 }()
	return parse()
}

func (e *expression) truth(value string) (bool, error) {
	if !e.live {
		return false, nil
	}
	return truth(value)
}

func (e *expression) conditional() (string, error) {
	value, err := e.binary(1)
	if err != nil || !e.token("?") {
		return value, err
	}
	first, err := e.truth(value)
	if err != nil {
		return "", err
	}
	yes, err := e.only(first, e.conditional)
	if err != nil {
		return "", err
	} else if !e.token(":") {
		return "", e.syntax()
	}
	no, err := e.only(!first, e.conditional)
	if first {
		return yes, err
	}
	return no, err
}

// operator returns the binary operator that comes next, and how tightly it binds.
func (e *expression) operator() (op string, precedence int) {
	e.skip(whitespace)
	for _, size := range []int{2, 1} {
		switch op = e.text[e.at:min(e.at+size, len(e.text))]; op {
		case "||":
			return op, 1
		case "&&":
			return op, 2
		case "|":
			return op, 3
		case "^":
			return op, 4
		case "&":
			return op, 5
		case "==", "!=", "eq", "ne", "in", "ni":
			return op, 6
		case "<", ">", "<=", ">=":
			return op, 7
		case "<<", ">>":
			return op, 8
		case "+", "-":
			return op, 9
		case "*", "/", "%":
			return op, 10
		case "**":
			return op, 11
		}
	}
	return "", 0
}

func (e *expression) binary(least int) (string, error) {
	left, err := e.operand()
	for err == nil {
		op, precedence := e.operator()
		if precedence < least {
			return left, nil
		}
		e.at += len(op)
		if op != "**" { // the one that groups to the right
			precedence++
		}
		left, err = e.apply(op, left, func() (string, error) { return e.binary(precedence) })
	}
	return "", err
}

func (e *expression) apply(op, left string, parseRight func() (string, error)) (string, error) {
	if op == "&&" || op == "||" {
		known, err := e.truth(left)
		if err != nil {
			return "", err
		}
		open := known == (op == "&&")
		right, err := e.only(open, parseRight)
		if open && err == nil {
			known, err = e.truth(right)
		}
		return Bool(known), err
	}
	right, err := e.only(true, parseRight)
	if err != nil || !e.live {
		return "", err
	}
	if err := e.in.spend(len(left) + len(right)); err != nil {
		return "", err
	}
	switch op {
	case "eq", "ne":
		return Bool((left == right) == (op == "eq")), nil
	case "in", "ni":
		items, err := SplitList(right)
		return Bool(slices.Contains(items, left) == (op == "in")), err
	case "==", "!=", "<", ">", "<=", ">=":
		order := compareValues(left, right)
		return Bool(order < 0 && (op[0] == '<' || op == "!=") || order > 0 && (op[0] == '>' || op == "!=") || order == 0 && op != "!=" && len(op) == 2), nil
	}
	return arithmetic(op, left, right)
}

func (e *expression) operand() (string, error) {
	e.skip(whitespace)
	var parts []part
	var err error
	switch {
	case e.atAny("-+!~"):
		return e.prefixed()
	case e.take("("):
		value, err := e.only(true, e.conditional)
		if err == nil && !e.token(")") {
			err = e.syntax()
		}
		return value, err
	case e.sees("{"):
		parts, err = e.braced()
	case e.sees(`"`):
		parts, err = e.quoted()
	case e.atAny("$["):
		parts = make([]part, 1)
		if parts[0], err = e.part(""); err == nil && parts[0].kind == textPart {
			err = e.syntax()
		}
	default:
		return e.bare()
	}
	if err != nil || !e.live {
		return "", err
	}
	return e.in.join(parts)
}

func (e *expression) prefixed() (string, error) {
	op := e.text[e.at]
	e.at++
	value, err := e.only(true, e.operand)
	switch {
	case err != nil || !e.live:
		return "", err
	case op == '!':
		is, err := truth(value)
		return Bool(!is), err
	case op == '~':
		return arithmetic("^", value, "-1")
	case op == '-':
		return arithmetic("*", value, "-1")
	}
	return arithmetic("*", value, "1")
}

// bare reads a number, a word for true or false, or a call of a function.
func (e *expression) bare() (string, error) {
	start := e.at
	numeric := e.atAny("0123456789.") && !e.sees("0x")
	for !e.done() && (isWordByte(e.text[e.at]) || e.sees(".") || numeric && e.atAny("+-") && e.text[e.at-1]|0x20 == 'e') {
		e.at++
	}
	text := e.text[start:e.at]
	if text == "" {
		return "", e.syntax()
	}
	if _, err := truth(text); err == nil {
		return text, nil
	}
	if !e.token("(") {
		return "", fmt.Errorf("invalid bareword %q in expression %.80q", text, e.text)
	}
	var args []string
	for !e.token(")") {
		if len(args) > 0 && !e.token(",") {
			return "", e.syntax()
		}
		value, err := e.only(true, e.conditional)
		if err != nil {
			return "", err
		}
		args = append(args, value)
	}
	if !e.live {
		return "", nil
	}
	return mathFunction(text, args)
}

// Bool returns 1 or 0.
func Bool(is bool) string {
	if is {
		return "1"
	}
	return "0"
}

func truth(value string) (bool, error) {
	if n, ok := parseNumber(value); ok {
		return n.float != 0, nil
	}
	if word := strings.ToLower(value); word != "" && word != "o" {
		for i, known := range []string{"true", "false", "yes", "no", "on", "off"} {
			if strings.HasPrefix(known, word) {
				return i%2 == 0, nil
			}
		}
	}
	return false, errors.New(`expected boolean value but got "` + value + `"`)
}
