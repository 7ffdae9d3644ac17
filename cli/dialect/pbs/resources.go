package pbs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"sitebox/cli/dialect/jobid"
	"sitebox/cli/dialect/request"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
)

var errUneven = errors.New("the parts between + differ, and a job has the same on each of its nodes: ask for the largest throughout")

// resources is what -l asked for, but for what goes straight into the job's Spec.
type resources struct {
	chunks
	// scatter gives each chunk a node of its own, and pack puts them all on one.
	scatter, pack bool

	// These are for the whole job.
	procs, cpus, gpus int
	memory, virtual   api.MiB
	// These are for each CPU.
	processMemory, processVirtual api.MiB
}

// chunks is the value of select or of nodes.
type chunks struct {
	// Of count chunks, tied name their hosts. Hosts says how many each has.
	count, tied int
	chunk       chunk
	hosts       map[string]int
	// wholeNodes gives each chunk that names no host a node of its own.
	wholeNodes bool
}

// chunk is an amount that must be on one node.
type chunk struct {
	cpus, ranks, threads, gpus int
	memory, virtual            api.MiB
	host                       string
	features                   []string
}

func (q *Qsub) jobResources() request.Resources {
	r, need := &q.asked, &q.Spec.Need
	return request.Resources{
		getopt.New("walltime=[[H:]M:]S", "the time limit", q.Walltime(&q.Spec.TimeLimit)),
		getopt.New("select=N:ncpus=C:...", "N chunks, each on a node of its own if there are enough, or else several to a node",
			func(text string) error { return q.setChunks(text, false) }),
		getopt.New("nodes=N:ppn=C:gpus=G:FEATURE", "N nodes, or those of NAME:ppn=C+NAME:ppn=C",
			func(text string) error { return q.setChunks(text, true) }),
		getopt.New("place=HOW[:excl]", "free, scatter (a node for each chunk) or pack (one node); excl takes whole nodes", q.setPlace),
		getopt.New("naccesspolicy=singlejob", "take whole nodes", func(policy string) error {
			need.Exclusive = !strings.EqualFold(policy, "shared")
			return nil
		}),
		getopt.New("procs=N", "ranks, on any nodes", getopt.Int(&r.procs, 1)),
		getopt.New("ncpus=N", "CPUs on one node", getopt.Int(&r.cpus, 1)),
		getopt.New("ngpus gpus=N", "GPUs on each node", getopt.Int(&r.gpus, 0)),
		getopt.New("mem=SIZE", "memory for the whole job", q.Size(&r.memory)),
		getopt.New("pmem=SIZE", "memory for each CPU, if no mem is given", q.Size(&r.processMemory)),
		getopt.New("vmem=SIZE", "as mem, if neither mem nor pmem is given", q.Size(&r.virtual)),
		getopt.New("pvmem=SIZE", "as pmem, if no other memory is given", q.Size(&r.processVirtual)),
		getopt.New("file=SIZE", "the least scratch disk that each node must have", q.Size(&need.TmpDisk)),
		getopt.New("feature=NAME", "a feature that the nodes must have", q.Require),
		getopt.New("host=NAME", "a node that the job must have", getopt.Parsed(&need.Nodes, jobopt.Hosts)),
		q.Ignore("cput pcput=TIME", "only walltime is limited"),
	}
}

func (q *Qsub) chunkResources(c *chunk) request.Resources {
	return request.Resources{
		getopt.New("ncpus=N", "CPUs, of which each rank has at least one", getopt.Int(&c.cpus, 0)),
		getopt.New("mpiprocs ppn=N", "ranks, which are lines of PBS_NODEFILE", getopt.Int(&c.ranks, 0)),
		getopt.New("ompthreads=N", "the value of OMP_NUM_THREADS", getopt.Int(&c.threads, 1)),
		getopt.New("mem=SIZE", "memory", q.Size(&c.memory)),
		getopt.New("vmem=SIZE", "as mem, if that is not given", q.Size(&c.virtual)),
		getopt.New("ngpus gpus=N", "GPUs", getopt.Int(&c.gpus, 0)),
		getopt.New("gpu_type gpu_model=TYPE", "the type of the GPUs", getopt.String(&q.Spec.Need.GPUType)),
		getopt.New("host vnode=NAME", "the node", getopt.String(&c.host)),
	}
}

// setChunks reads the value of select or, with wholeNodes, of nodes.
func (q *Qsub) setChunks(text string, wholeNodes bool) error {
	r := chunks{hosts: map[string]int{}, wholeNodes: wholeNodes}
	for part := range strings.SplitSeq(text, "+") {
		count, c, err := q.parseChunk(part, wholeNodes)
		if err != nil {
			return err
		}
		if c.host != "" {
			r.hosts[c.host] += count
			r.tied, c.host = r.tied+count, ""
		}
		if r.count > 0 && !reflect.DeepEqual(c, r.chunk) {
			return errUneven
		}
		r.count, r.chunk = r.count+count, c
	}
	for _, count := range r.hosts {
		if count*len(r.hosts) != r.tied {
			return errUneven
		}
	}
	q.asked.chunks = r
	return nil
}

// parseChunk reads [COUNT][:RESOURCE...]. In nodes, a host may stand for the count, and a word alone is a feature.
func (q *Qsub) parseChunk(text string, wholeNodes bool) (count int, c chunk, err error) {
	count, terms := 1, strings.Split(text, ":")
	switch first := terms[0]; {
	case strings.Contains(first, "="):
	case wholeNodes && first != "" && !jobid.IsNumbered(first) && first[0] != '-':
		site, err := q.Site()
		if err != nil {
			return 0, c, err
		}
		if slices.ContainsFunc(site.Nodes, func(n api.NodeStatus) bool { return n.Name == first }) {
			c.host, terms = first, terms[1:]
		}
	default:
		if getopt.Int(&count, 1)(first) != nil || count > hostlist.MaxNames {
			return 0, c, fmt.Errorf("%.40q is not a count from 1 to %d", first, hostlist.MaxNames)
		}
		terms = terms[1:]
	}
	for _, term := range terms {
		if c.gpus > 0 && slices.Contains([]string{"default", "shared", "exclusive_process", "exclusive_thread"}, term) {
			q.Notice(term + " has no effect: a job has its GPUs to itself, in the mode that they are in")
		} else if wholeNodes && term != "" && !strings.Contains(term, "=") {
			c.features = append(c.features, term)
		} else if err := q.SetResources(q.chunkResources(&c), []string{term}); err != nil {
			return 0, c, err
		}
	}
	return count, c, nil
}

func (q *Qsub) setPlace(text string) error {
	r := &q.asked
	r.scatter, r.pack, q.Spec.Need.Exclusive = false, false, false
	for word := range strings.SplitSeq(strings.ToLower(text), ":") {
		switch word {
		case "scatter", "vscatter":
			r.scatter = true
		case "pack":
			r.pack = true
		case "excl", "exclhost":
			q.Spec.Need.Exclusive = true
		case "free", "shared":
		default:
			return fmt.Errorf("%.40q is not free, scatter, pack, shared or excl", word)
		}
	}
	return nil
}
