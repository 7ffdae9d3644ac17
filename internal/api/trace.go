package api

import "slices"

// MaxSamples bounds a Trace.
const MaxSamples = 48

// Plus returns what two sets of processes use together.
func (s Sample) Plus(other Sample) Sample {
	return Sample{CPUs: s.CPUs + other.CPUs, Memory: s.Memory + other.Memory, GPUs: s.GPUs + other.GPUs, GPUMemory: s.GPUMemory + other.GPUMemory}
}

// Halved merges neighbours: their loads are averaged, and the higher of their memories is kept.
func (t Trace) Halved() Trace {
	half := Trace{Every: 2 * t.Every}
	for pair := range slices.Chunk(t.Samples, 2) {
		a, b := pair[0], pair[len(pair)-1]
		half.Samples = append(half.Samples, Sample{
			CPUs: (a.CPUs + b.CPUs) / 2, Memory: max(a.Memory, b.Memory), GPUs: (a.GPUs + b.GPUs) / 2, GPUMemory: max(a.GPUMemory, b.GPUMemory),
		})
	}
	return half
}

// Plus returns the trace of a job on two sets of nodes.
func (t Trace) Plus(other Trace) Trace {
	if t.Every < other.Every {
		t, other = other, t
	}
	for other.Every > 0 && other.Every < t.Every {
		other = other.Halved()
	}
	sum := Trace{Every: t.Every, Samples: slices.Clone(t.Samples)}
	for i, sample := range other.Samples {
		if i == len(sum.Samples) {
			sum.Samples = append(sum.Samples, Sample{})
		}
		sum.Samples[i] = sum.Samples[i].Plus(sample)
	}
	return sum
}
