package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/units"
	"sitebox/internal/wire"
	"sitebox/sched/plan"
	"sitebox/sched/policy"
)

const (
	badAccount = "Invalid account or account/partition combination specified"
	badQOS     = "Invalid qos specification"
	overLimit  = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)

// admitAccount fills in a job's account and QOS, and checks that its user may have them.
// An operator may put any job under any QOS.
func (s *State) admitAccount(spec *api.Spec, user api.User, anyQOS bool) error {
	b, required := s.book(), s.Config.Settings.Rules.RequireAccount && !user.Admin
	if spec.Account = cmp.Or(spec.Account, b.DefaultAccount(user.Name, required)); !b.Open() {
		spec.Account = strings.ToLower(spec.Account)
	}
	member, belongs := b.Member(user.Name, spec.Account)
	own := b.AccountsOf(user.Name)
	switch {
	case required && len(own) == 0:
		return invalid(badAccount, "%s is in no account: ask for `sacctmgr add user %[1]s account=NAME`", user.Name)
	case !belongs || required && !slices.Contains(own, spec.Account):
		return invalid(badAccount, "%s is not in the account %.40q: `sacctmgr show assoc user=%[1]s` lists theirs", user.Name, spec.Account)
	case b.Accounts.Get(spec.Account) == nil:
		member, _ = b.Member(user.Name, b.Charged(spec.Account))
	}
	terms := b.Inherit(member.Terms, spec.Account)
	spec.QOS = cmp.Or(strings.ToLower(spec.QOS), terms.FallbackQOS())
	if !slices.Contains(terms.QOS, spec.QOS) && (!anyQOS || b.QOS.Get(spec.QOS) == nil) {
		return invalid(badQOS, "in the account %s, %s may use --qos with: %s", spec.Account, user.Name, strings.Join(terms.QOS, ", "))
	}
	return nil
}

// checkRules refuses a submission that breaks one of the site's rules.
func (s *State) checkRules(spec *api.Spec) error {
	if s.Config.Settings.Rules.RequireMemory && spec.Need.MemoryPer == 0 {
		return ruleBroken("Memory specification can not be satisfied", "this site requires --mem, --mem-per-cpu or --mem-per-gpu")
	}
	return s.checkTimeRules(spec)
}

func (s *State) checkTimeRules(spec *api.Spec) error {
	rules := &s.Config.Settings.Rules
	switch longest := rules.InteractiveTime.Std(); {
	case rules.RequireTime && (spec.TimeLimit == 0 || spec.TimeLimit == units.Unlimited):
		return ruleBroken("Time limit specification required, but not provided", "this site requires a limit, such as --time=2:00:00")
	case spec.Interactive && longest > 0 && cmp.Or(spec.TimeMin, spec.TimeLimit) > longest:
		return ruleBroken(badTimeLimit, "an interactive job may run for "+units.FormatTimeLimit(longest)+": ask for less, or use sbatch")
	}
	return nil
}

// ruleBroken puts the rule where scripts see it too, as a site's own filter would in Slurm.
func ruleBroken(text, rule string) error {
	return &wire.Error{Code: wire.Invalid, Text: text, Lead: rule}
}

// closedTo says why a user may not submit a job to a partition, if so.
func (s *State) closedTo(p *settings.Partition, spec *api.Spec, user api.User, now api.Time) error {
	listed := slices.Contains(p.AllowUsers, user.Name) || slices.ContainsFunc(user.Groups, func(g string) bool { return slices.Contains(p.AllowGroups, g) })
	if allowed := slices.Concat(p.AllowUsers, p.AllowGroups); len(allowed) > 0 && !listed && !user.Admin {
		return invalid("User's group not permitted to use this partition", "partition %s is for: %s", p.Name, strings.Join(allowed, ", "))
	}
	switch refusal := s.judge(now).Barred(spec, p.Name); {
	case refusal == nil:
		return nil
	case refusal.Reason == policy.QOSNotAllowed:
		return invalid(badQOS, "%s", refusal.Detail)
	default:
		return invalid(badAccount, "%s", refusal.Detail)
	}
}

// ask returns what a waiting job asks of a partition. That of a requeued one may have gone.
func (s *State) ask(job *api.Job, partition string) policy.Ask {
	p := cmp.Or(s.Config.Settings.Partition(partition), &settings.Partition{})
	licenses, _ := plan.ParseLicenses(job.Spec.Need.Licenses) // checked at submission
	return policy.Ask{Job: job, Partition: partition, Limit: plan.TimeLimit(job.Spec, p), Licenses: licenses}
}

// timeLimit returns the limit shown for a job that waits.
func (s *State) timeLimit(job api.Job, spec *api.Spec, now api.Time) time.Duration {
	job.Spec = spec
	return s.judge(now).TimeLimit(s.ask(&job, spec.Partitions[0]))
}

// checkLimits refuses a job that there is no room for in the queue, or that could never start where a QOS denies
// such jobs. Of any other that could never start, it warns. If the job is in the queue already, was is its old form.
func (s *State) checkLimits(job, was *api.Job, now api.Time) (notices []string, err error) {
	judge := s.judge(now)
	if refusal := judge.Submit(job, was, s.tasks); refusal != nil {
		return nil, violation(refusal)
	}
	for _, name := range job.Spec.Partitions {
		_, refusal := judge.Allow(s.ask(job, name))
		switch {
		case refusal == nil || !refusal.Lasting:
			return nil, nil
		case judge.Denies(job, name):
			err = violation(refusal)
		default:
			notices = append(notices, refusal.Detail+": it will wait until that changes")
		}
	}
	if notices != nil {
		return notices, nil
	}
	return nil, err
}

func violation(refusal *policy.Refusal) *wire.Error {
	return &wire.Error{Code: wire.Invalid, Lead: refusal.Reason, Text: overLimit, Hint: refusal.Detail}
}

// Counted reports whether a limit on submitted jobs bears on an admitted one. Such jobs must be admitted and committed one at a time.
func (s *State) Counted(sub *Submission, now api.Time) bool { return s.judge(now).Counts(&sub.Job) }
