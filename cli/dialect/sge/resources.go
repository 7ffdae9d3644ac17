package sge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// resources is what -l and -pe asked for, but for what goes straight into the job's Spec.
type resources struct {
	environment string
	slots       int
	softLimit   time.Duration
	// queueHosts, from -q, and hosts, from -l, are expressions that the job's nodes must match.
	queueHosts, hosts string
	// memory is for each slot, by the name under which it was asked for.
	memory map[string]api.MiB
}

func (q *Qsub) needOptions() []getopt.Option {
	return []getopt.Option{
		getopt.New("-pe=NAME N[-M]", "N slots: on any nodes if NAME has mpi or orte in it, and otherwise on one", q.setEnvironment),
		getopt.New("-l=RESOURCE,...", "what the job needs", q.hard("-l", func(list string) error {
			return q.SetResources(q.resources(), getopt.Split(list))
		})),
		getopt.New("-q=QUEUE[@NODE],...", "the partitions that the job may run in", q.hard("-q", q.setQueues)),
		getopt.New("-soft", "pass over the -l and -q that follow, since wishes are not weighed", getopt.Flag(&q.soft)),
		getopt.New("-hard", "stop doing so", getopt.Assign(&q.soft, false)),
		getopt.New("-notify", "send the script USR2 a minute before its time limit",
			getopt.Assign(&q.Spec.Warning, api.Warning{Signal: int32(syscall.SIGUSR2), Before: time.Minute, Batch: true})),
	}
}

// hard keeps a setter from what follows -soft.
func (q *Qsub) hard(option string, set getopt.Setter) getopt.Setter {
	return func(value string) error {
		if !q.soft {
			return set(value)
		}
		q.Notice(fmt.Sprintf("-soft %s %s has no effect: nodes are picked by hard requests alone", option, value))
		return nil
	}
}

func (q *Qsub) resources() request.Resources {
	r, need := &q.asked, &q.Spec.Need
	return append(q.memoryResources(), request.Resources{
		getopt.New("h_rt=[[H:]M:]S", "the time limit", q.Walltime(&q.Spec.TimeLimit)),
		getopt.New("s_rt=[[H:]M:]S", "when to send the script USR1; without h_rt, the time limit", q.Walltime(&r.softLimit)),
		getopt.New("slots=N", "slots, as with -pe", getopt.Int(&r.slots, 1)),
		getopt.New("gpu gpus=N", "GPUs on each node", func(count string) error {
			if wanted, err := jobopt.ParseYes(cmp.Or(count, "true")); err == nil {
				count = fmt.Sprint(view.Bit(wanted))
			}
			return getopt.Int(&need.GPUsPerNode, 0)(count)
		}),
		getopt.New("gpu_type=TYPE", "the type of the GPUs", getopt.String(&need.GPUType)),
		getopt.New("exclusive excl=true", "take whole nodes", func(value string) error { return yes(&need.Exclusive)(cmp.Or(value, "true")) }),
		getopt.New("hostname h=PATTERN", "the nodes that the job may have, as in n1|n2, gpu* or !(n1|n2)", getopt.String(&r.hosts)),
		getopt.New("tmpfs tmp_free=SIZE", "the least scratch disk that each node must have", q.Size(&need.TmpDisk)),
		q.Ignore("h_cpu s_cpu=TIME", "only h_rt is limited"),
		q.Ignore("h_stack s_stack h_fsize h_core=SIZE", "a job has the limits that qsub has; use ulimit"),
	}...)
}

// memoryResources has a row for each name, so that only a later value of the same name replaces one.
func (q *Qsub) memoryResources() (table request.Resources) {
	for name := range strings.FieldsSeq("h_vmem s_vmem h_data h_rss mem mem_free mf m_mem_free virtual_free vf") {
		table = append(table, getopt.New(name+"=SIZE", "memory for each slot; the largest of these counts", func(text string) (err error) {
			if q.asked.memory[name] = 0; !strings.EqualFold(text, "INFINITY") {
				q.asked.memory[name], err = request.ParseSize(text)
			}
			return err
		}))
	}
	return table
}

// setEnvironment reads "NAME SLOTS". Of a range it takes the least, with which the job starts soonest.
func (q *Qsub) setEnvironment(value string) error {
	name, span, _ := strings.Cut(value, " ")
	least, _, err := jobopt.ParseRange(strings.TrimSuffix(span, "-"))
	if strings.HasPrefix(span, "-") {
		least, _, err = jobopt.ParseRange("1" + span)
	}
	if err == nil && strings.Contains(span, "-") {
		q.Notice(fmt.Sprintf("-pe %s gets the least of its range, %d", value, least))
	}
	q.asked.environment, q.asked.slots = name, least
	return err
}

func (q *Qsub) setQueues(list string) error {
	var hosts []string
	q.Spec.Partitions = nil
	for _, instance := range getopt.Split(list) {
		queue, node, pinned := strings.Cut(instance, "@")
		if queue != "*" && queue != "" && !slices.Contains(q.Spec.Partitions, queue) {
			q.Spec.Partitions = append(q.Spec.Partitions, queue)
		}
		if pinned {
			hosts = append(hosts, node)
		} else {
			hosts = append(hosts, "*")
		}
	}
	q.asked.queueHosts = strings.Join(hosts, "|")
	return nil
}

// size turns the resources into the job's Need and limit.
func (q *Qsub) size() {
	r, spec := &q.asked, &q.Spec
	need := &spec.Need
	if name := strings.ToLower(r.environment); !strings.Contains(name, "mpi") && !strings.Contains(name, "orte") {
		need.MinNodes, need.MaxNodes = 1, 1
	}
	if need.Tasks = r.slots; r.environment != "" {
		q.Variables = append(q.Variables, "PE="+r.environment)
	}
	for _, memory := range r.memory {
		if memory > need.Memory {
			need.Memory, need.MemoryPer = memory, api.PerCPU
		}
	}
	spec.TimeLimit = cmp.Or(spec.TimeLimit, r.softLimit)
	if r.softLimit > 0 && r.softLimit < spec.TimeLimit && spec.TimeLimit != units.Unlimited {
		spec.Warning = api.Warning{Signal: int32(syscall.SIGUSR1), Before: spec.TimeLimit - r.softLimit, Batch: true}
	}
}
