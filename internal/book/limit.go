package book

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The resources that limits count, by Slurm's names. GPUs may be followed by a colon
// and a type, and Licenses is followed by a name. Memory is in MiB, and Billing is CPUs.
const (
	CPUs     = "cpu"
	Memory   = "mem"
	Nodes    = "node"
	Billing  = "billing"
	GPUs     = "gres/gpu"
	Licenses = "license/"
)

// Limit bounds one resource, or the jobs themselves if Of is empty. Time is in minutes.
type Limit struct {
	// Name is that of its Kind.
	Name  string
	Of    string `cbor:",omitempty"`
	Value int64
}

// Limits is sorted, and never changed in place.
type Limits []Limit

func compareLimits(a, b Limit) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Of, b.Of))
}

// Get returns one limit's value, if it is set.
func (ls Limits) Get(name, of string) (int64, bool) {
	if at, found := slices.BinarySearchFunc(ls, Limit{Name: name, Of: of}, compareLimits); found {
		return ls[at].Value, true
	}
	return 0, false
}

// With returns the limits with one set, or cleared if its value is negative.
func (ls Limits) With(l Limit) (changed Limits) {
	for _, old := range ls {
		if compareLimits(old, l) != 0 {
			changed = append(changed, old)
		}
	}
	if l.Value >= 0 {
		changed = append(changed, l)
	}
	slices.SortFunc(changed, compareLimits)
	return changed
}

// Scope says whose jobs a limit adds up.
type Scope uint8

// The scopes. A Group is all the jobs of the account, member or QOS that has the limit.
const (
	PerJob Scope = iota + 1
	PerNode
	PerUser
	PerAccount
	Group
)

// Measure says what a limit adds up.
type Measure uint8

// The measures.
const (
	Held      Measure = iota + 1 // what running jobs hold
	Submitted                    // jobs that wait or run
	Promised                     // what running jobs hold, times the minutes that they have left
	Spent                        // that, and the minutes that jobs have had
	Least                        // what a job must hold at least
)

// Kind is a sort of limit.
type Kind struct {
	// Name is sacctmgr's for a QOS. An account's limits per user go by it too.
	Name    string
	Scope   Scope
	Measure Measure
	// ByResource means that it takes a list such as cpu=4,mem=8G. OnlyQOS means that accounts and members cannot have it.
	ByResource, OnlyQOS bool

	// reason follows Assoc or QOS in Slurm's word for a job that the limit holds back, with the resource
	// for the %s. It gains the word Limit for the resources in suffixed.
	reason, suffixed string
}

// Timed reports whether the limit is in minutes.
func (k Kind) Timed() bool { return k.Measure == Promised || k.Measure == Spent }

// kinds is in the order in which limits are tried: those that a job can never meet come first.
var kinds = [...]Kind{
	{"MinTRESPerJob", PerJob, Least, true, true, "Min%s", ""},
	{"MaxTRESPerJob", PerJob, Held, true, false, "Max%sPerJob", "cpu node"},
	{"MaxTRESPerNode", PerNode, Held, true, false, "Max%sPerNode", ""},
	{"MaxWallDurationPerJob", PerJob, Promised, false, false, "MaxWallDurationPerJobLimit", ""},
	{"MaxTRESMinsPerJob", PerJob, Promised, true, false, "Max%sMinutesPerJob", "cpu"},
	{"GrpTRESMins", Group, Spent, true, false, "Grp%sMinutes", "cpu"},
	{"GrpWall", Group, Spent, false, false, "GrpWallLimit", ""},
	{"GrpJobs", Group, Held, false, false, "GrpJobsLimit", ""},
	{"MaxJobsPerAccount", PerAccount, Held, false, true, "MaxJobsPerAccount", ""},
	{"MaxJobsPerUser", PerUser, Held, false, false, "MaxJobsPerUserLimit", ""},
	{"GrpTRES", Group, Held, true, false, "Grp%s", "cpu mem node"},
	{"MaxTRESPerAccount", PerAccount, Held, true, true, "Max%sPerAccount", ""},
	{"MaxTRESPerUser", PerUser, Held, true, true, "Max%sPerUser", "cpu node"},
	{"GrpTRESRunMins", Group, Promised, true, false, "Grp%sRunMinutes", "cpu"},
	{"MaxTRESRunMinsPerAccount", PerAccount, Promised, true, true, "Max%sRunMinsPerAccount", ""},
	{"MaxTRESRunMinsPerUser", PerUser, Promised, true, true, "Max%sRunMinsPerUser", ""},
	{"GrpSubmitJobs", Group, Submitted, false, false, "GrpSubmitJobsLimit", ""},
	{"MaxSubmitJobsPerAccount", PerAccount, Submitted, false, true, "MaxSubmitJobsPerAccount", ""},
	{"MaxSubmitJobsPerUser", PerUser, Submitted, false, false, "MaxSubmitJobPerUserLimit", ""},
}

