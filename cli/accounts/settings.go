package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/book"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// target is the parts of the book that an assignment may change. Those that its entity lacks are nil.
type target struct {
	book    *book.Book
	account *book.Account
	user    *book.User
	qos     *book.QOS
	terms   *book.Terms
	// home is the account that terms are, or lie in.
	home   string
	limits *book.Limits
	// reset is called for RawUsage=0.
	reset func()
}

// setting is a key that add and modify take.
type setting struct {
	names, help string
	// entities lists those that have it.
	entities []string
	// list means that it takes += and -= too.
	list bool
	// personal means that it belongs to a user, and not to their place in an account.
	personal bool
	set      func(t target, a assignment) error
}

func settingsTable() []setting {
	associations, qos := []string{ofAccount, ofUser, ofCluster}, []string{ofQOS}
	all := append(slices.Clone(associations), ofQOS)
	table := []setting{
		{"Description", "free text", []string{ofAccount, ofQOS}, false, false, setDescription},
		{"Organization", "free text, for an account", []string{ofAccount}, false, false, func(t target, a assignment) error { t.account.Organization = strings.ToLower(a.value); return nil }},
		{"Parent", "the account that an account lies in", []string{ofAccount}, false, false, func(t target, a assignment) error { t.account.Parent = strings.ToLower(a.value); return nil }},
		{"DefaultAccount", "the account of a user's jobs that name none; users may set their own", []string{ofUser}, false, true,
			func(t target, a assignment) error { t.user.DefaultAccount = strings.ToLower(a.value); return nil }},
		{"AdminLevel", "None, or Operator or Administrator, which both make an operator", []string{ofUser}, false, true, setLevel},
		{"FairShare Shares", "the weight among siblings in fair share, or parent", associations, false, false, setShares},
		{"QOS QOSLevel", "the QOS that may be used, also with += and -=; empty to inherit", associations, true, false, setGranted},
		{"DefaultQOS DefQOS", "the QOS of jobs that name none", associations, false, false,
			func(t target, a assignment) error {
				t.terms.DefaultQOS = strings.TrimPrefix(strings.ToLower(a.value), "-1")
				return nil
			}},
		{"RawUsage", "only 0, which forgets past use", all, false, false, resetUsage},
		{"Priority", "a QOS's weight in priority, against the highest", qos, false, false, func(t target, a assignment) error { return count(&t.qos.Priority, a.value) }},
		{"Flags", "DenyOnLimit, NoDecay and OverPartQOS, also with += and -=", qos, true, false, setFlags},
		{"UsageFactor", "what the use of a QOS's jobs is multiplied by", qos, false, false, setUsageFactor},
		{"Preempt", "the QOS whose jobs make way for this one's, also with += and -=", qos, true, false,
			func(t target, a assignment) error {
				t.qos.Preempt = a.edit(t.qos.Preempt, lower(a.items()))
				return nil
			}},
		{"PreemptMode", "how a QOS's jobs make way: requeue (the same as cluster), cancel or off", qos, false, false, setPreemptMode},
		{"GraceTime", "the seconds that they get first", qos, false, false, setGraceTime},
		{"PreemptExemptTime", "how long they run before they can be made to", qos, false, false, func(t target, a assignment) error { return length(&t.qos.ExemptTime, a.value) }},
	}
	for _, w := range limitWords() {
		s := setting{names: w.names, help: w.meaning(), entities: all, set: func(t target, a assignment) (err error) {
			*t.limits, err = w.set(*t.limits, a.value)
			return err
		}}
		if w.Kind().OnlyQOS {
			s.entities = qos
		}
		table = append(table, s)
	}
	return table
}

func settingSection() console.Section {
	section := console.Section{Title: "Settings, where -1 clears a limit"}
	for _, s := range settingsTable() {
		section.Add(strings.ReplaceAll(s.names, " ", ", "), s.help)
	}
	return section
}

// settingFor finds the setting that an assignment names.
func settingFor(entity string, a assignment) (setting, error) {
	var names []string
	byName := map[string]setting{}
	for _, s := range settingsTable() {
		if slices.Contains(s.entities, entity) {
			for name := range strings.FieldsSeq(s.names) {
				names, byName[name] = append(names, name), s
			}
		}
	}
	s, known := byName[expand(a.key, names...)]
	switch near := getopt.Nearest(a.key, names); {
	case known && a.sign != 0 && !s.list:
		return s, fmt.Errorf("%s takes = alone", a.key)
	case known:
		return s, nil
	case near != "":
		return s, fmt.Errorf("Unknown option: %.40s: did you mean %s?", a.key, near)
	}
	return s, fmt.Errorf("Unknown option: %.40s: it cannot be set for %s here, and --help lists what can", a.key, entity)
}

