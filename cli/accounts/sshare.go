package accounts

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/getopt"
)

type shares struct {
	c                                     *console.Console
	style                                 table.Style
	everyone, onlyUsers, long, partitions bool
	users, accounts                       []string
	format                                string
}

// Sshare runs that command, and returns its exit status.
func Sshare(args []string) int { return console.Main("sshare", args, runSshare) }

// SshareManual returns the command's tables.
func SshareManual() *console.Manual { return (&shares{c: new(console.Console)}).manual() }

func (s *shares) manual() *console.Manual {
	return &console.Manual{
		Command: getopt.Command{
			Usage:   "sshare [OPTION...]",
			Summary: "Lists the accounts, and your place in each: the shares, the recent use, and the fair share that follows.",
			Options: slices.Concat([]getopt.Option{
				getopt.New("-a --all", "list every user", getopt.Flag(&s.everyone)),
				getopt.New("-u --users=LIST", "list these users", getopt.List(&s.users)),
				getopt.New("-A --accounts=LIST", "list only these accounts", getopt.List(&s.accounts)),
				getopt.New("-U --Users", "leave out the accounts' own rows", getopt.Flag(&s.onlyUsers)),
				getopt.New("-l --long", "show more fields", getopt.Flag(&s.long)),
				getopt.New("-m --partition", "add the column Partition, which is empty", getopt.Flag(&s.partitions)),
				getopt.New("-o --format=LIST", "choose the fields", getopt.String(&s.format)),
				getopt.Ignore("-v --verbose", "there is no more to say"),
			}, s.style.Options(), s.c.Common()),
		},
		Sections: func() []console.Section { return []console.Section{shareFields("").Section("Fields")} },
	}
}

// share is an association with its use, which for an account covers all that lies in it.
type share struct {
	association
	api.Standing
	// parent is nil for root, and siblings sums the shares of its children.
	parent   *share
	siblings int
	indent   int
}

// shares returns the tree of associations, with their use.
func (s *site) shares(others ...string) (all []*share) {
	standings, accounts := map[[2]string]api.Standing{}, map[string]*share{}
	for _, standing := range s.Standings {
		standings[[2]string{standing.User, standing.Account}] = standing
	}
	for _, a := range s.tree(others...) {
		r := &share{association: a, parent: accounts[s.Book.Charged(a.account)]}
		if a.user == "" {
			accounts[a.account], r.parent = r, accounts[s.parent(a)]
		} else if standing, known := standings[[2]string{a.user, a.account}]; known {
			r.Standing = standing
		} else {
			r.FairShare = cmp.Or(s.fairShareInRoot(a.user), s.Newcomer)
		}
		if r.parent != nil && s.Book.Accounts.Get(a.account) != nil {
			r.parent.siblings += max(0, a.terms.RawShares())
		}
		all = append(all, r)
	}
	for _, standing := range s.Standings {
		for r := accounts[s.Book.Charged(standing.Account)]; r != nil; r = r.parent {
			r.Used, r.Promised = r.Used.Plus(standing.Used), r.Promised.Plus(standing.Promised)
		}
	}
	return all
}

// fairShareInRoot returns that of a user who has used root under another name, or 0.
func (s *site) fairShareInRoot(user string) float64 {
	if i := slices.IndexFunc(s.Standings, func(st api.Standing) bool { return st.User == user && s.Book.Charged(st.Account) == book.Root }); i >= 0 {
		return s.Standings[i].FairShare
	}
	return 0
}

func ratio[N int | int64](part, whole N) float64 { return float64(part) / float64(max(1, whole)) }

func (r *share) normShares() float64 {
	switch {
	case r.parent == nil:
		return 0
	case r.terms.RawShares() == book.ParentShares:
		return r.parent.normShares()
	}
	return ratio(r.terms.RawShares(), r.parent.siblings)
}

func (r *share) effectiveUse() float64 {
	if r.parent == nil {
		return 1
	}
	return ratio(r.Used.Cost, r.parent.Used.Cost)
}

