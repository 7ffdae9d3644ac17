package jobopt

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/binding"
	"sitebox/internal/getopt"
)

// layout is the options about sockets, cores and threads, and how tasks use them.
func (o *Options) layout() []getopt.Option {
	s, n := &o.Spec, &o.Spec.Need
	return []getopt.Option{
		o.handOn("HINT", o.strict("--hint=TYPE", "nomultithread or compute_bound: a core for each CPU; "+
			"memory_bound: the same, spread over the memory domains; multithread: all threads", o.setHint, "HINT")),
		o.handOn("THREADS_PER_CORE", o.count("--threads-per-core=N", "use this many threads of each core, on nodes that have as many",
			&n.ThreadsPerCore, 1, "THREADS_PER_CORE")),
		o.handOn("NTASKS_PER_CORE", o.count("--ntasks-per-core=N", "the most tasks on one core", &n.TasksPerCore, 1)),
		o.handOn("NTASKS_PER_SOCKET", o.count("--ntasks-per-socket=N", "the most tasks on one socket", &n.TasksPerSocket, 1)),
		o.count("--sockets-per-node=N", "the fewest sockets that each node must have", &n.Sockets, 1),
		o.count("--cores-per-socket=N", "the fewest cores that each socket must have", &n.CoresPerSocket, 1),
		o.strict("-B --extra-node-info=S[:C[:T]]", "--sockets-per-node, --cores-per-socket and --threads-per-core at once; * is any", o.setShape),
		o.handOn("CPU_FREQ_REQ", o.strict("--cpu-freq=RATE[-RATE[:GOVERNOR]]", "run the job's cores at so many kHz, at low, medium, highm1 or high, "+
			"or under a governor", checked(&s.CPUFreq, binding.ParseFrequency), o.only(Srun, "CPU_FREQ_REQ")...)),
		o.handOn("GPU_BIND", o.strict("--gpu-bind=TYPE", "which of the job's GPUs each task sees: closest, map_gpu:LIST, mask_gpu:LIST, "+
			"per_task:N, single:N or none", checked(&s.GPUBind, binding.ParseGPUs), "GPU_BIND")),
	}
}

// checked makes a setter that keeps a value as it was typed, if it can be parsed.
func checked[T any](text *string, parse func(string) (T, error)) getopt.Setter {
	return func(value string) error {
		*text = value
		_, err := parse(value)
		return err
	}
}

// handOn makes an option's value known to the job and its steps, as SLURM_ and the variable.
func (o *Options) handOn(variable string, option getopt.Option) getopt.Option {
	set := option.Set
	option.Set = func(value string) error {
		o.pass("SLURM_"+variable, value)
		return set(value)
	}
	return option
}

func (o *Options) setHint(list string) error {
	n := &o.Spec.Need
	for _, hint := range getopt.Split(strings.ToLower(list)) {
		if !slices.Contains([]string{"compute_bound", "memory_bound", "multithread", "nomultithread"}, hint) {
			return fmt.Errorf("%.40q is not compute_bound, memory_bound, multithread or nomultithread", hint)
		}
		if n.ThreadsPerCore = 1; hint == "multithread" {
			n.ThreadsPerCore = 0
		}
		if strings.HasSuffix(hint, "_bound") {
			n.SpreadCores = hint == "memory_bound"
		}
	}
	return nil
}

// setShape reads SOCKETS[:CORES[:THREADS]]. Of a range, only the least counts.
func (o *Options) setShape(text string) (err error) {
	n := &o.Spec.Need
	fields := []*int{&n.Sockets, &n.CoresPerSocket, &n.ThreadsPerCore}
	for i, part := range strings.SplitN(text, ":", len(fields)) {
		if part == "*" {
			*fields[i] = 0
		} else if *fields[i], _, err = ParseRange(part); err != nil {
			return err
		}
	}
	return nil
}
