package main

import (
	"fmt"
	"strings"

	"sitebox/internal/version"
)

// roff keeps text from being taken for markup.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`).Replace(text)
}

// manual makes a command's page. Its file is named sitebox-COMMAND, so that it installs beside Slurm's.
func manual(c command, others []command) string {
	var b strings.Builder
	title := strings.TrimSuffix("sitebox-"+c.name, "-")
	names := title
	if c.linked {
		names += ", " + c.name
	}
	fmt.Fprintf(&b, ".TH %s 1 \"\" \"sitebox %s\"\n.ad l\n.nh\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", strings.ToUpper(title), version.Number, names, c.summary)
	described := false
	for _, block := range blocksOf(c.help) {
		switch {
		case block.heading != "":
			fmt.Fprintf(&b, ".SH %s\n", roff(strings.ToUpper(block.heading)))
		case block.term != "":
			fmt.Fprintf(&b, ".TP\n\\fB%s\\fR\n%s\n", roff(block.term), roff(block.text))
		case block.text != "":
			fmt.Fprintln(&b, roff(strings.TrimPrefix(block.text, "Usage: ")))
		case !described:
			b.WriteString(".SH DESCRIPTION\n")
			described = true
		default:
			b.WriteString(".PP\n")
		}
	}
	b.WriteString(".SH SEE ALSO\n")
	for _, other := range others {
		fmt.Fprintf(&b, ".BR sitebox\\-%s (1),\n", other.name)
	}
	if c.name != "" {
		b.WriteString(".BR sitebox (1),\n")
	}
	b.WriteString("and the guides in /usr/share/doc/sitebox.\n")
	return b.String()
}
