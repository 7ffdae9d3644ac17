package accounts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

// editor carries a sentence out on a copy of the book.
type editor struct {
	*sentence
	api.BookEdit
	site *site
	// told says what has changed, and advice is for a terminal.
	told, advice []string
}

func (e *editor) edit() error {
	for _, a := range e.set {
		if _, err := settingFor(e.entity, a); err != nil {
			return err
		}
	}
	do := map[[2]string]func() error{
		{verbAdd, ofAccount}: e.addAccounts, {verbModify, ofAccount}: e.modifyAccounts, {verbDelete, ofAccount}: e.deleteAccounts,
		{verbAdd, ofUser}: e.addUsers, {verbModify, ofUser}: e.modifyUsers, {verbDelete, ofUser}: e.deleteUsers,
		{verbAdd, ofQOS}: e.addQOS, {verbModify, ofQOS}: e.modifyQOS, {verbDelete, ofQOS}: e.deleteQOS,
		{verbAdd, ofCoordinator}: e.editCoordinators, {verbDelete, ofCoordinator}: e.editCoordinators,
		{verbModify, ofCluster}: e.modifyCluster,
	}[[2]string{e.verb, e.entity}]
	switch {
	case do == nil && e.entity == ofCluster:
		return fmt.Errorf("there is one cluster, %s, and it needs no adding", e.site.Cluster)
	case do == nil:
		return fmt.Errorf("cannot %s %s: do that to a user, account or qos", e.verb, e.entity)
	case e.verb == verbModify && len(e.set) == 0:
		return errors.New("You didn't give me anything to set: put the keyword 'set' before KEY=VALUE")
	case len(e.where[keyName]) == 0 && e.verb == verbAdd, len(e.where) == 0 && e.entity != ofCluster:
		return fmt.Errorf("name the %s to %s", e.entity, e.verb)
	case !e.wants(keyCluster, e.site.Cluster):
		return fmt.Errorf("the only cluster here is %s", e.site.Cluster)
	}
	return do()
}

// tell adds an item to the list under a heading.
func (e *editor) tell(heading, item string) {
	at := slices.Index(e.told, " "+heading)
	if at < 0 {
		at, e.told = len(e.told), append(e.told, " "+heading)
	}
	for at++; at < len(e.told) && strings.HasPrefix(e.told[at], "  "); {
		at++
	}
	e.told = slices.Insert(e.told, at, "  "+item)
}

// assign applies the assignments that a target has a place for, and reports whether there were any.
func (e *editor) assign(t target) (applied bool, err error) {
	t.book = &e.Book
	for _, a := range e.set {
		if s, _ := settingFor(e.entity, a); s.personal == (t.user != nil) {
			if applied, err = true, s.set(t, a); err != nil {
				return false, fmt.Errorf("%s: %w", a.key, err)
			}
		}
	}
	return applied, nil
}

func (e *editor) resetter(p api.Payer) func() { return func() { e.Reset = append(e.Reset, p) } }

func (e *editor) assignAccount(a *book.Account) error {
	_, err := e.assign(target{account: a, terms: &a.Terms, home: a.Name, limits: &a.Limits, reset: e.resetter(api.Payer{Account: a.Name})})
	return err
}

func (e *editor) addAccounts() error {
	for _, name := range e.lowered(keyName) {
		if e.Book.Accounts.Get(name) != nil {
			continue
		}
		e.Book.Accounts.Put(book.Account{Name: name, Parent: book.Root, Description: name})
		a := e.Book.Accounts.Get(name)
		if err := e.assignAccount(a); err != nil {
			return err
		}
		if a.Organization == "" {
			if a.Organization = a.Parent; a.Parent == book.Root {
				a.Organization = name
			}
		}
		e.tell("Adding Account(s)", name)
	}
	if e.site.Book.Open() {
		e.advice = append(e.advice, "from now on, --account takes only root and the accounts that a user has been added to")
	}
	return nil
}

func (s *sentence) picksAccount(a book.Account) bool {
	return s.wants(keyName, a.Name) && s.wants(keyParent, a.Parent) && s.wants(keyDescription, a.Description) && s.wants(keyOrganization, a.Organization)
}

