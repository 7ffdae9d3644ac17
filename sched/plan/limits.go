package plan

import (
	"cmp"
	"slices"
	"time"

	"sitebox/sched/policy"
)

// permitted returns, for the partitions of this turn in which the limits let a job start at its least size, what it asks.
// With none, it says why.
func (p *pass) permitted(t *turn) (asks []policy.Ask, refusal *policy.Refusal) {
	job := t.jobs[0]
	for _, name := range job.Spec.Partitions {
		if p.judge.Rank(job, name) != t.ranks[0] {
			continue
		}
		ask := policy.Ask{Job: job, Partition: name, Limit: job.TimeLimit, Licenses: t.class.Demand.Licenses}
		if part := p.site.partition(name); part != nil {
			ask.Limit = p.shorten(job.Spec, TimeLimit(job.Spec, part.Partition))
		}
		var why *policy.Refusal
		if ask.Limit, why = p.judge.Allow(ask); why == nil {
			asks = append(asks, ask)
		} else if refusal == nil || refusal.Lasting && !why.Lasting {
			refusal, t.refused = why, ask
		}
	}
	return asks, refusal
}

// open returns the turn's options that the limits leave it, each as narrow and as short as they make it.
func (p *pass) open(t *turn, asks []policy.Ask) (options []option) {
	job := t.jobs[0]
	if t.options == nil && t.unfit == "" {
		t.options, t.unfit = p.options(job, t.class.Demand)
	}
	for _, o := range t.options {
		at := slices.IndexFunc(asks, func(a policy.Ask) bool { return a.Partition == o.partition })
		if at < 0 {
			continue
		}
		o.limit = min(o.limit, asks[at].Limit)
		if allows := p.judge.Confined(job, o.partition); allows != nil {
			o.nodes = slices.DeleteFunc(slices.Clone(o.nodes), func(n int) bool { return !allows(p.site.Nodes[n].Name) })
		}
		if !p.judge.Measures(job, o.partition) {
			options = append(options, o)
			continue
		}
		for _, typed := range p.byType(o, asks[at]) {
			options = append(append(options, typed), p.byKind(typed)...)
		}
	}
	return options
}

// byType keeps a job that would take any GPU to the types that the limits still allow it, if they rule some out.
func (p *pass) byType(o option, ask policy.Ask) []option {
	if o.demand.need.GPUType != "" || o.demand.least.gpus == 0 || !p.judge.CountsTypes(ask) {
		return []option{o}
	}
	var types []string
	for _, n := range o.nodes {
		for _, gpu := range p.site.Nodes[n].Hardware.GPUs {
			if gpu.Type != "" && !slices.Contains(types, gpu.Type) {
				types = append(types, gpu.Type)
			}
		}
	}
	var left []option
	ruledOut := false
	for _, ask.GPUType = range types {
		typed := o
		typed.demand = new(*o.demand)
		typed.demand.need = new(*o.demand.need)
		typed.demand.need.GPUType = ask.GPUType
		if _, refusal := p.judge.Allow(ask); refusal != nil {
			ruledOut = true
		} else if typed.demand.possible(p.site, o.nodes, asItIs) {
			left = append(left, typed)
		}
	}
	if !ruledOut || left == nil {
		return []option{o}
	}
	return left
}

// placed returns what a job would hold on some seats, if the limits allow that too. Otherwise the turn notes why not.
func (p *pass) placed(t *turn, o option, seats []seat, limit time.Duration) (ask policy.Ask, ok bool) {
	d := t.class.Demand
	ask = policy.Ask{Job: t.jobs[0], Partition: o.partition, Limit: limit, Shares: p.calendar.shares(d, seats), Licenses: d.Licenses}
	var refusal *policy.Refusal
	if ask.Limit, refusal = p.judge.Allow(ask); refusal == nil {
		refusal = p.judge.Delays(ask)
	}
	if refusal != nil {
		t.refusal, t.refused = cmp.Or(t.refusal, refusal), ask
	}
	return ask, refusal == nil
}

// refuse records that a limit holds a class back.
func (p *pass) refuse(t *turn, refusal *policy.Refusal, wait *Wait) {
	if wait.Reason, wait.Detail = refusal.Reason, refusal.Detail; !refusal.Lasting {
		p.keepPlace(t, wait)
		p.hinder(t, t.refused)
	}
}

// hinder notes a job that waits only because others run. If it is overdue, it counts against the limits
// from here on, or smaller jobs could take whatever came free under them for ever.
func (p *pass) hinder(t *turn, ask policy.Ask) {
	if job := t.jobs[0]; policy.Protected(job) {
		p.hindered = append(p.hindered, job)
	}
	if t.overdue != 0 && len(t.ranks) == 1 {
		p.judge.Claim(ask)
	}
}
