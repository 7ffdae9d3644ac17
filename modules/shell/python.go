package shell

import (
	"fmt"
	"strings"
)

type python struct{}

func (python) Name() string   { return "python" }
func (python) Family() Family { return Python }

// Quote spells the bytes out, so that they reach the environment whatever Python's encodings are.
func (python) Quote(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&b, `\x%02x`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "os.fsdecode(b'" + b.String() + "')"
}

func (p python) Set(variable, value string) string {
	return "import os; os.environ['" + variable + "'] = " + p.Quote(value) + "\n"
}

func (python) Unset(variable string) string {
	return "import os; os.environ.pop('" + variable + "', None)\n"
}

func (python) Alias(string, string) string    { return "" }
func (python) Function(string, string) string { return "" }
func (p python) Chdir(dir string) string      { return "import os; os.chdir(" + p.Quote(dir) + ")\n" }
func (p python) Print(line string) string     { return "import os; print(" + p.Quote(line) + ")\n" }
func (python) Code(code string) string        { return code + "\n" }
func (python) Status(ok bool) string          { return "_mlstatus = " + either(ok, "True\n", "False\n") }
