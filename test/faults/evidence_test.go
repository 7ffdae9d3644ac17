//go:build cluster

package faults

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sitebox/test/lab"
)

// evidence is what was asked for, what the jobs say that they did, and what the cluster says.
type evidence struct {
	orders []*order
	marks  []mark
	// gentle means that no fault was one that may cost a job its attempt.
	gentle bool
	// earlier is the rows as the round before left them.
	rows, earlier []row
	// The rest are empty if all is well.
	stuck, disagreement string
	crashes, litter     []string
}

// task is a job, or one task of an array.
type task struct{ name, index string }

// mark is a line that a job wrote.
type mark struct {
	task
	event, node, detail string
	restarts            int
	at                  time.Time
}

// row is one attempt in sacct. Those of a task come in order.
type row struct {
	task
	id, state, exit, user string
}

// settle waits until look has nothing to say, and returns what it last said if that never happens.
func settle(patience time.Duration, look func() string) string {
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		if said := look(); said == "" || time.Now().After(deadline) {
			return said
		}
	}
}

func (c *cluster) gather(orders []*order) *evidence {
	e, first := &evidence{orders: orders}, c.machines[0]
	c.note("healed")
	for _, m := range c.machines {
		if said, _ := m.Try(`[ -e /proc/$(cat $SITEBOX_DIR/agent.pid)/fd/0 ] || echo not running; grep -m1 -A30 -E '^(panic|fatal error)' $SITEBOX_DIR/agent.log`); said != "" {
			e.crashes = append(e.crashes, m.Name+": "+said)
			m.start("")
		}
	}
	e.disagreement = c.compare() // while the state still has jobs in it
	e.stuck = settle(c.patience, func() string {
		said, _ := first.Try(`sitebox squeue -h -o '%i %j %T %R' && sitebox sinfo -h -N -o '%N %T %E' | awk '$2 != "idle"; END { if (NR != 5) print NR, "nodes" }'`)
		return said
	})
	e.disagreement = cmp.Or(e.disagreement, c.compare())
	if litter := settle(c.patience/4, c.litter); litter != "" {
		e.litter = strings.Split(litter, "\n")
	}
	e.marks, e.rows, e.earlier = c.readMarks(), c.readRows(), c.rows
	if e.stuck == "" {
		c.rows = e.rows
	}
	return e
}

// compare asks until all replicas answer. A difference is final, since it would pass as the jobs left the state.
func (c *cluster) compare() (difference string) {
	silence := settle(c.patience/4, func() string {
		said, err := c.machines[0].Try("sitebox verify")
		if strings.Contains(said, "the copies differ") {
			difference = said
		} else if err != nil {
			return said
		}
		return ""
	})
	return cmp.Or(difference, silence)
}

// litter lists what jobs have left on the machines.
func (c *cluster) litter() string {
	var found []string
	for _, m := range c.machines {
		for _, pid := range m.Host.Processes() {
			if line := commandLine(pid); line != "" && !isTheAgents(pid) {
				found = append(found, fmt.Sprintf("%s: process %d, %s", m.Name, pid, line))
			}
		}
		said, _ := m.Try(fmt.Sprintf(`find /sys/fs/cgroup -type d -name 'sitebox-%s-*' ! -name '*-jobs' 2>/dev/null
			find %[2]s/spool %[2]s/scratch/jobs -mindepth 1 -maxdepth 2 ! -name .trash ! -name .private`, m.Name, lab.Dir))
		for line := range strings.Lines(said) {
			found = append(found, m.Name+": "+strings.TrimSpace(line))
		}
	}
	return strings.Join(found, "\n")
}

func commandLine(pid any) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%v/cmdline", pid))
	return strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
}

// isTheAgents reports whether a process is the agent, its nursery, the deputy that looks at directories for it, or that one's supervisor.
func isTheAgents(pid int) bool {
	child, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	const deputy = "sitebox _deputy " + lab.Dir
	return string(name) == "nursery\n" && commandLine(pid) == "sitebox-supervisor" ||
		strings.HasSuffix(commandLine(pid), "sitebox agent") || commandLine(pid) == deputy || commandLine(strings.TrimSpace(string(child))) == deputy
}

func (c *cluster) readMarks() (marks []mark) {
	text, _ := os.ReadFile(filepath.Join(c.marks(), "log")) // with none, every job is lost
	for line := range strings.Lines(string(text)) {
		var m mark
		var micros int64
		if _, err := fmt.Sscan(line, &m.event, &m.name, &m.index, &m.restarts, &m.node, &micros, &m.detail); err != nil {
			c.t.Fatalf("the mark %q: %v", line, err)
		}
		m.at = time.UnixMicro(micros)
		marks = append(marks, m)
	}
	return marks
}

func (c *cluster) readRows() (rows []row) {
	said := c.machines[0].Run("sitebox sacct -nXPD --array -S now-2days -E now+2days -o JobName,JobID,State,ExitCode,User")
	for line := range strings.Lines(said) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if len(fields) != 5 {
			c.t.Fatalf("sacct printed %q", line)
		}
		r := row{task: task{fields[0], "-"}, id: fields[1], state: strings.Fields(fields[2])[0], exit: fields[3], user: fields[4]}
		if id, index, ok := strings.Cut(r.id, "_"); ok {
			r.id, r.index = id, index
		}
		rows = append(rows, r)
	}
	return rows
}

func (o *order) each() (tasks []task) {
	if o.tasks == 1 {
		return []task{{o.name, "-"}}
	}
	for index := range o.tasks {
		tasks = append(tasks, task{o.name, strconv.Itoa(index + 1)})
	}
	return tasks
}
