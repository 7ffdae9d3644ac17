package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/sched/policy"
)

// watched is the name of the jobs that a quiet story tells of.
const watched = "watch"

// stream is a submission that repeats.
type stream struct {
	options
	next api.Time
}

// doPolicy has the verbs for sharing a site. A limit is written as GrpTRES:cpu=4 or MaxJobsPerUser=2.
func (s *story) doPolicy(verb string, words []string, o options) (known bool) {
	switch verb {
	case "account":
		s.write(func(b *book.Book) {
			b.Accounts.Put(book.Account{Name: words[0], Parent: cmp.Or(o["parent"], book.Root), Terms: o.terms()})
		})
	case "user":
		s.write(func(b *book.Book) {
			b.Members.Put(book.Member{User: words[0], Account: o["account"], Terms: o.terms()})
			b.Users.Put(book.User{Name: words[0], DefaultAccount: o["account"]})
		})
	case "qos":
		s.write(func(b *book.Book) {
			b.QOS.Put(book.QOS{Name: words[0], Priority: o.number("priority"), Limits: o.limits(), Preempt: getopt.Split(o["preempt"]),
				PreemptMode: settings.PreemptMode(o["mode"]), GraceTime: o.span("grace"), ExemptTime: o.span("exempt")})
			q := b.QOS.Get(words[0])
			for _, flag := range o.list("flags") {
				q.Flags = append(q.Flags, book.Flag(flag))
			}
			if factor, err := strconv.ParseFloat(o["factor"], 64); err == nil {
				q.UsageFactor = new(int(1000 * factor))
			}
			b.Accounts.Get(book.Root).QOS = b.QOS.Keys()
		})
	case "partition":
		config := s.Config
		config.Settings.Partitions = append(slices.Clone(config.Settings.Partitions), settings.Partition{Name: words[0], Nodes: settings.AllNodes, State: settings.Up})
		s.commit(Command{Configure: &config})
		for _, word := range words[1:] {
			key, value, _ := strings.Cut(word, "=")
			s.set("partition."+words[0]+"."+key, value)
		}
	case "every":
		o["every"] = words[0]
		s.streams = append(s.streams, &stream{o, s.now})
	case "quiet":
		s.quiet = true
	case "report":
		s.report()
	default:
		return false
	}
	return true
}

func (s *story) write(change func(*book.Book)) {
	if err := s.editBook(root, change); err != nil {
		s.t.Fatal(err)
	}
}

func (o options) terms() book.Terms {
	shares := max(1, o.number("shares"))
	if o["shares"] == "parent" {
		shares = book.ParentShares
	}
	return book.Terms{Shares: &shares, Limits: o.limits(), DefaultQOS: o["qos"]}
}

func (o options) limits() (limits book.Limits) {
	for key := range o {
		if name, of, _ := strings.Cut(key, ":"); (book.Limit{Name: name}).Order() >= 0 {
			limits = limits.With(book.Limit{Name: name, Of: of, Value: int64(o.number(key))})
		}
	}
	return limits
}

// pass lets time go by, with the streams submitting as they fall due.
func (s *story) pass(d time.Duration) {
	for end := s.now.Add(d); ; {
		next := end
		for _, st := range s.streams {
			if st.next <= s.now {
				s.submit(st.options)
				st.next = s.now.Add(st.span("every"))
			}
			next = min(next, st.next)
		}
		if s.advance(next.Sub(s.now), s.tell); next == end {
			return
		}
	}
}

// followed lists the jobs in the queue that the story tells of.
func (s *story) followed() []api.Job {
	if !s.quiet {
		return s.queueNow()
	}
	var refs []api.Ref
	for key, n := range s.namesakes {
		if key.name == watched {
			for id := range n.begun {
				refs = append(refs, api.Ref{ID: id})
			}
			for _, r := range n.waiting {
				refs = append(refs, api.Ref{ID: r.ID})
			}
		}
	}
	if refs == nil {
		return nil
	}
	jobs, _ := s.Jobs(&api.JobQuery{Filter: api.Filter{Jobs: refs}}, root, s.now, s.waits)
	return jobs
}

func (s *story) clock(t api.Time) string {
	if days := t.Sub(epoch) / (24 * time.Hour); s.quiet {
		return fmt.Sprintf("day %2d %s", days, clock(t.Add(-days*24*time.Hour)))
	}
	return clock(t)
}

// report tells who has had what part of the CPUs and GPUs since the last report.
func (s *story) report() {
	report := policy.NewReport(api.Period{From: s.reported, To: s.now}, s.Config.Settings.Priority, s.now)
	for job := range s.RunningJobs() {
		report.Add(job)
	}
	for i := range s.history {
		report.Add(&s.history[i])
	}
	used := map[string]api.Use{}
	for _, row := range report.Rows().Rows {
		used[row.User] = used[row.User].Plus(row.Used)
	}
	var cpus, gpus float64
	for _, n := range s.nodeOrder {
		length := float64(s.now - s.reported)
		cpus, gpus = cpus+length*float64(n.Hardware.CPUs()), gpus+length*float64(len(n.Hardware.GPUs))
	}
	var parts []string
	for _, user := range slices.Sorted(maps.Keys(used)) {
		part := fmt.Sprintf("%s %.0f%%", user, 100*float64(used[user].CPUs)/cpus)
		if used[user].GPUs > 0 {
			part += fmt.Sprintf(" and %.0f%% of the GPUs", 100*float64(used[user].GPUs)/gpus)
		}
		parts = append(parts, part)
	}
	s.sayf("CPU time since the last report: %s", strings.Join(parts, ", "))
	s.reported = s.now
}
