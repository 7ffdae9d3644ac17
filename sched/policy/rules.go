package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/units"
)

// rule is a limit, with the jobs that count against it: those that match each field of holder that is set.
// An account alone takes in its sub-accounts.
type rule struct {
	book.Limit
	kind   book.Kind
	holder api.Payer
}

type rulesKey struct{ user, account, qos, partition string }

// rulesFor lists the limits on a job in a partition.
//
// Of those on one job or user, the first that is set stands: the partition's QOS,
// the job's, the member's, and then the accounts' from the nearest. Those on a group all stand.
func (j *Judge) rulesFor(job *api.Job, partition string) []rule {
	if j.lawless {
		return nil
	}
	key := rulesKey{job.User.Name, job.Spec.Account, job.Spec.QOS, partition}
	rules, known := j.rules[key]
	if known {
		return rules
	}
	add := func(limits book.Limits, holder func(book.Scope) api.Payer) {
		for _, l := range limits {
			kind := l.Kind()
			if kind.Scope == book.Group || !slices.ContainsFunc(rules, func(r rule) bool { return r.Name == l.Name && r.Of == l.Of }) {
				rules = append(rules, rule{l, kind, holder(kind.Scope)})
			}
		}
	}
	account := j.Book.Charged(key.account)
	for _, name := range j.qosFor(job, partition) {
		add(j.qos(name).Limits, func(scope book.Scope) api.Payer {
			return api.Payer{QOS: name, User: only(scope == book.PerUser, key.user), Account: only(scope == book.PerAccount, account)}
		})
	}
	member, _ := j.Book.Member(key.user, account)
	add(member.Limits, func(book.Scope) api.Payer { return api.Payer{User: key.user, Account: account} })
	for _, a := range j.Book.Line(account) {
		add(a.Limits, func(scope book.Scope) api.Payer {
			if scope == book.Group {
				return api.Payer{Account: a.Name}
			}
			return api.Payer{User: key.user, Account: account}
		})
	}
	slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(a.Order(), b.Order()) })
	j.rules[key] = rules
	return rules
}

func only(wanted bool, name string) string {
	if wanted {
		return name
	}
	return ""
}

// qosFor names the QOS whose limits bear on a job in a partition, the stronger first.
func (j *Judge) qosFor(job *api.Job, partition string) []string {
	switch own, lent := job.Spec.QOS, j.partition(partition).QOS; {
	case lent == "" || lent == own:
		return []string{own}
	case j.qos(own).Has(book.OverPartQOS):
		return []string{own, lent}
	default:
		return []string{lent, own}
	}
}

// covers reports whether a holder answers for a payer's jobs in some partitions.
func (j *Judge) covers(holder, p api.Payer, partitions ...string) bool {
	switch {
	case holder.User != "" && holder.User != p.User:
		return false
	case holder.QOS != "" && holder.QOS != p.QOS && !slices.ContainsFunc(partitions, func(name string) bool { return j.partition(name).QOS == holder.QOS }):
		return false
	case holder.User == "" && holder.QOS == "":
		return j.Book.Within(p.Account, holder.Account)
	}
	return holder.Account == "" || holder.Account == j.Book.Charged(p.Account)
}

// PayerOf returns a job's user, account and QOS.
func PayerOf(job *api.Job) api.Payer {
	return api.Payer{User: job.User.Name, Account: job.Spec.Account, QOS: job.Spec.QOS}
}

// Refusal says which limit holds a job back.
type Refusal struct {
	// Reason is Slurm's word, and Detail a sentence with the figures.
	Reason, Detail string
	// Lasting means that it would hold even if no other job ran.
	Lasting bool
}

// refuse words a refusal for a job that needs so much, where others take so much already.
func (r rule) refuse(needs, taken int64) *Refusal {
	detail := r.String()
	if taken > 0 {
		detail += fmt.Sprintf("; that is %s so far", r.quantity(taken))
	}
	switch {
	case needs == math.MaxInt64:
		detail += ", and the job has no time limit"
	case r.Of != "" || r.kind.Timed() || needs > 1:
		detail += fmt.Sprintf(", and the job needs %s", r.quantity(needs))
	}
	return &Refusal{Reason: r.Reason(r.holder.QOS != ""), Detail: detail, Lasting: needs > r.Value || r.kind.Scope <= book.PerNode}
}

// String says what the rule allows, such as "QOS short lets ada hold 2 GPUs".
func (r rule) String() string {
	source, who := "account "+r.holder.Account, cmp.Or(r.holder.User, "its users together")
	if r.holder.QOS != "" {
		source = "QOS " + r.holder.QOS
	}
	switch r.kind.Scope {
	case book.PerJob, book.PerNode:
		who = "one job"
	case book.PerAccount:
		who = "account " + r.holder.Account
	}
	verb := [...]string{book.Held: "hold %s", book.Submitted: "have %s in the queue", book.Promised: "book %s", book.Spent: "use or book %s",
		book.Least: "hold no less than %s"}[r.kind.Measure]
	switch {
	case r.kind.Scope == book.PerNode:
		verb += " on a node"
	case r.Of == "" && r.kind.Measure == book.Held:
		verb = "run %s"
	case r.Of == "" && r.kind.Measure == book.Promised:
		verb = "run for %s"
	}
	return fmt.Sprintf("%s lets %s "+verb, source, who, r.quantity(r.Value))
}

func (r rule) quantity(n int64) string {
	unit := r.unit()
	switch {
	case r.kind.Timed() && r.Of == "":
		return units.FormatClock(time.Duration(min(n, math.MaxInt64/int64(time.Minute))) * time.Minute)
	case r.kind.Timed():
		unit += "-minute"
	case r.Of == book.Memory:
		return units.FormatMemory(n) + " of memory"
	}
	return fmt.Sprintf("%d %s%s", n, unit, only(n != 1, "s"))
}

func (r rule) unit() string {
	switch r.Of {
	case "":
		return "job"
	case book.CPUs, book.Billing:
		return "CPU"
	case book.Memory:
		return "MB"
	case book.GPUs:
		return "GPU"
	case book.Nodes:
		return "node"
	}
	if name, licensed := strings.CutPrefix(r.Of, book.Licenses); licensed {
		return name + " licence"
	}
	return strings.TrimPrefix(r.Of, book.GPUs+":") + " GPU"
}
