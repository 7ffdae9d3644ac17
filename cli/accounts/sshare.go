package accounts

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/getopt"
)

type shares struct {
	c               *console.Console
	style           table.Style
	everyone        bool
	users, accounts []string
	format          string
}

// Sshare runs that command, and returns its exit status.
func Sshare(args []string) int { return console.Main("sshare", args, runSshare) }

// SshareManual returns the command's tables.
func SshareManual() *console.Manual { return (&shares{c: new(console.Console)}).manual() }

func (s *shares) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sshare [OPTION...]",
			Summary: "Lists your accounts, with your use of each in the last 30 days. Use has no bearing on a job's turn.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-a --all", "list everyone who has run a job", getopt.Flag(&s.everyone)),
				getopt.New("-u --users=LIST", "list these users", getopt.List(&s.users)),
				getopt.New("-A --accounts=LIST", "list only these accounts", getopt.List(&s.accounts)),
				getopt.New("-o --format=LIST", "choose the fields", getopt.String(&s.format)),
				getopt.Ignore("-U --Users", "every row is a user's"),
				getopt.Refuse("-l --long", "there is no fair share"),
			}, s.style.Options(), s.c.Common()),
		},
		Sections: func() []console.Section { return []console.Section{shareFields().Section("Fields")} },
	}
}

func shareFields() table.Fields[association] {
	none := func(name string, width int) table.Field[association] {
		return table.Fixed[association](name, "", "").Wide(width)
	}
	return append(sharedFields(-20),
		table.Number("RawUsage", "", "seconds for which CPUs were held", func(a association) int64 { return int64(a.used.Seconds()) }).Wide(11),
		none("RawShares", 10), none("NormShares", 11), none("EffectvUsage", 13), none("FairShare", 10))
}

func runSshare(c *console.Console, args []string) error {
	s := &shares{c: c}
	operands, err := c.Parse(s.manual(), args)
	if err != nil {
		return err
	} else if len(operands) > 0 {
		return fmt.Errorf("Unknown argument: %s", operands[0])
	}
	report, err := shareFields().ParseReport(cmp.Or(s.format, "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"))
	if err != nil {
		return err
	}
	if len(s.users) == 0 && !s.everyone {
		self, err := user.Current()
		if err != nil {
			return err
		}
		s.users = []string{self.Username}
	}
	rows, err := associations(c, s.users)
	if err != nil {
		return err
	}
	report.Print(c.Out, slices.DeleteFunc(rows, func(a association) bool { return !within(s.accounts, a.account) }), s.style)
	return nil
}
