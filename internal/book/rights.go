package book

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// CheckLevels refuses a change from b to next that makes or unmakes an operator, which is for root alone.
func (b *Book) CheckLevels(next *Book) error {
	for _, u := range differing(b.Users, next.Users) {
		if b.User(u.Name).Level != next.User(u.Name).Level {
			return fmt.Errorf("only root may change the AdminLevel of %s: use sudo", u.Name)
		}
	}
	return nil
}

// CheckCoordinator refuses a change from b to next that goes beyond the accounts that a user coordinates.
// A coordinator shares out what an account was granted, and cannot add to it.
func (b *Book) CheckCoordinator(next *Book, user string) error {
	if len(differing(b.QOS, next.QOS)) > 0 {
		return errors.New("only an operator may change a QOS")
	}
	c := coordinator{b, next, user}
	for _, a := range differing(b.Accounts, next.Accounts) {
		if err := c.checkAccount(a); err != nil {
			return err
		}
	}
	for _, m := range differing(b.Members, next.Members) {
		if err := c.checkGrant(m.Account, next.Members.Get(m.Key()).terms(), b.Members.Get(m.Key()).terms()); err != nil {
			return err
		}
	}
	for _, u := range differing(b.Users, next.Users) {
		if err := c.checkUser(b.User(u.Name), next.User(u.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Member) terms() Terms {
	if m == nil {
		return Terms{}
	}
	return m.Terms
}

type coordinator struct {
	old, next *Book
	name      string
}

// top returns the highest account that the coordinator had, of a given one and those above it.
func (c coordinator) top(account string) *Account {
	line := c.next.Line(account)
	if c.old.Accounts.Get(account) != nil {
		line = c.old.Line(account)
	}
	for _, a := range slices.Backward(line) {
		if was := c.old.Accounts.Get(a.Name); was != nil && slices.Contains(was.Coordinators, c.name) {
			return was
		}
	}
	return nil
}

// checkAccount is given an account's old form, or its new one.
func (c coordinator) checkAccount(a Account) error {
	old, next := c.old.Accounts.Get(a.Name), c.next.Accounts.Get(a.Name)
	var was, now Terms
	if old != nil {
		was = old.Terms
	}
	if next != nil {
		now = next.Terms
	}
	if old != nil && next != nil && c.top(a.Name) != nil && old.Parent == next.Parent && reflect.DeepEqual(was, now) {
		return nil // its description or coordinators
	}
	return c.checkGrant(a.Parent, now, was)
}

// checkGrant refuses terms, for something directly within an account, that exceed what the coordinator was given.
func (c coordinator) checkGrant(account string, now, was Terms) error {
	top := c.top(account)
	if top == nil {
		return fmt.Errorf("only an operator, or a coordinator of account %s, may change what lies in it", cmp.Or(account, Root))
	}
	given := c.old.Inherit(top.Terms, top.Name)
	for _, qos := range now.QOS {
		if !slices.Contains(given.QOS, qos) && !slices.Contains(was.QOS, qos) {
			return fmt.Errorf("a coordinator cannot grant QOS %s, which account %s lacks", qos, top.Name)
		}
	}
	for _, l := range now.Limits {
		if most, set := given.Limits.Get(l.Name, l.Of); set && l.Value > most && !slices.Contains(was.Limits, l) {
			return fmt.Errorf("a coordinator cannot raise %s above that of account %s", l.Name, top.Name)
		}
	}
	return nil
}

// checkUser lets people choose their own default account, and a coordinator make theirs the default of a user who has none.
func (c coordinator) checkUser(old, next User) error {
	_, stillThere := c.next.Member(old.Name, old.DefaultAccount)
	ours := func(account string) bool { return account == "" || c.top(account) != nil }
	switch {
	case old.LeftRoot != next.LeftRoot && !ours(Root):
	case old.Name == c.name, old.DefaultAccount == next.DefaultAccount:
		return nil
	case (ours(old.DefaultAccount) || !stillThere) && ours(next.DefaultAccount):
		return nil
	}
	return fmt.Errorf("only an operator may change user %s", old.Name)
}
