package api

import (
	"fmt"

	"sitebox/internal/ranges"
)

// Hardware is what a node offers to jobs.
//
// CPUs are hardware threads, numbered so that those of one core are neighbours,
// and those of one socket too. A job gets whole cores.
type Hardware struct {
	Sockets        int
	CoresPerSocket int
	ThreadsPerCore int
	Memory         MiB
	TmpDisk        MiB
	GPUs           []GPU    `cbor:",omitempty"`
	Features       []string `cbor:",omitempty"`
	// NUMA lists the CPUs of each memory domain, if there are several.
	NUMA []ranges.Set `cbor:",omitempty"`
	// KernelCPUs has the kernel's number for each CPU. It is empty for simulated hardware.
	KernelCPUs []int `cbor:",omitempty"`
	// Resources are counted things that the node's settings declare, by name.
	Resources map[string]int `cbor:",omitempty"`
	Arch      string
	OS        string
	// Simulated marks hardware that was declared and not measured.
	Simulated bool `cbor:",omitempty"`
}

// CPUs counts the hardware threads.
func (h Hardware) CPUs() int { return h.Sockets * h.CoresPerSocket * h.ThreadsPerCore }

// String sums the hardware up for a person.
func (h Hardware) String() string {
	text := fmt.Sprintf("%d CPUs, %.1f GB", h.CPUs(), float64(h.Memory)/1024)
	if len(h.GPUs) > 0 {
		text += fmt.Sprintf(", %d GPUs", len(h.GPUs))
	}
	if h.Simulated {
		text += " (simulated)"
	}
	return text
}

// GPU is one device.
type GPU struct {
	// Type is what people ask for, such as "a100".
	Type   string
	Model  string
	Memory MiB
	UUID   string `cbor:",omitempty"`
	// Minor is N in /dev/nvidiaN.
	Minor int `cbor:",omitempty"`
	// Number is how CUDA (in PCI order) or ROCm counts its card, in a process that can open them all. It can differ from
	// the GPU's index in Hardware, which stays as it is while jobs hold GPUs, though another card may have gone.
	Number int `cbor:",omitempty"`
	// Unsure means that Number gives only the order: another card does not answer, and CUDA may or may not count that one.
	Unsure bool `cbor:",omitempty"`
	// Vendor is AMD, or empty for NVIDIA.
	Vendor string `cbor:",omitempty"`
	// PCI is its address on the bus, and Near lists the CPUs that are closest to it, unless all are as close.
	PCI  string     `cbor:",omitempty"`
	Near ranges.Set `cbor:",omitempty"`
	// MIG marks an instance that is part of a card.
	MIG bool `cbor:",omitempty"`
	// Devices are the files that give access to this GPU. Instances of one card have some in common.
	Devices []string `cbor:",omitempty"`
}

// AMD is the Vendor of a GPU that ROCm drives.
const AMD = "amd"

// Node is a member of the cluster that runs jobs.
type Node struct {
	Name     string
	Hardware Hardware
	// Features are the hardware's, unless an administrator has set others.
	Features []string `cbor:",omitempty"`
	// Drain lets running jobs finish and starts no more. Down has ended them.
	Drain bool `cbor:",omitempty"`
	Down  bool `cbor:",omitempty"`
	// Reason says why the node is out of service, ReasonBy who said so, and ReasonAt when.
	Reason   string `cbor:",omitempty"`
	ReasonBy string `cbor:",omitempty"`
	ReasonAt Time   `cbor:",omitempty"`
	Comment  string `cbor:",omitempty"`
	// Weight orders nodes that would serve equally well: the lightest is used first.
	Weight    int
	Booted    Time      `cbor:",omitempty"`
	Condition Condition `cbor:",omitzero"`
}

// NodeStatus is a node as it is now.
type NodeStatus struct {
	Node
	Partitions []string
	Address    string
	// Responding is false while the scheduler cannot reach the node.
	Responding bool
	// Completing is true while an ended job is being cleared away.
	Completing bool
	UsedCPUs   ranges.Set
	UsedMemory MiB
	UsedGPUs   ranges.Set
	// UsedResources is what jobs hold of Hardware.Resources.
	UsedResources map[string]int `cbor:",omitempty"`
	Load          Load
	Version       string
}

// Load is how hard a machine works, jobs or not. It travels by gossip.
type Load struct {
	// Average is over the last minute.
	Average    float32 `cbor:"1,keyasint,omitempty"`
	FreeMemory MiB     `cbor:"2,keyasint,omitempty"`
}
