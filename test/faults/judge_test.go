//go:build cluster

package faults

import (
	"fmt"
	"slices"
	"strings"
)

// The rules.
const (
	lost       = "an acknowledged job is lost"
	twice      = "a job ran twice with no requeue on record"
	needless   = "an attempt was given up with no cause"
	stranger   = "a job ran, or is on record, as another user"
	twoHolders = "a core or GPU had two holders"
	untrue     = "a job's state or exit status is not true"
	tooEarly   = "a job ran though its dependency was not met"
	differ     = "the replicas differ"
	littered   = "something is left behind"
	unhealed   = "the cluster does not come to rest"
)

type violation struct{ rule, detail string }

// story is all that is known of one task.
type story struct {
	task
	order        *order
	starts, ends []mark
	rows         []row
}

func (s story) String() string {
	return fmt.Sprintf("%v, asked as %+v, started %v, ended %v, recorded %v", s.task, *s.order, s.starts, s.ends, s.rows)
}

func (e *evidence) story(o *order, t task) story {
	s := story{task: t, order: o}
	for _, m := range e.marks {
		if m.task == t && m.event == "start" {
			s.starts = append(s.starts, m)
		} else if m.task == t && m.event == "end" {
			s.ends = append(s.ends, m)
		}
	}
	for _, r := range e.rows {
		if r.task == t {
			s.rows = append(s.rows, r)
		}
	}
	return s
}

// judge holds the evidence to the rules, and counts what it saw.
func (e *evidence) judge(total tally) (found []violation) {
	blame := func(rule string, details ...string) {
		for _, detail := range slices.DeleteFunc(details, func(d string) bool { return d == "" }) {
			found = append(found, violation{rule, detail})
		}
	}
	blame(unhealed, append(e.crashes, e.stuck)...)
	blame(differ, e.disagreement)
	blame(littered, e.litter...)
	for _, r := range e.earlier {
		if !slices.Contains(e.rows, r) {
			blame(lost, fmt.Sprint("an earlier round had ", r))
		}
	}
	for _, m := range e.marks {
		if m.event == "saw" {
			total[m.detail]++
		}
		if rule, bad := map[string]string{"clash": twoHolders, "garbled": untrue, "stranger": stranger}[m.event]; bad {
			blame(rule, fmt.Sprint(m))
		}
	}
	for _, o := range e.orders {
		for _, t := range o.each() {
			s := e.story(o, t)
			s.count(total)
			for _, rule := range s.broken(e) {
				blame(rule, s.String())
			}
		}
	}
	return found
}

func (s story) count(total tally) {
	if s.order.id == "" {
		total["jobs refused or unanswered"]++
		return
	}
	total["jobs acknowledged"]++
	total["attempts"] += len(s.starts)
	if len(s.rows) > 0 {
		total["requeues"] += len(s.rows) - 1
		total["ended "+s.last().state]++
	}
}

func (s story) last() row { return s.rows[len(s.rows)-1] }

// broken lists the rules that a task breaks. One that was not acknowledged need not exist, but if it does they all hold.
func (s story) broken(e *evidence) (rules []string) {
	switch o := s.order; {
	case len(s.rows) == 0 && o.id == "" && len(s.starts) == 0:
		return nil
	case len(s.rows) == 0 || o.id != "" && s.last().id != o.id:
		return []string{lost}
	}
	for rule, holds := range map[string]bool{
		twice: s.ranOnceEach(), untrue: s.endedTruly(e), tooEarly: s.waited(e), stranger: s.last().user == s.order.user,
		needless: !e.gentle || len(s.rows) == 1 && s.last().state != "NODE_FAIL",
	} {
		if !holds {
			rules = append(rules, rule)
		}
	}
	return rules
}

// ranOnceEach reports whether every start is that of another attempt on record, all under one id.
func (s story) ranOnceEach() bool {
	if slices.ContainsFunc(s.rows[:len(s.rows)-1], func(r row) bool { return r.state != "NODE_FAIL" && r.state != "REQUEUED" }) {
		return false
	}
	seen := map[int]bool{}
	for _, start := range s.starts {
		if seen[start.restarts] || start.restarts >= len(s.rows) {
			return false
		}
		seen[start.restarts] = true
	}
	return !slices.ContainsFunc(s.rows, func(r row) bool { return r.id != s.last().id }) && (!s.order.noRequeue || len(s.starts) <= 1)
}

// endedTruly reports whether the last record is what the job itself says, or has a cause that the test gave it.
func (s story) endedTruly(e *evidence) bool {
	last, o := s.last(), s.order
	if !o.cancelledAt.IsZero() && last.state != "CANCELLED" && !slices.ContainsFunc(s.ends, func(m mark) bool { return m.at.Before(o.cancelledAt) }) {
		return false
	}
	switch last.state {
	case "COMPLETED", "FAILED":
		return (last.state == "COMPLETED") == (last.exit == "0:0") && slices.ContainsFunc(s.ends, func(end mark) bool {
			return end.detail+":0" == last.exit && !slices.ContainsFunc(s.starts, func(start mark) bool { return start.restarts > end.restarts })
		})
	case "CANCELLED":
		return o.cancelled || o.after != nil && !e.completed(o.after)
	}
	return last.state == "NODE_FAIL" && o.noRequeue
}

func (e *evidence) completed(o *order) bool {
	s := e.story(o, o.each()[0])
	return len(s.rows) > 0 && strings.HasPrefix(s.last().state, "COMPLETED")
}

// waited reports whether the task started only after the job that it depends on had said that it succeeded.
func (s story) waited(e *evidence) bool {
	before := s.order.after
	if before == nil || len(s.starts) == 0 {
		return true
	}
	ends := e.story(before, before.each()[0]).ends
	return e.completed(before) && slices.ContainsFunc(ends, func(end mark) bool { return end.at.Before(s.starts[0].at) })
}
