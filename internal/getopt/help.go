package getopt

import (
	"fmt"
	"strings"
)

const (
	helpIndent = 32
	helpWidth  = 100
)

// Help returns the text for --help.
func (c *Command) Help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s\n", c.Usage)
	if c.Summary != "" {
		fmt.Fprintf(&b, "\n%s\n", c.Summary)
	}
	for support, title := range []string{Honoured: "Options", Meaningless: "Accepted, with no meaning here", Refused: "Refused"} {
		heading := "\n" + title + ":\n"
		for _, o := range c.Options {
			if o.Support == Support(support) {
				b.WriteString(heading + HelpEntry(o.Synopsis(), o.Help))
				heading = ""
			}
		}
	}
	return b.String()
}

// HelpEntry lays out a term and its meaning in two columns.
func HelpEntry(term, meaning string) string {
	var done string
	line := "  " + term
	if len(line) >= helpIndent-1 {
		done, line = line+"\n", ""
	}
	for word := range strings.FieldsSeq(meaning) {
		if len(line) >= helpIndent && len(line)+1+len(word) > helpWidth {
			done, line = done+line+"\n", ""
		}
		line = fmt.Sprintf("%-*s %s", helpIndent-1, line, word)
	}
	return done + line + "\n"
}
