package api

import (
	"iter"
	"strconv"
	"strings"
)

// Need is what a job asks of the machines.
type Need struct {
	// MinNodes and MaxNodes are equal for a plain --nodes=N.
	MinNodes     int `cbor:"1,keyasint,omitempty"`
	MaxNodes     int `cbor:"2,keyasint,omitempty"`
	Tasks        int `cbor:"3,keyasint,omitempty"`
	TasksPerNode int `cbor:"4,keyasint,omitempty"`
	CPUsPerTask  int `cbor:"5,keyasint,omitempty"`
	CPUsPerGPU   int `cbor:"6,keyasint,omitempty"`
	// MinCPUs is the least for each node.
	MinCPUs int `cbor:"7,keyasint,omitempty"`

	// Memory counts for each MemoryPer. Nothing for each node means all that the
	// node has. With no MemoryPer, a job gets Share.Memory in proportion to its CPUs,
	// or, where the site has a default for each CPU, has it filled in at submission.
	Memory  MiB `cbor:"8,keyasint,omitempty"`
	TmpDisk MiB `cbor:"10,keyasint,omitempty"`

	// GPUs is for the whole job.
	GPUs        int    `cbor:"11,keyasint,omitempty"`
	GPUsPerNode int    `cbor:"12,keyasint,omitempty"`
	GPUsPerTask int    `cbor:"13,keyasint,omitempty"`
	GPUType     string `cbor:"14,keyasint,omitempty"`

	// Constraint is an expression over features, with &, | and brackets.
	Constraint string `cbor:"19,keyasint,omitempty"`
	// Nodes and Exclude are host lists.
	Nodes   string `cbor:"20,keyasint,omitempty"`
	Exclude string `cbor:"21,keyasint,omitempty"`
	// Licenses is a list such as "matlab:2,ansys".
	Licenses string `cbor:"22,keyasint,omitempty"`

	// GPUMemory asks for a share of one GPU on each node or, with a number of GPUs, for whole ones of at least that size.
	GPUMemory MiB `cbor:"23,keyasint,omitempty"`
	// Resources is a list such as "fpga:2,dongle", for each node.
	Resources string `cbor:"24,keyasint,omitempty"`
	// TasksPerSocket is the most on one socket.
	TasksPerSocket int `cbor:"25,keyasint,omitempty"`
	// ThreadsPerCore is how many threads of each core the job uses. It holds the others too.
	ThreadsPerCore int    `cbor:"26,keyasint,omitempty"`
	Reservation    string `cbor:"27,keyasint,omitempty"`
	// TasksPerCore is the most on one core.
	TasksPerCore int `cbor:"50,keyasint,omitempty"`
	// Sockets and CoresPerSocket are the least that each node must have.
	Sockets        int `cbor:"52,keyasint,omitempty"`
	CoresPerSocket int `cbor:"53,keyasint,omitempty"`

	// The small ones come together, since apart each would take a word in every waiting job.

	MemoryPer Per `cbor:"9,keyasint,omitempty"`
	// GresSpelling records that GPUsPerNode came from --gres and not from --gpus-per-node.
	GresSpelling bool `cbor:"15,keyasint,omitempty"`
	Exclusive    bool `cbor:"16,keyasint,omitempty"`
	// Overcommit lets the tasks of a node share one task's CPUs.
	Overcommit bool `cbor:"17,keyasint,omitempty"`
	// Spread deals tasks evenly over as many nodes as possible.
	Spread bool `cbor:"18,keyasint,omitempty"`
	// SpreadCores takes cores from all of a node's memory domains, and not from as few as will do.
	SpreadCores bool `cbor:"51,keyasint,omitempty"`
}

// WholeGPUs reports whether the job asks for GPUs of its own.
func (n *Need) WholeGPUs() bool { return n.GPUs+n.GPUsPerNode+n.GPUsPerTask > 0 }

// SharesGPU reports whether the job asks for part of a GPU.
func (n *Need) SharesGPU() bool { return n.GPUMemory > 0 && !n.WholeGPUs() }

// Per is what an amount of memory is counted for.
type Per uint8

// What memory may be counted for.
const (
	PerNode Per = iota + 1
	PerCPU
	PerGPU
)

// Counts yields the entries of a list such as "matlab:2,ansys". The count of a malformed one is -1.
func Counts(list string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for item := range strings.SplitSeq(list, ",") {
			if list == "" || !yield(parseCount(item)) {
				return
			}
		}
	}
}

func parseCount(item string) (name string, count int) {
	name, digits, counted := strings.Cut(strings.ReplaceAll(item, "*", ":"), ":")
	n, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case name == "" || counted && err != nil:
		return item, -1
	case counted:
		return name, int(n)
	}
	return name, 1
}
