package plan

import "sitebox/internal/api"

// Reasons says why a class waits. It is not safe for concurrent use.
type Reasons func(*Class) Wait

// Reasons answers for one instant. It works out the reason of a class that was left out when asked for it.
func (w *Waits) Reasons(now api.Time) Reasons {
	var behind *pass
	var last *Class
	var wait Wait
	return func(class *Class) Wait {
		if tried, ok := w.Tried[class]; ok || !w.partial || class == nil {
			return tried
		}
		if behind == nil {
			site, queue := w.Current()
			behind = newPass(site, queue, now)
		}
		if class != last {
			last, wait = class, behind.reasonFor(class)
		}
		return wait
	}
}

// reasonFor is try for a class that was not worth one, in a pass that does nothing else.
func (p *pass) reasonFor(class *Class) Wait {
	defer p.calendar.spare.turns.reset()
	t := p.newTurn(class)
	wait := Wait{First: t.jobs[0].ID}
	if begin := t.jobs[0].Spec.Begin; begin > p.now {
		wait.Reason, wait.Start = BeginTime, begin
	} else if t.room <= 0 {
		wait.Reason = ArrayTaskLimit
	}
	for ; wait.Reason == "" && len(t.ranks) > 0; t.ranks = t.ranks[1:] {
		asks, refusal := p.permitted(t)
		switch options := p.open(t, asks); {
		case options == nil && refusal != nil:
			wait.Reason, wait.Detail = refusal.Reason, refusal.Detail
		case options == nil:
			wait.Reason = t.unfit
		case !p.calendar.licensed(class.Demand, p.now, p.now+1):
			wait.Reason = Licenses
		default:
			wait.Reason = Priority
		}
	}
	p.qualify(t, &wait)
	return wait
}