func (e *editor) modifyAccounts() error {
	if e.where[keyUser] != nil {
		return errors.New("to change a user's limits in an account, use `modify user NAME where account=ACCOUNT`")
	}
	for i := range e.Book.Accounts {
		if a := &e.Book.Accounts[i]; e.picksAccount(*a) {
			if err := e.assignAccount(a); err != nil {
				return err
			}
			e.tell("Modified accounts...", a.Name)
		}
	}
	return nil
}

func (e *editor) modifyCluster() error {
	if !e.wants(keyName, e.site.Cluster) {
		return nil
	}
	e.tell("Modified cluster...", e.site.Cluster)
	return e.assignAccount(e.Book.Accounts.Get(book.Root))
}

func (e *editor) deleteAccounts() error {
	if e.where[keyUser] != nil {
		return errors.New("to take a user out of an account, use `delete user NAME account=ACCOUNT`")
	}
	for _, a := range e.Book.Accounts.Remove(e.picksAccount) {
		if i := slices.IndexFunc(e.Book.Accounts, func(child book.Account) bool { return child.Parent == a.Name }); i >= 0 && a.Name != book.Root {
			return fmt.Errorf("account %s lies in %s: delete it too, or give it another Parent", e.Book.Accounts[i].Name, a.Name)
		}
		e.tell("Deleting accounts...", a.Name)
		if err := e.removeMembers(func(m book.Member) bool { return m.Account == a.Name }); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) editCoordinators() error {
	users, change, heading := e.where[keyName], assignment{sign: '+'}, "Adding Coordinator User(s)"
	if e.verb == verbDelete {
		change.sign, heading = '-', "Removed Coordinators..."
	} else if len(e.where[keyAccount]) == 0 {
		return errors.New("say of which account, with account=NAME")
	}
	if err := e.checkAccounts(e.lowered(keyAccount)); err != nil {
		return err
	}
	for i := range e.Book.Accounts {
		a := &e.Book.Accounts[i]
		named := users
		if named == nil {
			named = a.Coordinators
		}
		for _, user := range named {
			if e.wants(keyAccount, a.Name) && slices.Contains(a.Coordinators, user) == (e.verb == verbDelete) {
				a.Coordinators = change.edit(a.Coordinators, []string{user})
				e.tell(heading, user+" of "+a.Name)
			}
		}
	}
	return nil
}

func (e *editor) checkAccounts(names []string) error {
	for _, name := range names {
		if e.Book.Accounts.Get(name) == nil {
			return fmt.Errorf("This account '%.40s' doesn't exist: add it with `sacctmgr add account`", name)
		}
	}
	return nil
}

func (e *editor) assignQOS(q *book.QOS) error {
	_, err := e.assign(target{qos: q, limits: &q.Limits, reset: e.resetter(api.Payer{QOS: q.Name})})
	return err
}

func (e *editor) addQOS() error {
	for _, name := range e.lowered(keyName) {
		if e.Book.QOS.Get(name) == nil {
			e.Book.QOS.Put(book.QOS{Name: name, Description: name})
			if err := e.assignQOS(e.Book.QOS.Get(name)); err != nil {
				return err
			}
			e.tell("Adding QOS(s)", name)
		}
	}
	return nil
}

func (s *sentence) picksQOS(q book.QOS) bool {
	return s.wants(keyName, q.Name) && s.wants(keyDescription, q.Description)
}

func (e *editor) modifyQOS() error {
	for i := range e.Book.QOS {
		if q := &e.Book.QOS[i]; e.picksQOS(*q) {
			if err := e.assignQOS(q); err != nil {
				return err
			}
			e.tell("Modified qos...", q.Name)
		}
	}
	return nil
}

// deleteQOS also takes a QOS off every list. A list that is left empty inherits.
func (e *editor) deleteQOS() error {
	gone := book.List[book.QOS](e.Book.QOS.Remove(e.picksQOS)).Keys()
	for _, name := range gone {
		e.tell("Deleting QOS(s)...", name)
	}
	without := assignment{sign: '-'}
	strike := func(t *book.Terms) {
		if t.QOS = without.edit(t.QOS, gone); slices.Contains(gone, t.DefaultQOS) {
			t.DefaultQOS = ""
		}
	}
	for i := range e.Book.Accounts {
		strike(&e.Book.Accounts[i].Terms)
	}
	for i := range e.Book.Members {
		strike(&e.Book.Members[i].Terms)
	}
	for i := range e.Book.QOS {
		e.Book.QOS[i].Preempt = without.edit(e.Book.QOS[i].Preempt, gone)
	}
	return nil
}