func (r *share) normUse() float64 {
	top := r
	for top.parent != nil {
		top = top.parent
	}
	return ratio(r.Used.Cost, top.Used.Cost)
}

func decimal(x float64) string {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return "inf"
	}
	return fmt.Sprintf("%f", x)
}

func resourceMinutes(u api.Use) string {
	var items []string
	for _, name := range []string{book.CPUs, book.Memory, book.Nodes, book.Billing, book.GPUs} {
		items = append(items, fmt.Sprintf("%s=%d", name, u.Of(name)/60_000))
	}
	return strings.Join(items, ",")
}

func shareFields(cluster string) table.Fields[*share] {
	field := func(name string, width int, help string, text func(*share) string) table.Field[*share] {
		return table.New(name, "", help, text).Wide(width)
	}
	return table.Fields[*share]{
		field("Account", -20, "the account", func(r *share) string { return indented(r.indent, r.account) }),
		field("User", 10, "the user", func(r *share) string { return r.user }),
		field("Cluster", 10, "the cluster's name", func(*share) string { return cluster }),
		table.Fixed[*share]("Partition", "", "").Wide(12),
		field("RawShares", 10, "the shares that were set", func(r *share) string { return only(r.parent != nil, rawShares(r.terms)) }),
		field("NormShares", 11, "those as a part of all its siblings'", func(r *share) string { return decimal(r.normShares()) }),
		field("RawUsage", 11, "recent use in CPU-seconds, with GPUs weighed in", func(r *share) string { return fmt.Sprint(r.Used.Cost / 1000) }),
		field("NormUsage", 11, "that as a part of the cluster's", func(r *share) string { return only(r.parent != nil, decimal(r.normUse())) }),
		field("EffectvUsage", 13, "that as a part of its parent's", func(r *share) string { return decimal(r.effectiveUse()) }),
		field("FairShare", 10, "from 1 for no use, through 0.5 for just one's share, towards 0", func(r *share) string { return only(r.user != "", decimal(r.FairShare)) }),
		field("LevelFS", 10, "NormShares over EffectvUsage", func(r *share) string { return only(r.parent != nil, decimal(r.normShares()/r.effectiveUse())) }),
		field("GrpTRESMins", 30, "the limit on use", func(r *share) string { return limitWord{kind: "GrpTRESMins"}.show(r.terms.Limits) }),
		field("GrpTRESRaw", 30, "the minutes that count against it", func(r *share) string { return resourceMinutes(r.Used) }),
		field("TRESRunMins", 30, "the minutes that running jobs have left", func(r *share) string { return resourceMinutes(r.Promised) }),
	}
}

func runSshare(c *console.Console, args []string) error {
	s := &shares{c: c}
	operands, err := c.Parse(s.manual(), args)
	if err != nil {
		return err
	} else if len(operands) > 0 {
		return fmt.Errorf("Unknown argument: %s", operands[0])
	}
	site, err := readSite(c)
	if err != nil {
		return err
	}
	if len(s.users) == 0 && !s.everyone {
		s.users = []string{site.Caller}
	}
	usual := "Account,User," + only(s.partitions, "Partition,") + "RawShares,NormShares,RawUsage," + only(s.long, "NormUsage,") +
		"EffectvUsage,FairShare" + only(s.long, ",LevelFS,GrpTRESMins,TRESRunMins")
	return printReport(c, shareFields(site.Cluster), cmp.Or(s.format, usual), s.choose(site.shares(s.users...)), s.style)
}

// choose keeps the rows that were asked for, each indented under those that are shown above it.
func (s *shares) choose(all []*share) []*share {
	shown := func(r *share) bool {
		return withinFold(s.accounts, r.account) && (r.user == "" && !s.onlyUsers || r.user != "" && within(s.users, r.user))
	}
	rows := slices.DeleteFunc(all, func(r *share) bool { return !shown(r) })
	for _, r := range rows {
		if r.parent != nil && shown(r.parent) {
			r.indent = r.parent.indent + 1
		}
	}
	if s.onlyUsers {
		slices.SortStableFunc(rows, func(a, b *share) int { return byAccount(a.association, b.association) })
	}
	return rows
}
