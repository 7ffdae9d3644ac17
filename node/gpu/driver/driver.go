// Package driver asks the makers' drivers what GPUs the machine has, and how they are doing.
//
// A driver may hang in the kernel, crash its caller, or be replaced on disk. So the agent never
// calls one: a [Line] puts its questions to a child process, which can be given up and started again.
package driver

import (
	"cmp"
	"fmt"

	"sitebox/internal/api"
)

// NVIDIA is the Vendor of a GPU that CUDA drives.
const NVIDIA = ""

// Report is one driver's answer.
type Report struct {
	// Cards are in the order in which CUDA or ROCm counts them.
	Cards   []Card
	Version string
	// Down means that the driver could not list the cards.
	Down bool
	// Absent means that it is down because it is not installed or loaded, as on any machine without such cards.
	Absent bool
	// Trouble says why it is down, or why a card is left out, and what mends that.
	Trouble string
}

// Card is a GPU or a MIG instance, as it is now. Of its processes, a driver knows only PID, Memory and Display.
type Card struct {
	GPU     api.GPU
	Reading api.GPUReading
	// Fault is told for as long as it lasts.
	Fault string
	// Accident is a fatal error that is told only once.
	Accident string
}

// Key tells a GPU from the machine's others, as far as an old driver allows.
func Key(g api.GPU) string {
	return cmp.Or(g.UUID, fmt.Sprint(g.Vendor, g.PCI, g.Minor, g.Devices))
}

func down(format string, args ...any) Report {
	return Report{Down: true, Trouble: fmt.Sprintf(format, args...)}
}

func absent(trouble string) Report { return Report{Down: true, Absent: true, Trouble: trouble} }

// Simulated reports on declared GPUs, which never do any work.
func Simulated(types []string, memory api.MiB) (r Report) {
	for i, kind := range types {
		r.Cards = append(r.Cards, Card{
			GPU:     api.GPU{Type: kind, Model: "simulated " + kind, Memory: memory, Minor: i, Number: i},
			Reading: api.GPUReading{Heat: -1, Power: -1, Energy: -1},
		})
	}
	return r
}
