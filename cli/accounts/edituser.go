package accounts

import (
	"errors"
	"fmt"
	"os/user"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

func (e *editor) label(m book.Member) string {
	return fmt.Sprintf("C = %-10s A = %-20s U = %s", e.site.Cluster, m.Account, m.User)
}

// putUser keeps an entry only for a user who differs from anyone else.
func (e *editor) putUser(u book.User) {
	if e.Book.Users.Put(u); u == (book.User{Name: u.Name}) {
		e.Book.Users.Remove(func(other book.User) bool { return other == u })
	}
}

func (e *editor) assignMember(m *book.Member) (bool, error) {
	return e.assign(target{terms: &m.Terms, home: m.Account, limits: &m.Limits, reset: e.resetter(api.Payer{User: m.User, Account: m.Account})})
}

func (e *editor) addUsers() error {
	for _, name := range e.where[keyName] {
		if err := e.addUser(name); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) addUser(name string) error {
	u, accounts := e.Book.User(name), e.lowered(keyAccount)
	was := u
	if _, err := e.assign(target{user: &u}); err != nil {
		return err
	}
	if accounts == nil && u.DefaultAccount != was.DefaultAccount {
		accounts = []string{u.DefaultAccount}
	} else if accounts == nil {
		return errors.New("Need name of account to add user to.")
	}
	if err := e.checkAccounts(accounts); err != nil {
		return err
	}
	for _, account := range accounts {
		m := book.Member{User: name, Account: account}
		if e.Book.Members.Get(m.Key()) != nil {
			continue
		}
		if _, err := e.assignMember(&m); err != nil {
			return err
		}
		e.Book.Members.Put(m)
		u.LeftRoot = u.LeftRoot && account != book.Root
		e.putUser(u)
		e.tell("Associations =", e.label(m))
	}
	if _, err := user.Lookup(name); err != nil {
		e.advice = append(e.advice, "this machine has no user named "+name)
	} else if e.Book.DefaultAccount(name, e.site.AccountRequired) == book.Root && !slices.Contains(accounts, book.Root) {
		e.advice = append(e.advice, fmt.Sprintf("jobs without --account still go to root: `sacctmgr modify user %s set DefaultAccount=%s` changes that", name, accounts[0]))
	}
	return nil
}

func (s *sentence) picksUser(site *site, name string) bool {
	return s.wants(keyName, name) && s.wants(keyDefault, site.Book.DefaultAccount(name, site.AccountRequired)) &&
		(len(s.where[keyLevel]) == 0 || slices.ContainsFunc(s.where[keyLevel], func(level string) bool { return short(level, site.level(name)) }))
}

// picked lists the members that the conditions pick, in accounts that the site has defined.
func (e *editor) picked() []book.Member {
	return slices.DeleteFunc(e.site.members(e.where[keyName]...), func(m book.Member) bool {
		return !e.picksUser(e.site, m.User) || !e.wants(keyAccount, m.Account) || e.Book.Accounts.Get(m.Account) == nil
	})
}

func (e *editor) modifyUsers() error {
	var names []string
	if e.where[keyAccount] == nil {
		names = slices.DeleteFunc(e.site.users(e.where[keyName]...), func(name string) bool { return !e.picksUser(e.site, name) })
	}
	for _, m := range e.picked() {
		names = append(names, m.User)
		if applied, err := e.assignMember(&m); err != nil {
			return err
		} else if applied {
			e.Book.Members.Put(m)
			e.tell("Modified user associations...", e.label(m))
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, err := user.Lookup(name); err != nil && !slices.Contains(e.site.users(), name) {
			return fmt.Errorf("there is no user %.40s on this machine, or in an account", name)
		}
		u := e.Book.User(name)
		if applied, err := e.assign(target{user: &u}); err != nil {
			return err
		} else if applied {
			e.putUser(u)
			e.tell("Modified users...", name)
		}
	}
	return nil
}

func (e *editor) deleteUsers() error {
	if e.where[keyAccount] == nil {
		return e.forgetUsers()
	}
	picked := book.List[book.Member](e.picked())
	if err := e.removeMembers(func(m book.Member) bool { return picked.Get(m.Key()) != nil }); err != nil {
		return err
	}
	for _, m := range picked {
		if u := e.Book.User(m.User); m.Account == book.Root && len(e.Book.AccountsOf(m.User)) > 0 {
			if u.LeftRoot = true; u.DefaultAccount == book.Root {
				u.DefaultAccount = ""
			}
			e.putUser(u)
			e.tell("Taking out of the account root...", m.User)
		}
	}
	return nil
}

// forgetUsers leaves users as if the book had never heard of them.
func (e *editor) forgetUsers() error {
	picks := func(name string) bool { return e.picksUser(e.site, name) }
	for _, u := range e.Book.Users.Remove(func(u book.User) bool { return picks(u.Name) }) {
		e.tell("Deleting users...", u.Name)
	}
	for i := range e.Book.Accounts {
		a := &e.Book.Accounts[i]
		for _, name := range a.Coordinators {
			if picks(name) {
				a.Coordinators = assignment{sign: '-'}.edit(a.Coordinators, []string{name})
				e.tell("Removed Coordinators...", name+" of "+a.Name)
			}
		}
	}
	return e.removeMembers(func(m book.Member) bool { return picks(m.User) })
}

func (e *editor) removeMembers(match func(book.Member) bool) error {
	for _, m := range e.Book.Members.Remove(match) {
		u := e.Book.User(m.User)
		if u.DefaultAccount == m.Account && m.Account != book.Root {
			return fmt.Errorf("You can not remove the default account of a user: give %s another DefaultAccount than %s first, or delete the user from all accounts", m.User, m.Account)
		}
		u.LeftRoot = u.LeftRoot && len(e.Book.AccountsOf(m.User)) > 0
		e.putUser(u)
		e.tell("Deleting user associations...", e.label(m))
	}
	return nil
}
