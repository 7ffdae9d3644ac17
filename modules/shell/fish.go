package shell

import "strings"

type fish struct{}

func (fish) Name() string   { return "fish" }
func (fish) Family() Family { return Fish }

func (fish) Quote(text string) string {
	return "'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "'", `\'`) + "'"
}

func (f fish) Set(variable, value string) string {
	return "set -gx " + variable + " " + f.Quote(value) + "\n"
}

func (fish) Unset(variable string) string { return "set -e -g " + variable + "\n" }

func (f fish) Alias(name, body string) string {
	if body == "" {
		return f.Function(name, "")
	}
	return "alias " + name + " " + f.Quote(body) + "\n"
}

func (f fish) Function(name, body string) string {
	if body == "" {
		return "functions -e " + name + "\n"
	}
	return f.Code("function " + name + "\n" + body + "\nend")
}

func (f fish) Chdir(dir string) string  { return "cd " + f.Quote(dir) + "\n" }
func (f fish) Print(line string) string { return `printf '%s\n' ` + f.Quote(line) + "\n" }

// Code goes through eval, since fish runs nothing of a script that has a syntax error anywhere.
func (f fish) Code(code string) string { return "eval " + f.Quote(code) + "\n" }
func (fish) Status(ok bool) string     { return either(ok, "true\n", "false\n") }
