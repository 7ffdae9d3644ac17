package shell

import "strings"

type posix string

func (p posix) Name() string { return string(p) }
func (posix) Family() Family { return Sh }

func (posix) Quote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func (p posix) Set(variable, value string) string {
	return "export " + variable + "=" + p.Quote(value) + ";\n"
}

func (posix) Unset(variable string) string { return "unset -v " + variable + ";\n" }

func (p posix) Alias(name, body string) string {
	if body == "" {
		return "unalias " + name + " 2>/dev/null || true;\n"
	}
	return "alias " + name + "=" + p.Quote(body) + ";\n"
}

func (p posix) Function(name, body string) string {
	switch {
	case p == "sh" && !IsVariable(name):
		return "" // a syntax error, which would end the caller's script
	case body == "":
		return "unset -f " + name + " 2>/dev/null || true;\n"
	}
	return name + " () {\n" + body + "\n};\n" + either(p == "bash", "export -f "+name+";\n", "")
}

func (p posix) Chdir(dir string) string  { return "cd -- " + p.Quote(dir) + ";\n" }
func (p posix) Print(line string) string { return `printf '%s\n' ` + p.Quote(line) + ";\n" }
func (posix) Code(code string) string    { return code + "\n" }
func (posix) Status(ok bool) string      { return either(ok, "true;\n", "false;\n") }
