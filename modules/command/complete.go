package command

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"sitebox/modules/shell"
)

// complete prints the words that could stand at the end of a line typed at any shell's prompt.
func (c *call) complete(line string) {
	c.options.Shell, c.quiet, c.out = shell.Named("sh"), true, io.Discard
	if c.open("") != nil {
		return
	}
	words := strings.Fields(line[strings.LastIndexAny(line, ";|&(")+1:] + "\x00")
	start := strings.TrimSuffix(words[len(words)-1], "\x00")
	before := slices.DeleteFunc(words[:len(words)-1], func(word string) bool { return word[0] == '-' })
	if len(before) == 0 {
		return
	}
	choices := c.choices(before[0] == "ml", before[1:], start)
	slices.Sort(choices)
	for _, choice := range slices.Compact(choices) {
		if strings.HasPrefix(choice, start) && shell.Printable(choice) == choice {
			fmt.Fprintln(c.Stdout, choice)
		}
	}
}

func (c *call) choices(short bool, before []string, start string) (choices []string) {
	var v *verb
	if len(before) > 0 {
		v = verbNamed(before[0])
	}
	switch {
	case strings.HasPrefix(start, "--"):
		for _, o := range c.table().Options {
			choices = append(choices, o.Name())
		}
	case short && v == nil && strings.HasPrefix(start, "-"):
		for _, name := range c.Loaded("") {
			choices = append(choices, "-"+name)
		}
	case short && v == nil:
		return append(c.everyName(), verbNames()...)
	case v == nil:
		return verbNames()
	case v.name() == "unload" || v.name() == "is-loaded" || v.name() == "switch" && len(before) == 1:
		return c.Loaded("")
	case v.name() == "unuse":
		return c.Dirs()
	case strings.Contains(v.operands, "COLLECTION"):
		return c.Collections()
	case strings.Contains(v.operands, "MODULE") || slices.Contains([]string{"avail", "spider", "switch"}, v.name()):
		return c.everyName()
	}
	return choices
}

func (c *call) everyName() []string {
	var names []string
	for _, dir := range c.Dirs() {
		for _, entry := range c.entries(dir, nil) {
			names = append(names, entry.Name)
		}
	}
	return names
}
