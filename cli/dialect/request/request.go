// Package request holds what qsub is asked for in either dialect, and makes a submission of it.
//
// A dialect's tables fill a Request in, from the script's directives and then
// from the arguments. What sbatch can say too goes straight into the jobopt.Options.
package request

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// Request is one use of qsub.
type Request struct {
	*jobopt.Options
	Console *console.Console
	Manual  *console.Manual
	// Site describes the cluster. It may be called often.
	Site func() (api.SiteInfo, error)

	// Marker starts a directive. If it is empty, a script has none.
	Marker string
	// Operands are the script, or the Command, with its arguments.
	Operands []string
	Command  bool

	// Array is a list of indices, with %N for the most that may run at once.
	Array string
	// Stdout and Stderr are as typed.
	Stdout, Stderr string
	Shell          string
	// Variables are NAME=value. AllVariables passes the caller's whole environment beneath them.
	Variables    []string
	AllVariables bool

	Wait, Interactive bool
	// ForSlurm is set where sbatch reads a script that has #SBATCH lines too. Such a script must run as it does under Slurm.
	ForSlurm bool

	// masks pairs each list of -v with its names alone, since an environment must not enter the history.
	masks []string
}

// Base returns the request itself, for whoever holds a dialect that embeds it.
func (r *Request) Base() *Request { return r }

// Shared returns the options that are the same in both dialects.
func (r *Request) Shared() []getopt.Option {
	s := &r.Spec
	return []getopt.Option{
		getopt.New("-N=NAME", "the job's name", r.setName),
		getopt.New("-A -P=NAME", "the account or project to record", getopt.String(&s.Account)),
		getopt.New("-o=PATH", "the file for standard output, or a directory for NAME.oID", getopt.String(&r.Stdout)),
		getopt.New("-e=PATH", "the same for standard error, and NAME.eID", getopt.String(&r.Stderr)),
		getopt.New("-v=NAME[=VALUE],...", "give the job these variables", r.addVariables),
		getopt.New("-V", "give the job all of this environment, in place of a login shell's", getopt.Flag(&r.AllVariables)),
		getopt.New("-h", "wait for qrls", getopt.Flag(&r.Hold)),
		getopt.New("-a=[[CC]YY]MMDDhhmm[.SS]", "start no earlier; without its date, the time is the next such", func(text string) (err error) {
			s.Begin, err = ParseInstant(text, r.Console.Clock().Now)
			return err
		}),
		getopt.New("-p=N", "a priority below 0 puts the job behind others", r.setPriority),
		getopt.New("-r=y|n", "whether the job may run again if its node fails", func(text string) error {
			again, err := jobopt.ParseYes(text)
			s.NoRequeue = !again
			return err
		}),
		getopt.New("-m=EVENTS", "send mail at the beginning (b), the end (e) or a failure (a)", r.setMail),
		getopt.New("-M=ADDRESS", "where that mail goes", getopt.String(&s.MailUser)),
		getopt.New("-C=MARKER", "what starts a directive", getopt.String(&r.Marker)),
		r.Ignore("-c=WHEN", "jobs are not checkpointed"),
	}
}

// Ignore makes an option, or a resource, that changes nothing, and tells a terminal so.
func (r *Request) Ignore(spec, why string) getopt.Option {
	option := getopt.Ignore(spec, why)
	option.Set = func(string) error {
		r.Notice(fmt.Sprintf("%s has no effect: %s", option.Name(), why))
		return nil
	}
	return option
}

func (r *Request) setName(name string) error {
	if strings.Contains(name, "/") {
		return fmt.Errorf("%.40q has a slash, and the job's files are named after it", name)
	}
	r.Spec.Name = name
	return nil
}

func (r *Request) setPriority(text string) error {
	var priority int
	if getopt.Int(&priority, -math.MaxInt32)(text) != nil {
		return fmt.Errorf("%.40q is not a whole number", text)
	}
	if r.Spec.Nice = max(0, -priority); priority > 0 {
		r.Notice("-p above 0 has no effect: lower the priority of the other jobs")
	}
	return nil
}

func (r *Request) setMail(letters string) (err error) {
	events := map[rune]string{'b': "BEGIN", 'e': "END", 'a': "FAIL", 'f': "FAIL", 'j': "ARRAY_TASKS", 'n': "", 'p': "", 's': "", ',': ""}
	var list []string
	for _, letter := range letters {
		event, known := events[letter]
		if !known {
			return fmt.Errorf("%.40q is not made of b (begin), e (end) and a (abort), or n (none)", letters)
		}
		list = append(list, event)
	}
	r.Spec.MailType, err = jobopt.ParseMailTypes(strings.Join(list, ","))
	return err
}

// addVariables reads -v. A name alone takes the caller's value, and passes nothing if there is none.
func (r *Request) addVariables(list string) error {
	var names []string
	for _, entry := range splitQuoted(list) {
		name, _, valued := strings.Cut(entry, "=")
		names = append(names, name)
		if name == "" {
			return fmt.Errorf("%.40q has no name before its =", entry)
		}
		if value, set := r.Console.LookupEnv(name); valued {
			r.Variables = append(r.Variables, entry)
		} else if set {
			r.Variables = append(r.Variables, name+"="+value)
		} else {
			r.Notice(fmt.Sprintf("-v names %s, which is not set; quote a value that has a comma twice, as in -v \"A='1,2'\"", name))
		}
	}
	if strings.Contains(list, "=") {
		r.masks = append(r.masks, list, strings.Join(names, ",")+"=...")
	}
	return nil
}

// StartsWithOption reports whether a line has a hyphen, typeset or not, first after its marker.
func StartsWithOption(d script.Directive) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(d.Text))
	return unicode.Is(unicode.Dash, first)
}

// Apply applies the directives that count, and gives advice about the first that does not.
func (r *Request) Apply(directives []script.Directive) error {
	marker := r.Marker
	if i := slices.IndexFunc(directives, func(d script.Directive) bool { return d.Skipped != "" }); i >= 0 {
		r.Notice(fmt.Sprintf("line %d: this %s line does not count, because %s", directives[i].Line, marker, directives[i].Skipped))
	}
	for _, d := range directives {
		if d.Skipped != "" {
			continue
		}
		if err := r.applyLine(d.Text); err != nil {
			if err := r.Excuse(fmt.Errorf("line %d: %w", d.Line, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Excuse returns a fault in the directives or, ForSlurm, makes advice of it.
func (r *Request) Excuse(fault error) error {
	if fault == nil || !r.ForSlurm {
		return fault
	}
	r.Notice(fmt.Sprintf("passing over part of the %s lines: %v", r.Marker, fault))
	return nil
}

func (r *Request) applyLine(line string) error {
	if len(line) > api.MaxSpec {
		return fmt.Errorf("a directive may be no longer than %d KiB", api.MaxSpec>>10)
	}
	words, err := script.Words(line)
	if err != nil {
		return err
	}
	stray, err := r.Manual.Parse(words)
	switch {
	case errors.Is(err, getopt.ErrHelp):
		return errors.New("help is for the command line")
	case err == nil && len(stray) > 0:
		return fmt.Errorf("%.40q is not an option: quote a value that has spaces, put none in a list, and start a comment with #", stray[0])
	}
	return err
}
