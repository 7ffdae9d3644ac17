// Package pbs speaks the dialect of PBS Professional, OpenPBS and Torque. Where they differ, it reads the forms of all.
package pbs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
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

	// join is oe, eo or n.
	join string
	// torqueArray says that -t made the array, and not -J.
	torqueArray bool
	throttle    int
	umask       *uint32
	arguments   []string
	// conditions gathers every depend of the directives, or of the arguments.
	conditions []string
}

// NewQsub returns a request of which nothing has been read, and which fills o in.
func NewQsub(c *console.Console, o *jobopt.Options, site func() (api.SiteInfo, error)) *Qsub {
	q := &Qsub{Request: request.Request{Options: o, Console: c, Site: site, Marker: "#PBS"}}
	q.Manual = &console.Manual{Command: getopt.Command{
		Usage:   "qsub [OPTION...] [SCRIPT | -- COMMAND [ARGUMENT...]]",
		Summary: "Submits a script, or standard input, as PBS and Torque do. Options outrank the script's #PBS lines.",
		Options: append(q.Shared(), q.options()...),
	}, Sections: func() []console.Section {
		return []console.Section{
			q.jobResources().Section("Resources of -l, beside the site's licences and the nodes' features"),
			q.chunkResources(new(chunk)).Section("Resources of a chunk of select, or a part of nodes"),
			q.attributes().Section("Attributes of -W"),
		}
	}}
	return q
}

func (q *Qsub) options() []getopt.Option {
	array := func(torque bool) getopt.Setter {
		return func(text string) (err error) {
			q.torqueArray = torque
			q.Array, err = request.ParseIndices(text)
			return err
		}
	}
	return []getopt.Option{
		getopt.New("-q=QUEUE", "the partition to run in", func(destination string) error {
			queue, _, _ := strings.Cut(destination, "@")
			q.Spec.Partitions = getopt.Split(queue)
			return nil
		}),
		getopt.New("-l=RESOURCE,...", "what the job needs", func(list string) error { return q.SetResources(q.jobResources(), getopt.Split(list)) }),
		getopt.New("-W=ATTRIBUTE,...", "dependencies, and other attributes", q.setAttributes),
		getopt.New("-j=oe|eo|n", "send both streams to the file of the first, or keep them apart", func(order string) error {
			if q.join = order; !slices.Contains([]string{"oe", "eo", "n"}, order) {
				return fmt.Errorf("%.40q is not oe, eo or n", order)
			}
			return nil
		}),
		getopt.New("-t=INDICES[%N]", "run once for each of 0-9 or 1,3,7, N at a time, with files that end in -INDEX", array(true)),
		getopt.New("-J=FIRST-LAST[:STEP][%N]", "the same, with files that end in .INDEX or have ^array_index^ in their names", array(false)),
		getopt.New("-d -w=DIRECTORY", "start there, and not at home", getopt.String(&q.Spec.WorkDir)),
		getopt.New("-S=SHELL", "what runs a script that has no #! line, in place of SHELL", q.SetShell),
		getopt.New("-F=ARGUMENTS", "the script's arguments", getopt.Parsed(&q.arguments, script.Words)),
		getopt.New("-I", "open a shell on the job's first node, with this environment", getopt.Flag(&q.Interactive)),
		getopt.New("-n", "take whole nodes", getopt.Flag(&q.Spec.Need.Exclusive)),
		getopt.New("-z", "do not print the job's id", getopt.Flag(&q.Quiet)),
		getopt.Ignore("-k=STREAMS", "output is written in its final place as the job runs"),
		getopt.Ignore("-f", "qsub never goes into the background"),
		q.Ignore("-R=STREAMS", "output is always kept"),
		getopt.Refuse("-u=USER", "a job runs as whoever submits it; use sudo"),
		getopt.Refuse("-X", "use salloc --x11"),
		getopt.Refuse("-x", "use srun to run one command"),
	}
}

// Parse reads the arguments.
func (q *Qsub) Parse(args []string) (err error) {
	q.conditions = nil
	if q.Operands, err = q.Manual.Parse(args); err != nil {
		return err
	}
	dashes := len(args) - len(q.Operands) - 1
	if q.Command = dashes >= 0 && args[dashes] == "--"; !q.Command && len(q.Operands) > 1 {
		return fmt.Errorf("%.40q follows the script: give it arguments with -F, or variables with -v", q.Operands[1])
	}
	return nil
}

