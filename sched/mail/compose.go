// Package mail puts letters into words, and hands them to an SMTP server, to sendmail or to a webhook.
//
// A job's name is its user's text. It is made into one line, and encoded wherever it could be read as anything else.
package mail

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/efficiency"
	"sitebox/internal/hostlist"
	"sitebox/internal/units"
	"sitebox/sched/state"
)

// Message is a letter in words.
type Message struct {
	// ID is the same on every try, so that a reader can fold one that came twice.
	ID   string
	Date time.Time
	// User is whose it is, and To as they typed it.
	User, To      string
	Subject, Text string
}

// Compose words a letter. Subjects are Slurm's, since people filter by them.
func Compose(letter state.Letter, cluster string) Message {
	m := Message{ID: fmt.Sprintf("%d.%d@%s.sitebox", letter.Serial, letter.At, cluster), Date: letter.At.Std()}
	if n := letter.Notice; n != nil {
		m.User, m.To, m.Subject, m.Text = n.To, n.To, line(n.Subject), n.Text
		return m
	}
	j := letter.Job
	m.User, m.To = j.User.Name, cmp.Or(j.Spec.MailUser, j.User.Name)
	m.Subject = fmt.Sprintf("Slurm %s Name=%s %s", title(letter), line(j.Spec.Name), news(letter))
	m.Text = body(letter, cluster)
	return m
}

// line makes text into one line of bounded length.
func line(text string) string {
	return fmt.Sprintf("%.200s", strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text))
}

func title(letter state.Letter) string {
	switch j := letter.Job; {
	case letter.WholeArray:
		return fmt.Sprintf("Array Summary Job_id=%d_* (%[1]d)", j.Array.ID)
	case j.Array.ID != 0:
		return fmt.Sprintf("Array Task Job_id=%s (%d)", j.Ref(), j.ID)
	default:
		return fmt.Sprint("Job_id=", j.ID)
	}
}

func ended(letter state.Letter) bool {
	return letter.Event == state.Ended || letter.Event == state.Failed
}

func news(letter state.Letter) string {
	j := letter.Job
	ran := "Run time " + units.FormatClock(j.Elapsed(letter.At))
	how := map[string]string{state.Ended: "Ended", state.Failed: "Failed"}[letter.Event]
	switch {
	case ended(letter) && letter.WholeArray && len(letter.Unsuccessful.Tasks) == 0:
		return how + ", COMPLETED, ExitCode [0-0]"
	case ended(letter) && letter.WholeArray:
		return fmt.Sprintf("%s, %d of %d tasks did not complete", how, letter.Unsuccessful.Tasks.Len(), j.Array.Count)
	case ended(letter):
		return fmt.Sprintf("%s, %s, %s, ExitCode %d", how, ran, j.State, j.Exit.Code)
	case letter.Event == state.Began:
		return "Began, Queued time " + units.FormatClock(max(0, j.Started.Sub(j.Submitted)))
	case letter.Event == state.Requeued:
		return "Requeued, " + ran
	case letter.Event == state.Unsatisfiable:
		return "Invalid dependency"
	case letter.Event == state.TimedOut:
		return "Reached time limit, " + ran
	}
	return fmt.Sprintf("Reached %s%% of time limit, %s", strings.TrimPrefix(letter.Event, state.TimedOut+"_"), ran)
}

func body(letter state.Letter, cluster string) string {
	j := letter.Job
	var b strings.Builder
	row := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s: %s\n", name, line(value))
		}
	}
	if letter.WholeArray && ended(letter) {
		row("Tasks", fmt.Sprint(j.Array.Count))
		row("Did not complete", letter.Unsuccessful.Tasks.String())
		fmt.Fprintf(&b, "`sacct -X -j %d` lists them all. The last to end was this one.\n\n", j.Array.ID)
	}
	row("Name", j.Spec.Name)
	row("Directory", j.Spec.WorkDir)
	row("Ran on", hostlist.Fold(j.Nodes()))
	row("Time limit", units.FormatTimeLimit(j.TimeLimit))
	row("Note", j.SystemComment)
	if ended(letter) {
		report := efficiency.Of(j, letter.At)
		b.WriteString("\n" + strings.Join(append(report.Lines(cluster), report.Advice()...), "\n") + "\n")
	}
	if j.State != api.Completed && j.State != api.Running {
		fmt.Fprintf(&b, "\n`sitebox why %s` says more.\n", j.Ref())
	}
	return b.String()
}
