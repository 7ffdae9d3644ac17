// Package sge speaks the dialect of Grid Engine.
package sge

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/cli/console"
	"sitebox/cli/dialect/jobid"
	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
)

// Qsub is a request in this dialect.
type Qsub struct {
	request.Request
	asked resources

	stdin string
	// soft makes wishes of the -l and -q that follow.
	soft                 bool
	join, terse, noShell bool
	throttle             int
	// after and afterTasks hold ids, names and patterns.
	after, afterTasks []string
	context           []string
}

// NewQsub returns a request of which nothing has been read, and which fills o in.
func NewQsub(c *console.Console, o *jobopt.Options, site func() (api.SiteInfo, error)) *Qsub {
	q := &Qsub{Request: request.Request{Options: o, Console: c, Site: site, Marker: "#$"}}
	q.Spec.NoRequeue, q.Spec.Append, q.asked.memory = true, true, map[string]api.MiB{}
	q.Manual = &console.Manual{Command: getopt.Command{
		Usage:      "qsub [OPTION...] [SCRIPT [ARGUMENT...]]",
		Summary:    "Submits a script, or standard input, as Grid Engine does. Options outrank the script's #$ lines.",
		WholeWords: true, StopAtOperand: true,
		Options: slices.Concat(q.Shared(), q.needOptions(), q.runOptions(), q.otherOptions()),
	}, Sections: func() []console.Section {
		return []console.Section{q.resources().Section("Resources of -l, beside the site's licences and the nodes' features")}
	}}
	return q
}

func yes(p *bool) getopt.Setter { return getopt.Parsed(p, jobopt.ParseYes) }

// more adds to a list, so that an option may be given many times.
func more(p *[]string) getopt.Setter {
	return func(list string) error {
		*p = append(*p, getopt.Split(list)...)
		return nil
	}
}

func (q *Qsub) runOptions() []getopt.Option {
	return []getopt.Option{
		getopt.New("-cwd", "start in this directory, and not at home; the job's files go where it starts", getopt.Assign(&q.Spec.WorkDir, ".")),
		getopt.New("-wd=DIRECTORY", "start in that one", getopt.String(&q.Spec.WorkDir)),
		getopt.New("-S=SHELL", "what runs the script, in place of its #! line or SHELL", q.SetShell),
		getopt.New("-b=y|n", "the operands are a command line, and not a script", yes(&q.Command)),
		getopt.New("-shell=y|n", "whether a shell reads that line", func(text string) error {
			wanted, err := jobopt.ParseYes(text)
			q.noShell = !wanted
			return err
		}),
		getopt.New("-i=PATH", "the file for standard input", getopt.String(&q.stdin)),
		getopt.New("-j=y|n", "send standard error to the file of standard output", yes(&q.join)),
		getopt.New("-t=FIRST[-LAST[:STEP]]", "run once for each SGE_TASK_ID, with files that end in .ID", getopt.Parsed(&q.Array, parseTasks)),
		getopt.New("-tc=N", "run N of those tasks at a time", getopt.Int(&q.throttle, 0)),
		getopt.New("-hold_jid=JOB,...", "wait until these have ended: ids, or names and patterns among your own jobs", more(&q.after)),
		getopt.New("-hold_jid_ad=JOB,...", "have each task wait until the same task of these arrays has succeeded", more(&q.afterTasks)),
		getopt.New("-sync=y|n", "return when the job has ended, with its exit status", yes(&q.Wait)),
		getopt.New("-terse", "print the job's id alone", getopt.Flag(&q.terse)),
		getopt.New("-verify", "say when and where the job would start, and submit nothing", getopt.Flag(&q.TestOnly)),
		getopt.New("-w=e|w|n|p|v", "p and v are -verify; a job that could never run is always refused", func(level string) error {
			if q.TestOnly = level == "p" || level == "v"; !q.TestOnly && !slices.Contains([]string{"e", "w", "n"}, level) {
				return fmt.Errorf("%.40q is not e, w, n, p or v", level)
			}
			return nil
		}),
		getopt.New("-ac -sc=NAME[=VALUE],...", "notes to keep with the job, as its comment", func(list string) error {
			q.context = jobenv.Set(q.context, getopt.Split(list)...)
			return nil
		}),
		getopt.New("-dc=NAME,...", "drop such notes", func(list string) error {
			q.context = jobenv.Unset(q.context, getopt.Split(list)...)
			return nil
		}),
	}
}

func (q *Qsub) otherOptions() []getopt.Option {
	return []getopt.Option{
		getopt.Ignore("-R=y|n", "a job near the head of the queue always has nodes kept for it"),
		getopt.Ignore("-clear", "there are no files of default options"),
		q.Ignore("-js=SHARE", "there are no tickets"),
		q.Ignore("-dl=TIME", "priorities do not rise with time"),
		q.Ignore("-binding=STRATEGY", "a job is held to the cores that it is given"),
		getopt.New("-now=n", "wait in the queue, as every job does", func(text string) error {
			if now, err := jobopt.ParseYes(text); !now {
				return err
			}
			return errors.New("use srun --immediate")
		}),
		getopt.Refuse("-ar=ID", "use sbatch --reservation"),
		getopt.Refuse("-ckpt=NAME", "jobs are not checkpointed"),
		getopt.Refuse("-masterq=QUEUE", "the script runs on the job's first node"),
		getopt.Refuse("-jsv=URL", "there are no verifiers"),
		getopt.Refuse("-pty=y|n", "use srun --pty"),
		getopt.Refuse("-@=FILE", "write the options as #$ lines"),
	}
}

