package sge

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// resources is what -l and -pe asked for, but for what goes straight into the job's Spec.
type resources struct {
	environment string
	slots       int
	softLimit   time.Duration
	// nodes are those that -q names.
	nodes string
	// These are for each slot.
	memory, virtual api.MiB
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
			getopt.Assign(&q.Spec.Warning, api.Warning{Signal: int(syscall.SIGUSR2), Before: time.Minute, Batch: true})),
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
	return request.Resources{
		getopt.New("h_rt=[[H:]M:]S", "the time limit", getopt.Parsed(&q.Spec.TimeLimit, request.ParseWalltime)),
		getopt.New("s_rt=[[H:]M:]S", "when to send the script USR1; without h_rt, the time limit", getopt.Parsed(&r.softLimit, request.ParseWalltime)),
		getopt.New("h_vmem s_vmem h_data=SIZE", "memory for each slot", request.Size(&r.virtual)),
		getopt.New("mem mem_free mf m_mem_free h_rss virtual_free vf=SIZE", "the same; the larger of the two counts", request.Size(&r.memory)),
		getopt.New("gpu gpus=N", "GPUs on each node", func(count string) error {
			return getopt.Int(&need.GPUsPerNode, 0)(cmp.Or(strings.TrimPrefix(count, "true"), "1"))
		}),
		getopt.New("gpu_type=TYPE", "the type of the GPUs", getopt.String(&need.GPUType)),
		getopt.New("exclusive excl=true", "take whole nodes", func(value string) error { return yes(&need.Exclusive)(cmp.Or(value, "true")) }),
		getopt.New("hostname h=NAME", "a node that the job must have", getopt.Parsed(&need.Nodes, jobopt.Hosts)),
		getopt.New("tmpfs tmp_free=SIZE", "the least scratch disk that each node must have", request.Size(&need.TmpDisk)),
		q.Ignore("h_cpu s_cpu=TIME", "only h_rt is limited"),
		q.Ignore("h_stack s_stack h_fsize h_core=SIZE", "a job has the limits that qsub has; use ulimit"),
	}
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
	var nodes []string
	q.Spec.Partitions = nil
	for _, instance := range getopt.Split(list) {
		queue, node, pinned := strings.Cut(instance, "@")
		if queue != "*" && queue != "" {
			q.Spec.Partitions = append(q.Spec.Partitions, queue)
		}
		if pinned {
			nodes = append(nodes, node)
		}
	}
	q.asked.nodes = strings.Join(nodes, ",")
	return nil
}

// size turns the resources into the job's Need and limit.
func (q *Qsub) size() {
	r, spec := &q.asked, &q.Spec
	need := &spec.Need
	need.Nodes = cmp.Or(need.Nodes, r.nodes)
	if name := strings.ToLower(r.environment); !strings.Contains(name, "mpi") && !strings.Contains(name, "orte") {
		need.MinNodes, need.MaxNodes = 1, 1
	}
	if need.Tasks = r.slots; r.slots > 0 {
		q.Variables = append(q.Variables, "PE="+r.environment)
	}
	if memory := max(r.memory, r.virtual); memory > 0 {
		need.Memory, need.MemoryPer = memory, api.PerCPU
	}
	spec.TimeLimit = cmp.Or(spec.TimeLimit, r.softLimit)
	if r.softLimit > 0 && r.softLimit < spec.TimeLimit && spec.TimeLimit != units.Unlimited {
		spec.Warning = api.Warning{Signal: int(syscall.SIGUSR1), Before: spec.TimeLimit - r.softLimit, Batch: true}
	}
}
