package sge

import (
	"fmt"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
)

// document writes XML by hand, since package xml would cost every command its tables at start-up.
type document struct {
	c     *console.Console
	depth int
}

func newDocument(c *console.Console) *document {
	c.Printf("<?xml version='1.0'?>\n")
	return &document{c: c}
}

// within writes an element whose tag may have attributes, and whose content is what body writes.
func (d *document) within(tag string, body func()) {
	indent := strings.Repeat("  ", d.depth)
	d.c.Printf("%s<%s>\n", indent, tag)
	d.depth++
	body()
	d.depth--
	d.c.Printf("%s</%s>\n", indent, strings.Fields(tag)[0])
}

func (d *document) leaf(tag string, value any) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\ufffe", "\ufffd", "\uffff", "\ufffd")
	d.c.Printf("%s<%s>%s</%[2]s>\n", strings.Repeat("  ", d.depth), tag, escape.Replace(console.Clean(fmt.Sprint(value))))
}

func (q *Qstat) printXML(started, others []job) {
	d := newDocument(q.c)
	group := func(tag string, jobs []job) {
		d.within(tag, func() {
			for _, j := range jobs {
				q.printJobXML(d, j)
			}
		})
	}
	d.within("job_info", func() {
		group("queue_info", started)
		group("job_info", others)
	})
}

func (q *Qstat) printJobXML(d *document, j job) {
	const layout = "2006-01-02T15:04:05"
	state := map[string]string{"r": "running", "s": "suspended", "p": "pending", "z": "zombie"}[j.kinds()[:1]]
	d.within(fmt.Sprintf("job_list state=%q", state), func() {
		d.leaf("JB_job_number", j.ArrayID())
		d.leaf("JAT_prio", j.priority())
		d.leaf("JB_name", j.Spec.Name)
		d.leaf("JB_owner", j.User.Name)
		d.leaf("state", j.state())
		if j.State == api.Pending || j.Started == 0 {
			d.leaf("JB_submission_time", q.format(j.Submitted, layout))
		} else {
			d.leaf("JAT_start_time", q.format(j.Started, layout))
		}
		d.leaf("queue_name", j.instance())
		d.leaf("slots", j.slots())
		if j.Array.ID != 0 {
			d.leaf("tasks", j.taskList())
		}
	})
}

func (q *Qstat) printDetailsXML(jobs []job) {
	d := newDocument(q.c)
	d.within("detailed_job_info", func() {
		d.within("djob_info", func() {
			for _, j := range jobs {
				d.within("element", func() {
					d.leaf("JB_job_number", j.ArrayID())
					d.leaf("JB_job_name", j.Spec.Name)
					d.leaf("JB_owner", j.User.Name)
					d.leaf("JB_submission_time", j.Submitted.Unix())
					d.leaf("JB_account", j.Spec.Account)
					d.leaf("JB_cwd", j.Spec.WorkDir)
				})
			}
		})
	})
}