func parseTasks(text string) (string, error) {
	if strings.ContainsAny(text, ",%") || strings.HasPrefix(text, "0-") || text == "0" {
		return "", fmt.Errorf("%.40q is not one range, from 1 up", text)
	}
	return request.ParseIndices(text)
}

// Parse reads the arguments.
func (q *Qsub) Parse(args []string) (err error) {
	q.soft = false
	q.Operands, err = q.Manual.Parse(args)
	return err
}

// Directives returns the script's #$ lines. They count wherever they stand, unless they are indented.
// One that has no option first, such as #$HOME/bin/old or #$Id$, is a comment.
func (q *Qsub) Directives(text []byte) (found []script.Directive) {
	if q.Marker == "" {
		return nil
	}
	lines := bytes.Split(text, []byte("\n"))
	for _, d := range script.Directives(text, q.Marker) {
		if !request.StartsWithOption(d) {
			continue
		}
		if bytes.HasPrefix(lines[d.Line-1], []byte(q.Marker)) {
			d.Skipped = ""
		} else if d.Skipped != "" {
			d.Skipped = "it is indented"
		}
		found = append(found, d)
	}
	return found
}

// Job returns the submission. Text is nil if there is no script.
func (q *Qsub) Job(args []string, text []byte) (api.Submission, error) {
	if err := q.settle(); err != nil {
		return api.Submission{}, err
	}
	job, err := q.Request.Job(jobenv.SGE, args, q.script(text))
	if err != nil {
		return job, err
	}
	if text == nil { // the arguments are in the script
		job.Context.Args = nil
	}
	if text == nil && q.noShell {
		job.Script, job.Context.Args = request.Exec(), q.Operands
	}
	return job, q.nameFiles(&job.Spec)
}

// script returns what the job runs. It lacks a #! line where -S, or the user's shell, is to supply one.
func (q *Qsub) script(text []byte) []byte {
	if text == nil {
		return []byte(strings.Join(q.Operands, " ") + "\n")
	}
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	interpreter, named := strings.CutPrefix(string(first), "#!")
	if named && q.Shell != "" && !slices.Contains(strings.Fields(interpreter), q.Shell) {
		return rest
	}
	return text
}

// settle works out what depends on several options.
func (q *Qsub) settle() error {
	if q.throttle > 0 && q.Array != "" {
		q.Array += fmt.Sprintf("%%%d", q.throttle)
	}
	q.Spec.Comment = strings.Join(q.context, ",")
	q.size()
	return cmp.Or(q.confine(), q.depend("afterany", q.after), q.depend("aftercorr", q.afterTasks))
}

func (q *Qsub) depend(kind string, jobs []string) error {
	site, err := q.Site()
	if err != nil {
		return err
	}
	for _, job := range jobs {
		refs, err := jobid.Resolve(q.Console, job, site.Settings.Cluster, api.Filter{Mine: true})
		if err != nil {
			return err
		}
		if len(refs) == 0 {
			q.Notice(fmt.Sprintf("you have no job called %s in the queue, so this one does not wait for it", job))
		}
		for _, ref := range refs {
			q.Dependency = strings.TrimPrefix(fmt.Sprintf("%s,%s:%s", q.Dependency, kind, ref), ",")
		}
	}
	return nil
}

func (q *Qsub) nameFiles(spec *api.Spec) error {
	names := q.Names(spec.SubmitDir)
	spec.WorkDir = q.StartDir(names)
	names.Dir, names.Symbols = spec.WorkDir, map[string]string{"JOB_ID": "%A", "JOB_NAME": "%x", "HOSTNAME": "%N", "TASK_ID": "undefined"}
	id := "%A"
	if q.Array != "" {
		id, names.Symbols["TASK_ID"] = "%A.%a", "%a"
	}
	var inErr, outErr, errErr error
	if q.stdin != "" {
		spec.Stdin, inErr = names.Pattern(q.stdin, "%x.i"+id)
	}
	if spec.Stdout, outErr = names.Pattern(q.Stdout, "%x.o"+id); !q.join {
		spec.Stderr, errErr = names.Pattern(q.Stderr, "%x.e"+id)
	}
	return cmp.Or(inErr, outErr, errErr)
}

// ID returns the name that Grid Engine gives a job, or some tasks of an array: 7 or 7.3.
func ID(ref api.Ref) string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%s", ref.ID, ref.Tasks.Stepped()), ".")
}

// Announce prints the job's id.
func (q *Qsub) Announce(job api.Submission, id api.JobID, _ string) {
	kind, label := "job", fmt.Sprint(id)
	if job.Array != "" {
		span, _, _ := strings.Cut(job.Array, "%")
		span, step, _ := strings.Cut(span, ":")
		first, last, _ := strings.Cut(span, "-")
		kind, label = "job-array", fmt.Sprintf("%d.%s-%s:%s", id, first, cmp.Or(last, first), cmp.Or(step, "1"))
	}
	if q.terse {
		q.Console.Printf("%s\n", label)
	} else {
		q.Console.Printf("Your %s %s (\"%s\") has been submitted\n", kind, label, console.Clean(job.Spec.Name))
	}
}

// Report says how a job, or a task, that was waited for has ended.
func (q *Qsub) Report(j *api.Job) {
	label := ID(j.Ref())
	switch {
	case j.Started == 0:
		q.Console.Printf("Unable to run job %s.\n", label)
	case j.State == api.Completed || j.Exit.Code != 0:
		q.Console.Printf("Job %s exited with exit code %d.\n", label, j.Exit.Code)
	default:
		q.Console.Printf("Job %s exited because of signal %s\n", label, unix.SignalName(unix.Signal(request.Signal(j))))
	}
}
