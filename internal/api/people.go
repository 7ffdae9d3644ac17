package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sitebox/internal/wire"
)

// The calls about the accounts that the cluster makes, answered by the local agent.
const (
	ListPeople wire.Method[wire.None, []PersonStatus] = "agent.list-people"
	// AddPeople and LockPeople are for root. They change all that they are asked to, or nothing.
	AddPeople  wire.Method[Enrolment, []PersonStatus] = "agent.add-people"
	LockPeople wire.Method[[]string, []PersonStatus]  = "agent.lock-people"
)

// Limits on accounts.
const (
	MaxPeople     = 10_000
	MaxPersonName = 32
	MaxFullName   = 256
	MaxKeyText    = 16 << 10 // bytes of one person's keys
)

// People is the accounts that every node is to have, in the order of their names.
type People struct {
	Revision uint64
	List     []Person `cbor:",omitempty"`
}

// Find returns the person of that name.
func (p People) Find(name string) (Person, bool) {
	if at, ok := p.Search(name); ok {
		return p.List[at], true
	}
	return Person{}, false
}

// Search returns where a name is in the list, or would go.
func (p People) Search(name string) (int, bool) {
	return slices.BinarySearchFunc(p.List, name, func(one Person, name string) int { return cmp.Compare(one.Name, name) })
}

// Person is one account. Its group has the same name and number.
type Person struct {
	Name     string
	UID      uint32
	FullName string `cbor:",omitempty"`
	// Keys are lines for authorized_keys, and Hash is a first password as crypt(3) stores it.
	Keys []string `cbor:",omitempty"`
	Hash string   `cbor:",omitempty"`
	// Existing means that a node's own account of this name is this person's, whatever its number.
	Existing bool `cbor:",omitempty"`
	Locked   bool `cbor:",omitempty"`
	// Revision is that of the last change. A node carries each change out once.
	Revision uint64
}

// Check refuses what would not survive in the account files.
func (p Person) Check() error {
	unfit := func(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }
	switch keys := strings.Join(p.Keys, ""); {
	case unfit(p.FullName) || strings.Contains(p.FullName, ":") || len(p.FullName) > MaxFullName:
		return fmt.Errorf("%.60q cannot be a full name: use one line of up to %d bytes, without colons", p.FullName, MaxFullName)
	case unfit(keys) || len(keys) > MaxKeyText:
		return fmt.Errorf("the keys of %s must be single lines, of up to %d kB in all", p.Name, MaxKeyText>>10)
	case unfit(p.Hash) || strings.Contains(p.Hash, ":") || p.Hash != "" && p.Hash[0] != '$':
		return fmt.Errorf("the password of %s is not hashed", p.Name)
	}
	return CheckPersonName(p.Name)
}

// CheckPersonName refuses a name that not every distribution would take for an account.
func CheckPersonName(name string) error {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	if name == "" || len(name) > MaxPersonName || !strings.Contains(letters, name[:1]) || strings.Trim(name, letters+"0123456789._-") != "" {
		return fmt.Errorf("%.60q cannot be a user's name: start with a letter, and use up to %d small letters (a to z), digits, dots, hyphens and underscores",
			name, MaxPersonName)
	}
	return nil
}

// Enrolment asks for accounts. A UID of zero is chosen by the cluster.
type Enrolment struct {
	People []Person
	// SkipKnown passes over those whom the cluster has already, as when a roster is imported again.
	SkipKnown bool
	DryRun    bool
}

// PersonStatus is an account, without its secrets, and how it stands on the nodes.
type PersonStatus struct {
	Name, FullName string
	UID            uint32
	Keys           int
	Locked         bool
	// Existing is the Person's, and Skipped means that an Enrolment left it as it was.
	Existing, Skipped bool
	// Lacking says, for each node that does not have it as it should, why not.
	Lacking map[string]string
}
