package accounts

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/wire"
)

// tries is how often a change is worked out afresh when someone else's comes first.
const tries = 50

type manager struct {
	c                                        *console.Console
	style                                    table.Style
	immediate, readOnly, quiet, withAccounts bool
}

// Sacctmgr runs that command, and returns its exit status.
func Sacctmgr(args []string) int { return console.Main("sacctmgr", args, runSacctmgr) }

// SacctmgrManual returns the command's tables.
func SacctmgrManual() *console.Manual { return (&manager{c: new(console.Console)}).manual() }

func (m *manager) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sacctmgr [OPTION...] add|modify|delete|show ENTITY [NAME...] [where KEY=LIST...] [set KEY=VALUE...] [format=LIST]",
			Summary: "Manages accounts, users, coordinators and QOS, and their limits. Anyone may show them. Until there is an account other than root, any --account is accepted.",
			Options: slices.Concat(m.style.Options(), []getopt.Option{
				getopt.New("-i --immediate", "make a change without asking first", getopt.Flag(&m.immediate)),
				getopt.New("-r --readonly", "refuse to change anything", getopt.Flag(&m.readOnly)),
				getopt.New("-Q --quiet", "do not say what was changed", getopt.Flag(&m.quiet)),
				getopt.New("-s --associations", "give each user or account a row for each association", getopt.Flag(&m.withAccounts)),
				getopt.Ignore("-v --verbose", "there is no more to say"),
			}, m.c.Common()),
		},
		Sections: func() []console.Section {
			return []console.Section{entitySection(), settingSection(), (&listing{}).fields().Section("Fields")}
		},
	}
}

func runSacctmgr(c *console.Console, args []string) error {
	m := &manager{c: c}
	words, err := c.Parse(m.manual(), args)
	if err != nil {
		return err
	}
	s, err := parseSentence(words)
	switch {
	case err != nil:
		return err
	case s.verb == verbShow:
		return m.show(s)
	case m.readOnly:
		return errors.New("Can't run this command in readonly mode.")
	}
	for try := 1; ; try++ {
		if err = m.change(s); !wire.Is(err, wire.Conflict) || try == tries {
			break
		}
	}
	if e := wire.AsError(err); wire.Is(err, wire.Denied) || wire.Is(err, wire.Invalid) && e.Hint != "" {
		return fmt.Errorf("%s: %s", e.Text, e.Hint)
	}
	return err
}

// change works a sentence out on the book as it is now, and sends the result.
func (m *manager) change(s *sentence) error {
	site, err := readSite(m.c)
	if err != nil {
		return err
	}
	e := &editor{sentence: s, site: site, BookEdit: api.BookEdit{Book: site.Book.Copy()}}
	if err := e.edit(); err != nil {
		return err
	}
	if len(e.told) == 0 {
		m.c.Printf(" %s\n", map[string]string{verbAdd: "Nothing new added.", verbModify: "Nothing modified", verbDelete: "Nothing deleted"}[s.verb])
		return console.Exit(1)
	}
	if err := e.Book.Check(); err != nil {
		return err
	}
	if !m.immediate {
		m.tell(e.told)
		if err := m.confirm(); err != nil {
			return err
		}
	}
	if _, err := console.Call(m.c, api.WriteBook, e.BookEdit); err != nil {
		return err
	}
	if m.immediate && !m.quiet {
		m.tell(e.told)
	}
	for _, advice := range e.advice {
		m.c.Advisef("%s", advice)
	}
	return nil
}

func (m *manager) tell(lines []string) {
	for _, line := range lines {
		m.c.Printf("%s\n", console.Clean(line))
	}
}

func (m *manager) confirm() error {
	m.c.Printf("Would you like to commit changes? (N/y): ")
	if err := m.c.Out.Flush(); err != nil {
		return err
	}
	answer, _ := bufio.NewReader(m.c.In).ReadString('\n') // no answer is a no
	if short(strings.TrimSpace(answer), "yes") {
		return nil
	}
	if !m.c.InTerminal {
		return errors.New("Changes Discarded: give -i to make them without being asked")
	}
	m.c.Printf(" Changes Discarded\n")
	return console.Exit(0)
}
