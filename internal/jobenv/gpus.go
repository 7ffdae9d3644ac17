package jobenv

import (
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// GPUs is a node's GPUs, as some processes find them.
type GPUs struct {
	// All is empty if they are simulated.
	All []api.GPU
	// Open lists all that the processes can open, if they are Fenced.
	Open   ranges.Set
	Fenced bool
}

// Variables returns those that have CUDA and ROCm use some of the GPUs, and no others.
//
// Both number only the cards that a process can open. So the third GPU of a
// node is 2 to a process that can open them all, and 0 to one that has it alone.
func (g GPUs) Variables(given ranges.Set) (v Variables) {
	if len(g.All) == 0 || len(given) > 0 && given.Max() >= len(g.All) {
		v.AddIf(len(given) > 0, List(given), "CUDA_VISIBLE_DEVICES")
		return v
	}
	var cuda, rocm []string
	for i := range given.All() {
		if g.All[i].Vendor == api.AMD {
			rocm = append(rocm, g.name(g.All[i]))
		} else {
			cuda = append(cuda, g.name(g.All[i]))
		}
	}
	isAMD := func(gpu api.GPU) bool { return gpu.Vendor == api.AMD }
	v.AddIf(slices.ContainsFunc(g.All, isAMD), strings.Join(rocm, ","), "ROCR_VISIBLE_DEVICES")
	// HIP reads its own variable or else CUDA's, and counts among those that ROCR_VISIBLE_DEVICES has left.
	hip := List(ranges.Set{{First: 0, Last: len(rocm) - 1}})
	if !slices.ContainsFunc(g.All, func(gpu api.GPU) bool { return !isAMD(gpu) }) {
		v.Add(hip, "CUDA_VISIBLE_DEVICES")
		return v
	}
	v.AddIf(len(rocm) > 0, hip, "HIP_VISIBLE_DEVICES")
	v.Add(strings.Join(cuda, ","), "CUDA_VISIBLE_DEVICES")
	v.Add("PCI_BUS_ID", "CUDA_DEVICE_ORDER")
	return v
}

// name is an index wherever one is sure to mean that GPU.
func (g GPUs) name(gpu api.GPU) string {
	if gpu.MIG || gpu.Unsure && !g.Fenced && gpu.UUID != "" {
		return gpu.UUID
	} else if !g.Fenced {
		return strconv.Itoa(gpu.Number)
	}
	earlier := map[int]bool{}
	for i := range g.Open.All() {
		if other := g.All[i]; other.Vendor == gpu.Vendor && other.Number < gpu.Number {
			earlier[other.Number] = true
		}
	}
	return strconv.Itoa(len(earlier))
}
