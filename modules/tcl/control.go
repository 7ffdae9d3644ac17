package tcl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func controlCommand(name string) Command {
	switch name {
	case "if":
		return cmdIf
	case "switch":
		return Takes(2, Many, "switch ?-option ...? string ?pattern body ...? ?default body?", cmdSwitch)
	case "while":
		return Takes(2, 2, "while test command", func(in *Interp, args []string) (string, error) {
			return cmdFor(in, []string{"", args[0], "", args[1]})
		})
	case "for":
		return Takes(4, 4, "for start test next command", cmdFor)
	case "foreach", "lmap":
		return func(in *Interp, args []string) (string, error) { return cmdForeach(in, name, args) }
	case "break":
		return Takes(0, 0, name, func(*Interp, []string) (string, error) { return "", ErrBreak })
	case "continue":
		return Takes(0, 0, name, func(*Interp, []string) (string, error) { return "", ErrContinue })
	case "return":
		return cmdReturn
	case "error":
		return Takes(1, 3, "error message ?errorInfo? ?errorCode?", func(_ *Interp, args []string) (string, error) {
			return "", errors.New(args[0])
		})
	case "catch":
		return Takes(1, 3, "catch script ?resultVarName? ?optionVarName?", cmdCatch)
	case "try":
		return Takes(1, Many, "try body ?handler ...? ?finally script?", cmdTry)
	case "eval":
		return Takes(1, Many, "eval arg ?arg ...?", func(in *Interp, args []string) (string, error) { return in.eval(concat(args)) })
	case "expr":
		return Takes(1, Many, "expr arg ?arg ...?", func(in *Interp, args []string) (string, error) { return in.expr(strings.Join(args, " ")) })
	case "subst":
		return Takes(1, 4, "subst ?-nobackslashes? ?-nocommands? ?-novariables? string", cmdSubst)
	}
	return nil
}

// cmdIf checks all its clauses before it runs a body, as Tcl does.
func cmdIf(in *Interp, args []string) (string, error) {
	malformed := wrongArgs("if test ?then? body ?elseif test ?then? body ...? ?else? ?body?")
	body, chosen := "", false
	for more := true; more; {
		if Arg(args, 1, "") == "then" {
			args = append([]string{args[0]}, args[2:]...)
		}
		if len(args) < 2 {
			return "", malformed
		}
		if !chosen {
			var err error
			if chosen, err = in.test(args[0]); err != nil {
				return "", err
			} else if chosen {
				body = args[1]
			}
		}
		if args = args[2:]; Arg(args, 0, "") == "elseif" {
			args = args[1:]
		} else {
			more = false
		}
	}
	switch {
	case len(args) == 0:
	case len(args) > 2 || (args[0] == "else") != (len(args) == 2):
		return "", malformed
	case !chosen:
		body = args[len(args)-1]
	}
	return in.eval(body)
}

func cmdSwitch(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 2, "-exact -glob -regexp -nocase")
	if err != nil {
		return "", err
	}
	if len(args) < 2 {
		return "", wrongArgs("switch ?-option ...? string ?pattern body ...? ?default body?")
	}
	clauses := args[1:]
	if len(clauses) == 1 {
		if clauses, err = SplitList(clauses[0]); err != nil {
			return "", err
		}
	}
	if len(clauses)%2 == 1 || len(clauses) == 0 || clauses[len(clauses)-1] == "-" {
		return "", errors.New("extra switch pattern with no body")
	}
	for i := 0; i < len(clauses); i += 2 {
		matches, err := in.matcher(given, "-exact", clauses[i])
		if err != nil {
			return "", err
		}
		if matches(args[0]) || clauses[i] == "default" && i == len(clauses)-2 {
			for clauses[i+1] == "-" {
				i += 2
			}
			return in.eval(clauses[i+1])
		}
	}
	return "", nil
}

// turn runs a loop's body once, and tells how it ended.
func (in *Interp) turn(body string) (result string, code int, err error) {
	if err = in.spend(len(body)); err == nil {
		result, err = in.eval(body)
	}
	if code, _ = codeOf(result, err); code == codeBreak || code == codeContinue {
		err = nil
	}
	return result, code, err
}

func cmdFor(in *Interp, args []string) (string, error) {
	if _, err := in.eval(args[0]); err != nil {
		return "", err
	}
	for {
		if goOn, err := in.test(args[1]); err != nil || !goOn {
			return "", err
		}
		for _, body := range []string{args[3], args[2]} {
			if _, code, err := in.turn(body); err != nil || code == codeBreak {
				return "", err
			}
		}
	}
}

