package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

type listing struct {
	c     *console.Console
	style table.Style
	// withAccounts gives each user a row for each account.
	withAccounts              bool
	users, accounts, clusters []string
	format                    string
}

// Sacctmgr runs that command, and returns its exit status.
func Sacctmgr(args []string) int { return console.Main("sacctmgr", args, runSacctmgr) }

// SacctmgrManual returns the command's tables.
func SacctmgrManual() *console.Manual { return (&listing{c: new(console.Console)}).manual() }

func (l *listing) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sacctmgr [OPTION...] list|show user|association [NAME...] [withassoc] [where] [user=|account=|cluster=|format=LIST...]",
			Summary: "Lists users in the default account, and in those that their jobs of the last 30 days named. It changes nothing: any account is accepted.",
			Options: slices.Concat(l.style.Options(), []getopt.Option{
				getopt.New("-s --associations", "give each user a row for each account", getopt.Flag(&l.withAccounts)),
				getopt.Ignore("-i --immediate", "it asks no questions"),
				getopt.Ignore("-r --readonly", "it changes nothing"),
			}, l.c.Common()),
		},
		Sections: func() []console.Section { return []console.Section{listingFields().Section("Fields")} },
	}
}

func listingFields() table.Fields[association] {
	return append(sharedFields(10),
		table.Fixed[association]("DefaultAccount", "Def Acct", api.DefaultAccount).Wide(10),
		table.Fixed[association]("QOS", "", api.DefaultQOS).Wide(20))
}

func runSacctmgr(c *console.Console, args []string) error {
	l := &listing{c: c}
	words, err := c.Parse(l.manual(), args)
	if err != nil {
		return err
	}
	if err := l.read(words); err != nil {
		return err
	}
	usual := "User,DefaultAccount"
	if l.withAccounts {
		usual = "Cluster,Account,User,Partition,QOS"
	}
	report, err := listingFields().ParseReport(cmp.Or(l.format, usual))
	if err != nil {
		return err
	}
	rows, err := associations(c, l.users)
	if err != nil {
		return err
	}
	report.Print(c.Out, slices.DeleteFunc(rows, func(a association) bool {
		return !within(l.accounts, a.account) || !within(l.clusters, a.cluster) || !l.withAccounts && a.account != api.DefaultAccount
	}), l.style)
	return nil
}

// short reports whether word is the start of keyword, as sacctmgr allows.
func short(word, keyword string) bool {
	return word != "" && strings.HasPrefix(keyword, strings.ToLower(word))
}

func (l *listing) read(words []string) error {
	if len(words) < 2 || !short(words[0], "list") && !short(words[0], "show") {
		return errors.New("only `list user` and `list association` are supported: accounts need no setting up, since any --account is accepted")
	}
	switch {
	case short(words[1], "associations"):
		l.withAccounts = true
	case !short(words[1], "users"):
		return fmt.Errorf("listing %s is not supported: only user and association", words[1])
	}
	for _, word := range words[2:] {
		switch key, value, keyed := strings.Cut(word, "="); {
		case strings.EqualFold(word, "where"):
		case strings.EqualFold(word, "withassoc"):
			l.withAccounts = true
		case !keyed:
			l.users = append(l.users, getopt.Split(word)...)
		case short(key, "users") || short(key, "names"):
			l.users = append(l.users, getopt.Split(value)...)
		case short(key, "accounts"):
			l.accounts = getopt.Split(value)
		case short(key, "clusters"):
			l.clusters = getopt.Split(value)
		case short(key, "format"):
			l.format = value
		default:
			return fmt.Errorf("Unknown condition: %s", word)
		}
	}
	return nil
}