// Kinds lists the sorts of limit, in the order in which they are tried.
func Kinds() []Kind { return kinds[:] }

// Order returns the place of the limit's kind in Kinds, or -1 if it has none.
func (l Limit) Order() int {
	return slices.IndexFunc(Kinds(), func(k Kind) bool { return k.Name == l.Name })
}

// Kind returns the limit's kind, or the zero Kind for one that this release does not know.
func (l Limit) Kind() Kind {
	if at := l.Order(); at >= 0 {
		return kinds[at]
	}
	return Kind{}
}

// Reason returns Slurm's word for a job that the limit holds back, which depends on whether a QOS has it.
func (l Limit) Reason(ofQOS bool) string {
	k := l.Kind()
	reason := k.reason
	if k.ByResource {
		reason = fmt.Sprintf(reason, l.word(ofQOS))
	}
	switch {
	case k.ByResource && slices.Contains(strings.Fields(k.suffixed), l.Of):
		reason += "Limit"
	case k.Measure == Least && l.Of == CPUs:
		reason += "NotSatisfied"
	}
	switch {
	case k.Scope == PerAccount:
		return reason
	case ofQOS:
		return "QOS" + reason
	}
	return "Assoc" + strings.Replace(reason, "PerUser", "", 1)
}

// word returns the resource as Slurm spells it in this limit's reason.
func (l Limit) word(ofQOS bool) string {
	switch k := l.Kind(); {
	case l.Of == CPUs && k.Scope == Group && k.Timed():
		return "CPU"
	case l.Of == Memory && ofQOS && l.Name != "GrpTRES":
		return "Memory"
	case strings.HasPrefix(l.Of, GPUs):
		return "GRES"
	case strings.HasPrefix(l.Of, Licenses):
		return "License"
	}
	return strings.ToUpper(l.Of[:1]) + l.Of[1:]
}

// largest keeps a limit's minutes, as milliseconds, far from overflow.
const largest = 1 << 44

func (l Limit) check(ofQOS bool) error {
	k := l.Kind()
	plain := slices.Contains([]string{CPUs, Memory, Nodes, Billing, GPUs}, l.Of)
	name := strings.TrimPrefix(strings.TrimPrefix(l.Of, GPUs+":"), Licenses)
	named := name != l.Of && checkName("resource", name) == nil
	switch {
	case k.Name == "" || k.OnlyQOS && !ofQOS || !k.ByResource && l.Of != "":
		return fmt.Errorf("%.40q is not a limit that can be set here", l.Name)
	case l.Value < 0 || l.Value > largest:
		return fmt.Errorf("%s must be from 0 to %d", l.Name, int64(largest))
	case k.ByResource && !plain && !named:
		return fmt.Errorf("%.40q is not cpu, mem, node, billing, gres/gpu, gres/gpu:TYPE or license/NAME", l.Of)
	case k.Measure == Spent && named:
		return fmt.Errorf("%s cannot count %s: use is kept for cpu, mem, node and gres/gpu", l.Name, l.Of)
	case k.Scope == PerNode && (l.Of == Nodes || strings.HasPrefix(l.Of, Licenses)):
		return fmt.Errorf("%s cannot count %s", l.Name, l.Of)
	}
	return nil
}