func cmdForeach(in *Interp, name string, args []string) (string, error) {
	if len(args) < 3 || len(args)%2 == 0 {
		return "", wrongArgs(name + " varList list ?varList list ...? command")
	}
	lists := make([][]string, len(args)-1) // names and values, by turns
	turns := 0
	for i := range lists {
		var err error
		if lists[i], err = SplitList(args[i]); err != nil {
			return "", err
		}
		if i%2 == 1 {
			if len(lists[i-1]) == 0 {
				return "", errors.New(name + " varlist is empty")
			}
			turns = max(turns, (len(lists[i])+len(lists[i-1])-1)/len(lists[i-1]))
		}
	}
	var results []string
	for turn := range turns {
		for pair := range slices.Chunk(lists, 2) {
			if err := in.assign(pair[0], pair[1][min(turn*len(pair[0]), len(pair[1])):]); err != nil {
				return "", err
			}
		}
		result, code, err := in.turn(args[len(args)-1])
		switch {
		case err != nil || code == codeBreak:
			return List(results...), err
		case code == codeOK && name == "lmap":
			results = append(results, result)
		}
	}
	return List(results...), nil
}

// assign sets each variable to its value, or to nothing once the values run out.
func (in *Interp) assign(names, values []string) error {
	in.stepsLeft -= len(names) / 4
	for i, name := range names {
		if err := in.set(name, Arg(values, i, "")); err != nil {
			return err
		}
	}
	return nil
}

func parseCode(text string) (int, error) {
	if code := slices.Index([]string{"ok", "error", "return", "break", "continue"}, text); code >= 0 {
		return code, nil
	}
	if code, err := integer(text); err == nil {
		return code, nil
	}
	return 0, fmt.Errorf("bad completion code %q", text)
}

func cmdReturn(_ *Interp, args []string) (string, error) {
	given, args, err := options(args, 1, "-code: -errorcode: -errorinfo:")
	if err != nil {
		return "", err
	}
	r := &returning{value: Arg(args, 0, "")}
	if code, has := given["-code"]; has {
		if r.code, err = parseCode(code); err != nil {
			return "", err
		}
	}
	return "", r
}

// caught stores how a script ended in the variables named, a result and then options.
func (in *Interp) caught(names []string, code int, value string) error {
	if code == codeError {
		in.Set("errorInfo", value)
		in.Set("errorCode", "NONE")
	}
	return in.assign(names, []string{value, List("-code", strconv.Itoa(code), "-level", "0")})
}

func cmdCatch(in *Interp, args []string) (string, error) {
	result, err := in.eval(args[0])
	if isFatal(err) {
		return "", err
	}
	code, value := codeOf(result, err)
	return strconv.Itoa(code), in.caught(args[1:], code, value)
}

func cmdTry(in *Interp, args []string) (string, error) {
	handlers, finally := args[1:], ""
	if n := len(handlers); n >= 2 && handlers[n-2] == "finally" {
		handlers, finally = handlers[:n-2], handlers[n-1]
	}
	for handler := range slices.Chunk(handlers, 4) {
		if len(handler) < 4 || handler[0] != "on" {
			return "", Unsupported(`any handler of try but "on code variables script"`)
		}
	}
	result, err := in.eval(args[0])
	code, value := codeOf(result, err)
	for handler := range slices.Chunk(handlers, 4) {
		wanted, badCode := parseCode(handler[1])
		names, badNames := SplitList(handler[2])
		if bad := errors.Join(badCode, badNames); bad != nil {
			return "", bad
		}
		if wanted == code && !isFatal(err) {
			if err = in.caught(names, code, value); err == nil {
				result, err = in.eval(handler[3])
			}
			break
		}
	}
	if !isFatal(err) {
		if _, failure := in.eval(finally); failure != nil {
			return "", failure
		}
	}
	return result, err
}

func cmdSubst(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 1, "-nobackslashes -nocommands -novariables")
	if err != nil {
		return "", err
	}
	p := parser{text: args[0]}
	for option, sign := range map[string]string{"-nobackslashes": `\`, "-nocommands": "[", "-novariables": "$"} {
		if given[option] != "" {
			p.plain += sign
		}
	}
	parts, err := p.parts("")
	if err != nil {
		return "", err
	}
	return in.join(parts)
}