// Directives returns the script's #PBS lines. Those above its first command count, indented or not.
// A longer word, such as #PBS_NODEFILE, starts a comment.
func (q *Qsub) Directives(text []byte) []script.Directive {
	if q.Marker == "" {
		return nil
	}
	var flush []byte
	for line := range bytes.Lines(text) {
		flush = append(flush, bytes.TrimLeft(line, " \t\u00a0")...)
	}
	return slices.DeleteFunc(script.Directives(flush, q.Marker), func(d script.Directive) bool {
		return !strings.HasPrefix(d.Text, " ") && !request.StartsWithOption(d)
	})
}

// Job returns the submission. Text is nil if there is no script.
func (q *Qsub) Job(args []string, text []byte) (api.Submission, error) {
	if q.Interactive && (q.Array != "" || q.Command) {
		return api.Submission{}, errors.New("-I opens one shell, so it takes neither an array nor a command")
	}
	if err := q.settle(); err != nil {
		return api.Submission{}, err
	}
	job, err := q.Request.Job(jobenv.PBS, args, text)
	if err != nil {
		return job, err
	}
	job.Context.Args = append(job.Context.Args, q.arguments...)
	if q.Command {
		job.Script, job.Context.Args = request.Exec(), q.Operands
	}
	if q.umask != nil {
		job.Context.Umask = *q.umask
	}
	names, err := q.names(job.Spec.SubmitDir)
	if job.Spec.WorkDir = q.StartDir(names); err != nil || q.Interactive {
		return job, err
	}
	job.Spec.Stdout, job.Spec.Stderr, err = q.files(names)
	return job, err
}

// settle works out what depends on several options.
func (q *Qsub) settle() error {
	if q.throttle > 0 && q.Array != "" {
		list, _, _ := strings.Cut(q.Array, "%")
		q.Array = fmt.Sprintf("%s%%%d", list, q.throttle)
	}
	if threads := q.asked.chunk.threads; threads > 0 {
		q.Variables = slices.Insert(q.Variables, 0, fmt.Sprint("OMP_NUM_THREADS=", threads))
	}
	return q.size()
}

func (q *Qsub) names(submitDir string) (request.Names, error) {
	site, err := q.Site()
	id := "%j."
	if q.Array != "" {
		id = "%A[%a]."
	}
	names := q.Names(submitDir)
	names.Fixed["PBS_O_WORKDIR"] = submitDir
	names.Symbols = map[string]string{"PBS_JOBID": id + site.Settings.Cluster, "PBS_JOBNAME": "%x", "PBS_ARRAYID": "%a", "PBS_ARRAY_INDEX": "%a"}
	return names, err
}

// files returns the patterns of the two streams.
func (q *Qsub) files(names request.Names) (stdout, stderr string, err error) {
	stdout, outErr := q.file(names, q.Stdout, "o")
	stderr, errErr := q.file(names, q.Stderr, "e")
	switch q.join {
	case "oe":
		return stdout, stdout, outErr
	case "eo":
		return stderr, stderr, errErr
	}
	return stdout, stderr, cmp.Or(outErr, errErr)
}

func (q *Qsub) file(names request.Names, typed, letter string) (string, error) {
	usual := "%x." + letter + "%A"
	if q.Array != "" && !q.torqueArray {
		usual += ".%a"
	}
	pattern, err := names.Pattern(strings.ReplaceAll(typed, "^array_index^", "${PBS_ARRAY_INDEX}"), usual)
	if q.torqueArray && !q.ForSlurm && !strings.HasPrefix(pattern, "/dev/") {
		pattern += "-%a"
	}
	return pattern, err
}

// Announce prints the job's id.
func (q *Qsub) Announce(job api.Submission, id api.JobID, cluster string) {
	switch {
	case q.Quiet:
	case job.Array != "":
		q.Console.Printf("%s\n", jobenv.PBSArrayID(id, cluster))
	default:
		q.Console.Printf("%s\n", jobenv.PBSID(api.Ref{ID: id}, cluster))
	}
}

// Report says nothing of a job that was waited for: its status is all that PBS gives.
func (q *Qsub) Report(*api.Job) {}
