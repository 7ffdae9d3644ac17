package shell

import "strings"

// csh is read by way of eval "`modulecmd ...`", which joins lines: so every
// statement ends in a semicolon, and no word holds a bare newline.
type csh string

func (c csh) Name() string { return string(c) }
func (csh) Family() Family { return Csh }

func (csh) Quote(text string) string {
	if text == "" {
		return "''"
	}
	var b strings.Builder
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\n':
			b.WriteString(`$'\n'`)
		case c == '\\':
			b.WriteString(`'\'`)
		case c >= 0x80 || onlyWord(text[i:i+1], "/.:,+-@"):
			b.WriteByte(c)
		default:
			b.WriteByte('\\')
			b.WriteByte(c)
		}
	}
	return b.String()
}

func (c csh) Set(variable, value string) string {
	return "setenv " + variable + " " + c.Quote(value) + ";\n"
}

func (csh) Unset(variable string) string { return "unsetenv " + variable + ";\n" }

func (c csh) Alias(name, body string) string {
	if body == "" {
		return "unalias " + name + ";\n"
	}
	// Modulefiles write an alias's arguments as sh does.
	pairs := []string{`"$@"`, "!*", "$@", "!*", "$*", "!*"}
	for _, n := range "123456789" {
		pairs = append(pairs, "$"+string(n), "!:"+string(n))
	}
	return "alias " + name + " " + c.Quote(strings.NewReplacer(pairs...).Replace(body)) + ";\n"
}

func (csh) Function(string, string) string { return "" }
func (c csh) Chdir(dir string) string      { return "cd " + c.Quote(dir) + ";\n" }
func (c csh) Print(line string) string     { return "echo " + c.Quote(line) + ";\n" }
func (csh) Code(code string) string        { return strings.ReplaceAll(code, "\n", ";\n") + ";\n" }
func (csh) Status(ok bool) string          { return either(ok, "set status = 0;\n", "set status = 1;\n") }
