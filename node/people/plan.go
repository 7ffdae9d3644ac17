package people

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

const (
	// firstUID and lastUID lie above the numbers that useradd picks by itself, and below those that it lends to containers.
	firstUID, lastUID = 70_000, 99_999
	// maxRounds bounds the surveys of one plan. Its strides take it through the range more than twice.
	maxRounds = 64
	// maxClashes bounds those that one error lists.
	maxClashes = 20
)

// Surveyor returns each node's findings for a list, by the node's name.
type Surveyor func(list []api.Person) (map[string][]Finding, error)

// candidate is a person whose number may still change.
type candidate struct {
	api.Person
	// fixed means that the number was asked for, or is already the person's.
	fixed bool
	// known means that the cluster has the person, met that a node has an account of the name, and inherited that its number has been tried.
	known, met, inherited bool
}

// Plan returns the people to put in the state for an enrolment, each with a number that is free on every node.
// If anything clashes, the error says what.
func Plan(known api.People, e api.Enrolment, survey Surveyor) ([]api.Person, error) {
	list, clashes := candidates(known, e)
	numbers := numbering{next: firstUID, holders: map[uint32]string{}}
	for _, p := range known.List {
		if numbers.holders[p.UID] = p.Name; p.UID <= lastUID {
			numbers.next = max(numbers.next, p.UID) // a gap may be in use on a node that is off
		}
	}
	for _, c := range list {
		if c.fixed && !numbers.claim(c.UID, c.Name) {
			clashes = append(clashes, fmt.Sprintf("%s: uid %d belongs to %s", c.Name, c.UID, numbers.holders[c.UID]))
		}
	}
	for round := uint32(0); len(clashes) == 0; round++ {
		people := make([]api.Person, len(list))
		for i, c := range list {
			if c.UID == 0 {
				if c.UID = numbers.fresh(c.Name); c.UID == 0 || round >= maxRounds {
					return nil, wire.Errorf(wire.Conflict, "no uid from %d to %d is free on every node", firstUID, lastUID).Hintf("choose one with --uid")
				}
			}
			people[i] = c.Person
		}
		findings, err := survey(people)
		if err != nil {
			return nil, err
		}
		settled := true
		for i, c := range list {
			tried := c.UID
			clashes = append(clashes, c.weigh(findings, i, &numbers)...)
			settled = settled && c.UID == tried
			people[i].Existing = c.Existing && (c.known || c.met)
		}
		if settled && len(clashes) == 0 {
			return people, nil
		}
		numbers.next += round * round // a crowded range is left in ever longer strides
	}
	return nil, clashError(clashes)
}

func candidates(known api.People, e api.Enrolment) (list []*candidate, clashes []string) {
	named := map[string]bool{}
	for _, p := range e.People {
		old, isKnown := known.Find(p.Name)
		switch err := p.Check(); {
		case err != nil:
			clashes = append(clashes, err.Error())
		case named[p.Name]:
			clashes = append(clashes, p.Name+" is named twice")
		case !isKnown:
			list = append(list, &candidate{Person: p, fixed: p.UID != 0})
		case p.UID != 0 && p.UID != old.UID:
			clashes = append(clashes, fmt.Sprintf("%s: the cluster has that account already, with uid %d", p.Name, old.UID))
		case e.SkipKnown && !old.Locked:
		case p.Existing:
			p.UID, p.FullName, p.Hash = old.UID, cmp.Or(p.FullName, old.FullName), cmp.Or(p.Hash, old.Hash)
			if len(p.Keys) == 0 {
				p.Keys = old.Keys
			}
			list = append(list, &candidate{Person: p, fixed: true, known: true})
		case old.Locked:
			clashes = append(clashes, p.Name+": the cluster has a locked account of that name already")
		default:
			clashes = append(clashes, p.Name+": the cluster has that account already")
		}
		named[p.Name] = true
	}
	return list, clashes
}

// weigh returns what the nodes hold against the candidate, who is the i-th. If another number may do, it changes or clears UID instead.
func (c *candidate) weigh(findings map[string][]Finding, i int, numbers *numbering) (clashes []string) {
	nodes := slices.Sorted(maps.Keys(findings))
	for _, node := range nodes {
		// With a shared home directory, only the number that the user has already will do.
		if f := findings[node][i]; c.Existing && f.Has && f.Clash == "" && !c.fixed && !c.inherited && f.UID != c.UID && numbers.claim(f.UID, c.Name) {
			c.UID, c.inherited = f.UID, true
			return nil
		}
	}
	var taken bool
	for _, node := range nodes {
		f := findings[node][i]
		why := f.obstacle(c.Person)
		if c.met = c.met || f.Has; f.Has && !c.Existing {
			why = cmp.Or(f.Clash, nameInUse(f.UID))
		}
		if why != "" && why == f.Taken && !c.fixed {
			taken = true
		} else if why != "" && (!c.known || f.Has) { // what keeps a known person off one node must not keep them from a new key
			clashes = append(clashes, fmt.Sprintf("%s on %s: %s", c.Name, node, why))
		}
	}
	if taken {
		c.UID = 0
	}
	return clashes
}

// numbering gives no number to two people.
type numbering struct {
	next    uint32
	holders map[uint32]string
}

func (n *numbering) claim(uid uint32, name string) bool {
	n.holders[uid] = cmp.Or(n.holders[uid], name)
	return n.holders[uid] == name
}

// fresh returns zero if there is none left.
func (n *numbering) fresh(name string) uint32 {
	const count = lastUID - firstUID + 1
	for range count {
		if n.next = firstUID + (n.next-firstUID)%count; n.holders[n.next] == "" && n.claim(n.next, name) {
			return n.next
		}
		n.next++
	}
	return 0
}

func clashError(clashes []string) error {
	hint := "Nothing was changed."
	if slices.ContainsFunc(clashes, func(clash string) bool {
		return strings.Contains(clash, "account") && strings.Contains(clash, "already")
	}) {
		hint += " If an account that is there is the same person's, add --existing."
	}
	if more := len(clashes) - maxClashes; more > 0 {
		clashes = append(clashes[:maxClashes], fmt.Sprintf("and %d more", more))
	}
	return wire.Errorf(wire.Conflict, "%s", strings.Join(clashes, "\n")).Hintf("%s", hint)
}
