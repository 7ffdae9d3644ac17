package usage

import (
	"slices"
	"time"

	"sitebox/internal/api"
)

// firstEvery is what each sample of a young trace stands for.
const firstEvery = 5 * time.Second

// tracer turns samples at any intervals into a trace.
type tracer struct {
	Closed api.Trace
	// Open averages the samples of the last while, which is Covered.
	Open    api.Sample
	Covered time.Duration
}

// add takes a sample that stands for a while.
func (t *tracer) add(s api.Sample, while time.Duration) {
	t.Closed.Every = max(t.Closed.Every, firstEvery)
	for while > 0 {
		part := min(while, t.Closed.Every-t.Covered)
		t.Covered, while = t.Covered+part, while-part
		weight := float32(part) / float32(t.Covered)
		t.Open = api.Sample{
			CPUs: t.Open.CPUs + (s.CPUs-t.Open.CPUs)*weight, Memory: max(t.Open.Memory, s.Memory),
			GPUs: t.Open.GPUs + (s.GPUs-t.Open.GPUs)*weight, GPUMemory: max(t.Open.GPUMemory, s.GPUMemory),
		}
		if t.Covered == t.Closed.Every {
			t.Closed, t.Open, t.Covered = t.trace(), api.Sample{}, 0
		}
		if len(t.Closed.Samples) == api.MaxSamples {
			t.Closed = t.Closed.Halved()
		}
	}
}

// trace has the open sample too.
func (t *tracer) trace() api.Trace {
	if t.Covered == 0 {
		return t.Closed
	}
	return api.Trace{Every: t.Closed.Every, Samples: append(slices.Clip(t.Closed.Samples), t.Open)}
}
