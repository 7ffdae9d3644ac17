// Package accounts has the commands that manage accounts and report on their use: sacctmgr, sshare and sreport.
//
// Users need no entry in the site's book, so a listing also has those that it implies: whoever has
// run jobs is in the account root and, until the site defines accounts, in each that their jobs named.
package accounts

import (
	"cmp"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/table"
	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/wire"
)

// site is the book, as a command has read it.
type site struct{ api.BookInfo }

func readSite(c *console.Console) (*site, error) {
	info, err := console.Call(c, api.ReadBook, wire.None{})
	if err != nil {
		return nil, err
	}
	return &site{info}, c.CheckCluster(info.Cluster)
}

// association is an account, or a user in one.
type association struct {
	// user is empty for the account itself.
	account, user string
	// terms include what is inherited.
	terms book.Terms
	// depth counts the accounts above it.
	depth int
}

// users names everyone whom the site knows of, and some others.
func (s *site) users(others ...string) []string {
	names := slices.Concat(s.Book.Users.Keys(), others, []string{"root", s.Caller})
	for _, standing := range s.Standings {
		names = append(names, standing.User)
	}
	for _, a := range s.Book.Accounts {
		names = append(names, a.Coordinators...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// members lists those of the book, and those that it implies for the users whom it knows and some others.
func (s *site) members(others ...string) book.List[book.Member] {
	members := slices.Clone(s.Book.Members)
	imply := func(user, account string) {
		if m, belongs := s.Book.Member(user, account); belongs && (!s.AccountRequired || user == "root") {
			members.Put(m)
		}
	}
	for _, user := range s.users(others...) {
		imply(user, book.Root)
	}
	for _, standing := range s.Standings {
		imply(standing.User, standing.Account)
	}
	return members
}

// tree lists every association from the top: each account, then its users, then its sub-accounts.
func (s *site) tree(others ...string) (all []association) {
	members, children := map[string][]book.Member{}, map[string][]book.Account{}
	for _, m := range s.members(others...) {
		home := s.Book.Charged(m.Account)
		members[home] = append(members[home], m)
	}
	for _, a := range s.Book.Accounts {
		children[a.Parent] = append(children[a.Parent], a)
	}
	var descend func(parent string, depth int)
	descend = func(parent string, depth int) {
		for _, a := range children[parent] {
			all = append(all, association{a.Name, "", s.Book.Inherit(a.Terms, a.Name), depth})
			for _, m := range members[a.Name] {
				all = append(all, association{m.Account, m.User, s.Book.Inherit(m.Terms, m.Account), depth + 1})
			}
			descend(a.Name, depth+1)
		}
	}
	descend("", 0)
	return all
}

func byAccount(a, b association) int { return cmp.Compare(a.account, b.account) }

func indented(depth int, name string) string { return strings.Repeat(" ", depth) + name }

// within reports whether a value is among those wanted. An empty list wants all.
func within(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// withinFold is within for the names of accounts, QOS and clusters, whose case does not count.
func withinFold(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, value) })
}

// short reports whether word is the start of keyword, as these commands allow.
func short(word, keyword string) bool {
	return word != "" && strings.HasPrefix(strings.ToLower(keyword), strings.ToLower(word))
}

// expand returns the keyword that a word spells out or, failing that, the first that it starts. It returns "" if there is none.
func expand(word string, keywords ...string) string {
	for _, match := range []func(word, keyword string) bool{strings.EqualFold, short} {
		if i := slices.IndexFunc(keywords, func(k string) bool { return match(word, k) }); i >= 0 {
			return keywords[i]
		}
	}
	return ""
}

// printReport prints rows under heads that are cut to their columns, as these commands do.
func printReport[Row any](c *console.Console, fields table.Fields[Row], format string, rows []Row, style table.Style) error {
	report, err := fields.ParseReport(format)
	if err != nil {
		return err
	}
	for _, column := range report {
		if width := max(column.Width, -column.Width); !style.Parsable() && width > 0 && width < len(column.Head) && !strings.Contains(format, "%") {
			column.Head = column.Head[:width]
		}
	}
	report.Print(c.Out, rows, style)
	return nil
}
