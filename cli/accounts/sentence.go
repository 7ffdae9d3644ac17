package accounts

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/getopt"
)

// The verbs and entities of sacctmgr.
const (
	verbAdd, verbModify, verbDelete, verbShow = "add", "modify", "delete", "show"

	ofAccount, ofAssociation, ofCluster, ofCoordinator = "accounts", "associations", "clusters", "coordinators"
	ofQOS, ofTRES, ofUser                              = "qos", "tres", "users"
)

func entitySection() console.Section {
	return console.Section{Title: "Entities", Entries: []console.Entry{
		{Term: "account", Meaning: "a group that shares the machines; where Name, Parent, Description or Organization; show also withassoc and withcoord"},
		{Term: "user", Meaning: "a person, added with Account=LIST; where Name, Account, DefaultAccount or AdminLevel; show also withassoc and withcoord"},
		{Term: "association", Meaning: "each account, and each user in each; only for show, where Account, User, Parent or QOS, also as a tree, withsubaccounts or woplimits"},
		{Term: "coordinator", Meaning: "one who manages the users, sub-accounts and jobs of an account; add or delete with Account=LIST Names=LIST"},
		{Term: "qos", Meaning: "a class of service, which jobs ask for with --qos"},
		{Term: "cluster", Meaning: "the account root, whose limits all others inherit"},
		{Term: "tres", Meaning: "the resources that limits count; only for show"},
	}}
}

// sentence is what follows sacctmgr's options.
type sentence struct {
	verb, entity string
	// where holds the conditions, by their keys in full. Bare names are under keyName.
	where map[string][]string
	set   []assignment
	// flags are words such as withassoc.
	flags  []string
	format string
}

// assignment is KEY=VALUE, or KEY+=VALUE or KEY-=VALUE.
type assignment struct {
	key, value string
	sign       byte
}

// The keys of conditions.
const (
	keyName, keyAccount, keyUser, keyCluster, keyParent, keyQOS = "Names", "Accounts", "Users", "Clusters", "Parents", "QOSLevel"
	keyDefault, keyLevel, keyDescription, keyOrganization       = "DefaultAccounts", "AdminLevel", "Descriptions", "Organizations"
)

func parseSentence(words []string) (*sentence, error) {
	if len(words) < 2 {
		return nil, errors.New("say what to do, and to what, such as `sacctmgr show assoc`: see --help")
	}
	s := &sentence{where: map[string][]string{}}
	synonyms := map[string]string{"create": verbAdd, "update": verbModify, "remove": verbDelete, "list": verbShow}
	if s.verb = expand(words[0], verbAdd, verbDelete, verbModify, verbShow, "create", "list", "remove", "update"); s.verb == "" {
		return nil, fmt.Errorf("%.40q is not supported: use add, modify, delete or show", words[0])
	} else if synonym, ok := synonyms[s.verb]; ok {
		s.verb = synonym
	}
	if s.entity = expand(words[1], ofAccount, ofAssociation, ofCluster, ofCoordinator, ofQOS, ofTRES, ofUser, "accts"); s.entity == "" {
		return nil, fmt.Errorf("the entity %.40q is not supported: use account, association, cluster, coordinator, qos, tres or user", words[1])
	} else if s.entity == "accts" {
		s.entity = ofAccount
	}
	setting := false
	for _, word := range words[2:] {
		if strings.EqualFold(word, "where") || strings.EqualFold(word, "set") {
			setting = strings.EqualFold(word, "set") && s.verb == verbModify
		} else if err := s.read(word, setting); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *sentence) read(word string, setting bool) error {
	key, value, keyed := strings.Cut(word, "=")
	value = strings.Trim(value, `"'`)
	switch flag := s.flag(word); {
	case flag != "":
		s.flags = append(s.flags, flag)
	case !keyed && setting:
		return fmt.Errorf("Unknown option: %.60s: write KEY=VALUE, or use the keyword 'where' before a name", word)
	case !keyed:
		s.where[keyName] = append(s.where[keyName], getopt.Split(word)...)
	case s.verb == verbShow && short(key, "format"):
		s.format = value
	case !setting && s.condition(key) != "":
		key, list := s.condition(key), getopt.Split(value)
		if len(list) == 0 || key == keyDescription || key == keyOrganization {
			list = []string{value} // an empty one matches little, where no condition would match all
		}
		s.where[key] = append(s.where[key], list...)
	case setting || s.verb == verbAdd:
		a := assignment{key: strings.TrimRight(key, "+-"), value: value}
		if a.key != key {
			a.sign = key[len(key)-1]
		}
		s.set = append(s.set, a)
	default:
		return fmt.Errorf("Unknown condition: %.60s", word)
	}
	return nil
}

// flag returns the word in full, if it is one that shapes a listing.
func (s *sentence) flag(word string) string {
	if s.verb != verbShow || len(word) < len("withX") && !strings.EqualFold(word, "tree") {
		return ""
	}
	return expand(word, "tree", "withassociations", "withcoordinators", "withsubaccounts", "withdeleted", "woplimits", "wopinfo")
}

func (s *sentence) has(flag string) bool { return slices.Contains(s.flags, flag) }

// condition returns the key in full, if it picks entities of this kind. The entity's own name is Names.
func (s *sentence) condition(key string) string {
	keys := []string{keyName, keyAccount, keyCluster, keyUser, keyQOS}
	switch {
	case s.entity == ofQOS:
		keys = []string{keyName, keyQOS}
	case s.entity != ofAssociation:
		keys = keys[:4]
	}
	if s.verb != verbAdd {
		keys = append(keys, map[string][]string{
			ofAccount: {keyParent, keyDescription, keyOrganization}, ofAssociation: {keyParent}, ofUser: {keyDefault, keyLevel}, ofQOS: {keyDescription},
		}[s.entity]...)
	}
	full := expand(strings.Replace(strings.ToLower(key), "acct", "account", 1), keys...)
	own := map[string]string{ofAccount: keyAccount, ofUser: keyUser, ofCoordinator: keyUser, ofCluster: keyCluster, ofQOS: keyQOS}
	if full != "" && full == own[s.entity] {
		return keyName
	}
	return full
}

// wants reports whether a value meets the condition under a key. Only users' names keep their case.
func (s *sentence) wants(key, value string) bool {
	if key == keyUser || key == keyName && (s.entity == ofUser || s.entity == ofCoordinator) {
		return within(s.where[key], value)
	}
	return withinFold(s.where[key], value)
}

// lowered returns the names of accounts or QOS under a key, as they are stored.
func (s *sentence) lowered(key string) []string { return lower(s.where[key]) }

func lower(names []string) (lowered []string) {
	for _, name := range names {
		if name = strings.ToLower(name); !slices.Contains(lowered, name) {
			lowered = append(lowered, name)
		}
	}
	return lowered
}
