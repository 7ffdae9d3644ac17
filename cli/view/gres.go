package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/ranges"
)

// gpusByType returns the types of the node's GPUs, and the devices of each.
func (n Node) gpusByType() (kinds []string, devices map[string]ranges.Set) {
	devices = map[string]ranges.Set{}
	for i, gpu := range n.Hardware.GPUs {
		if !slices.Contains(kinds, gpu.Type) {
			kinds = append(kinds, gpu.Type)
		}
		devices[gpu.Type] = devices[gpu.Type].Union(ranges.Of(i))
	}
	return kinds, devices
}

// Gres lists the node's GPUs as gpu:a100:2, and its counted resources, or is empty.
func (n Node) Gres() string {
	terms, devices := n.gpusByType()
	for i, kind := range terms {
		terms[i] = GPUs(kind, devices[kind].Len())
	}
	return strings.Join(append(terms, n.counted(n.Hardware.Resources)...), ",")
}

// GresUsed lists those that jobs hold, in whole or in part.
func (n Node) GresUsed() string {
	terms, devices := n.gpusByType()
	for i, kind := range terms {
		terms[i] = GPUsInUse(kind, devices[kind].Intersect(n.UsedGPUs))
	}
	return cmp.Or(strings.Join(append(terms, n.counted(n.UsedResources)...), ","), "gpu:0")
}

// counted writes a count for each of the node's counted resources.
func (n Node) counted(counts map[string]int) (terms []string) {
	for _, name := range slices.Sorted(maps.Keys(n.Hardware.Resources)) {
		terms = append(terms, fmt.Sprintf("%s:%d", name, counts[name]))
	}
	return terms
}

// GresDrained lists the GPUs that are given to no job, or is N/A.
func (n Node) GresDrained() string {
	out := n.Condition.Kept.GPUs
	for _, gpu := range n.Condition.GPUs {
		if gpu.Fault != "" || gpu.Holder != "" {
			out = out.Union(ranges.Of(gpu.Index))
		}
	}
	var terms []string
	kinds, devices := n.gpusByType()
	for _, kind := range kinds {
		if these := devices[kind].Intersect(out); len(these) > 0 {
			terms = append(terms, GPUsInUse(kind, these))
		}
	}
	return cmp.Or(strings.Join(terms, ","), "N/A")
}