func (a assignment) items() []string {
	if a.value == "-1" {
		return nil
	}
	return getopt.Split(a.value)
}

// edit returns a list with items put in its place, added or taken out.
func (a assignment) edit(list, items []string) (edited []string) {
	for _, item := range list {
		if a.sign != 0 && !slices.Contains(items, item) {
			edited = append(edited, item)
		}
	}
	if a.sign != '-' {
		edited = append(edited, items...)
	}
	slices.Sort(edited)
	return slices.Compact(edited)
}

func count(n *int, text string) error {
	if text == "-1" {
		text = "0"
	}
	return getopt.Int(n, 0)(text)
}

func length(d *time.Duration, text string) (err error) {
	if *d = 0; text != "-1" {
		*d, err = units.ParseDuration(text)
	}
	return err
}

func setDescription(t target, a assignment) error {
	if text := strings.ToLower(a.value); t.qos != nil {
		t.qos.Description = text
	} else {
		t.account.Description = text
	}
	return nil
}

func setLevel(t target, a assignment) error {
	level := expand(a.value, "None", string(book.Operator), string(book.Administrator))
	if level == "" {
		return fmt.Errorf("%.40q is not None, Operator or Administrator", a.value)
	}
	t.user.Level = book.Level(strings.TrimPrefix(level, "None"))
	return nil
}

func setShares(t target, a assignment) error {
	switch strings.ToLower(a.value) {
	case "parent":
		t.terms.Shares = new(book.ParentShares)
	case "-1":
		t.terms.Shares = nil
	default:
		t.terms.Shares = new(int)
		return getopt.Int(t.terms.Shares, 0)(a.value)
	}
	return nil
}

// setGranted edits a list of QOS. What an account gains or loses, so do those within it that have lists of their own.
func setGranted(t target, a assignment) error {
	items := lower(a.items())
	grant := func(terms *book.Terms, from []string) error {
		if terms.QOS = a.edit(from, items); a.sign == '-' && slices.Contains(items, terms.DefaultQOS) {
			terms.DefaultQOS = ""
		}
		if a.sign == '-' && len(terms.QOS) == 0 {
			return errors.New("that would leave someone with no QOS: grant another first")
		}
		return nil
	}
	errs := []error{grant(t.terms, t.book.Inherit(*t.terms, t.home).QOS)}
	if t.account == nil || a.sign == 0 {
		return errs[0]
	}
	follow := func(terms *book.Terms, account string) {
		if len(terms.QOS) > 0 && t.book.Within(account, t.account.Name) {
			errs = append(errs, grant(terms, terms.QOS))
		}
	}
	for i := range t.book.Accounts {
		follow(&t.book.Accounts[i].Terms, t.book.Accounts[i].Name)
	}
	for i := range t.book.Members {
		follow(&t.book.Members[i].Terms, t.book.Members[i].Account)
	}
	return cmp.Or(errs...)
}

func resetUsage(t target, a assignment) error {
	if a.value != "0" {
		return errors.New("it can only be set to 0")
	}
	t.reset()
	return nil
}

func setFlags(t target, a assignment) error {
	var old, items []string
	for _, f := range t.qos.Flags {
		old = append(old, string(f))
	}
	for _, item := range a.items() {
		items = append(items, cmp.Or(expand(item, string(book.DenyOnLimit), string(book.NoDecay), string(book.OverPartQOS)), item))
	}
	t.qos.Flags = nil
	for _, name := range a.edit(old, items) {
		t.qos.Flags = append(t.qos.Flags, book.Flag(name))
	}
	return nil
}

func setUsageFactor(t target, a assignment) error {
	factor, err := strconv.ParseFloat(a.value, 64)
	switch {
	case factor == -1:
		t.qos.UsageFactor = nil
	case err == nil && factor >= 0 && factor <= 1000:
		t.qos.UsageFactor = new(int(math.Round(factor * 1000)))
	default:
		return fmt.Errorf("%.40q is not a number from 0 to 1000", a.value)
	}
	return nil
}

func setPreemptMode(t target, a assignment) error {
	if t.qos.PreemptMode = settings.PreemptMode(strings.ToLower(a.value)); a.value == "-1" || t.qos.PreemptMode == "cluster" {
		t.qos.PreemptMode = ""
	}
	return nil
}

func setGraceTime(t target, a assignment) error {
	if strings.Contains(a.value, ":") {
		return length(&t.qos.GraceTime, a.value)
	}
	var seconds int
	err := count(&seconds, a.value)
	t.qos.GraceTime = time.Duration(seconds) * time.Second
	return err
}
