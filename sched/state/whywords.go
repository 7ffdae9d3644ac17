package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
	"sitebox/sched/plan"
)

// because puts the reason of a waiting job, as its view has it, into a sentence or two. It makes no pass.
func (s *State) because(job *api.Job, now api.Time, reasons plan.Reasons) string {
	r := s.jobs[job.ID]
	switch {
	case r == nil || job.State != api.Pending:
		return ""
	case job.Hold != 0:
		return heldBecause(r)
	case len(job.Depends) > 0:
		return s.dependsBecause(job)
	case job.Reason == plan.BeginTime:
		return "It may not start for another " + units.FormatRoughly(job.Spec.Begin.Sub(now)) + ", because of its --begin."
	}
	return cmp.Or(sentence(reasons(r.class).Detail), s.partitionBecause(job), s.reservedBecause(job, now), s.roomBecause(job))
}

// sentence gives a phrase its full stop.
func sentence(phrase string) string {
	if phrase == "" {
		return ""
	}
	return "It waits because " + strings.TrimSuffix(phrase, ".") + "."
}

func heldBecause(r *record) string {
	release := fmt.Sprintf("`scontrol release %d`", r.ID)
	if r.Array.ID != 0 {
		release = fmt.Sprintf("`scontrol release '%s'`", r.Ref())
	}
	switch {
	case r.RequeueHeld:
		return "It was put back in the queue and held: " + release + " lets it run again."
	case r.Hold == api.HeldByAdmin:
		return "An administrator holds it, and only one can let it go, with " + release + "."
	}
	return "It is held: " + release + " lets it go."
}

func (s *State) dependsBecause(job *api.Job) string {
	const named = 5
	var parts []string
	failed := hopeless(job)
	for _, d := range job.Depends {
		if d.Failed == failed {
			parts = append(parts, s.condition(job, d))
		}
	}
	if len(parts) > named {
		parts = append(parts[:named], units.Count(len(parts)-named, "more condition"))
	}
	joint := " and "
	if job.AnyDepends {
		joint = " or "
	}
	if failed {
		return fmt.Sprintf("It will never start: it needed %s, and that can no longer be. Cancel it, or free it with `scontrol update JobId=%d Dependency=`.",
			strings.Join(parts, joint), job.Ref().ID)
	}
	return "It waits for " + strings.Join(parts, joint) + "."
}

// condition words a dependency, so as to follow "waits for".
func (s *State) condition(job *api.Job, d api.Dependency) string {
	other := "job " + d.On.String()
	if r := s.jobs[d.On.ID]; r != nil && r.Array.ID == 0 {
		other += " (now " + r.State.String() + ")"
	}
	switch {
	case d.Kind == singleton:
		return fmt.Sprintf("%s's earlier jobs named %q to end", job.User.Name, job.Spec.Name)
	case d.Kind == after && d.Delay > 0:
		return units.FormatRoughly(d.Delay) + " to pass from the start of " + other
	case d.Kind == after:
		return other + " to start"
	case d.Kind == afterOK:
		return other + " to succeed"
	case d.Kind == afterNotOK:
		return other + " to fail"
	case d.Kind == afterCorr:
		return "the matching task of " + other + " to succeed"
	}
	return other + " to end"
}

func (s *State) partitionBecause(job *api.Job) string {
	name := job.Spec.Partitions[0]
	switch p := s.Config.Settings.Partition(name); {
	case p == nil && job.Reason == plan.PartitionInactive:
		return fmt.Sprintf("Its partition, %s, is no more: move it with `scontrol update JobId=%d Partition=NAME`.", name, job.Ref().ID)
	case p == nil:
	case job.Reason == plan.PartitionInactive || job.Reason == plan.PartitionDown:
		return fmt.Sprintf("Partition %s is %s, and starts no jobs until an administrator brings it up.", name, p.State)
	case job.Reason == plan.PartitionTimeLimit:
		return fmt.Sprintf("It asks for %s, and partition %s allows %s: `scontrol update JobId=%d TimeLimit=%[3]s` shortens it.",
			units.FormatTimeLimit(job.TimeLimit), name, units.FormatTimeLimit(plan.MaxTime(p)), job.Ref().ID)
	case job.Reason == plan.PartitionNodeLimit:
		return fmt.Sprintf("Partition %s does not allow a job as many or as few nodes as it needs: `scontrol show partition %[1]s` has the bounds.", name)
	}
	return ""
}

func (s *State) reservedBecause(job *api.Job, now api.Time) string {
	name := job.Spec.Need.Reservation
	leave := fmt.Sprintf("`scontrol update JobId=%d ReservationName=` lets it run outside.", job.Ref().ID)
	switch r := s.reservation(name, now); {
	case job.Reason == plan.ReservationDeleted:
		return "Its reservation, " + name + ", has ended: " + leave
	case job.Reason == plan.ReservationAccess:
		return "Reservation " + name + " is no longer for its user or account: " + leave
	case job.Reason == plan.Reservation && r != nil:
		from, _ := r.Window(now)
		return "Its reservation, " + name + ", begins in " + units.FormatRoughly(from.Sub(now)) + ": " + leave
	case job.Reason == plan.Maintenance:
		return "Its nodes are reserved for maintenance, now or before its time limit would end: `sinfo -T` says when."
	case job.Reason == plan.ReservedForOthers:
		return "The nodes that it names are reserved, now or before its time limit would end: `sinfo -T` says when."
	}
	return ""
}

func (s *State) roomBecause(job *api.Job) string {
	switch job.Reason {
	case "":
		return "The scheduler is about to look at it."
	case plan.Resources:
		if job.Forecast.Where == nil {
			return "What it needs is not to be had at present."
		}
		return "It is next in line, and what it needs is not free."
	case plan.Priority:
		return "Other jobs are ahead of it for the nodes that it could use."
	case plan.ArrayTaskLimit:
		return fmt.Sprintf("Its array may run only %s at once: `scontrol update JobId=%d ArrayTaskThrottle=N` changes that.",
			units.Count(job.Array.Throttle, "task"), job.Array.ID)
	case plan.Licenses:
		return s.licensesBecause(job)
	case plan.BadConstraints:
		return "No node of its partition has what it asks for any more: change the request, or cancel the job."
	case plan.NodesDown:
		return "The nodes that could run it are out of service: `sinfo -R` says why."
	}
	if names, ok := strings.CutPrefix(job.Reason, plan.NodeNotAvailable+", UnavailableNodes:"); ok {
		return "It asks for " + names + " by name, which is out of service: `sinfo -R` says why."
	}
	return cmp.Or(s.barredBecause(job), "Its reason is "+job.Reason+".")
}

func (s *State) licensesBecause(job *api.Job) string {
	var parts []string
	for name, count := range api.Counts(job.Spec.Need.Licenses) {
		parts = append(parts, fmt.Sprintf("%d of %s, of which the site has %d and jobs hold %d", count, name, s.Config.Settings.Licenses[name], s.licenses[name]))
	}
	return "It waits for licences, which may also be reserved or booked for a job ahead: it needs " + strings.Join(parts, "; and ") + "."
}

func (s *State) barredBecause(job *api.Job) string {
	bars := s.withSight(s.bars(), func(string) bool { return true })(job)
	names := slices.DeleteFunc(slices.SortedFunc(maps.Keys(bars), hostlist.Compare), func(name string) bool { return bars[name].Reason != job.Reason })
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("It is kept off %s: %s.", hostlist.Fold(names), strings.TrimSuffix(bars[names[0]].Why, "."))
}
