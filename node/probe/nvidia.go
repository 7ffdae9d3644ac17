package probe

//go:generate sh nvml_stubs.sh

// #cgo LDFLAGS: -ldl
import "C"

import (
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"sitebox/internal/api"
)

// driverPatience allows for a driver that has to wake eight GPUs up.
const driverPatience = 15 * time.Second

var nvidia = driver{patience: driverPatience}

// driver asks NVIDIA's library one question at a time, and does not wait for ever.
type driver struct {
	patience time.Duration

	mu       sync.Mutex
	answered chan struct{} // nil unless a question is out
	deadline time.Time
	gpus     []api.GPU
}

// GPUs returns the GPUs in the order of the PCI bus: none if there is no driver, or while it hangs.
func (d *driver) GPUs() []api.GPU {
	answered, deadline := d.ask()
	select {
	case <-answered:
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.gpus
	case <-time.After(time.Until(deadline)):
		return nil
	}
}

func (d *driver) ask() (<-chan struct{}, time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.answered == nil {
		d.answered, d.deadline = make(chan struct{}), time.Now().Add(d.patience)
		go func() {
			gpus := inventory(nvml.New())
			d.mu.Lock()
			defer d.mu.Unlock()
			close(d.answered)
			d.gpus, d.answered = gpus, nil
		}()
	}
	return d.answered, d.deadline
}

// inventory unloads the library afterwards, so that the driver can be upgraded while the agent runs.
func inventory(library nvml.Interface) []api.GPU {
	if library.Init() != nvml.SUCCESS {
		return nil
	}
	defer func() { _ = library.Shutdown() }()
	count, _ := library.DeviceGetCount() // here and below, a failure leaves zero
	var gpus []api.GPU
	for index := range count {
		device, status := library.DeviceGetHandleByIndex(index)
		if status != nvml.SUCCESS {
			break // CUDA would number those after it differently
		}
		model, _ := device.GetName()
		memory, _ := device.GetMemoryInfo()
		uuid, _ := device.GetUUID()
		minor, _ := device.GetMinorNumber()
		gpus = append(gpus, api.GPU{Type: typeOf(model), Model: model, Memory: api.MiB(memory.Total >> 20), UUID: uuid, Minor: minor})
	}
	return gpus
}

// typeOf shortens a model to what people would type: "NVIDIA A100-SXM4-40GB" to a100, and "NVIDIA GeForce RTX 4070 Ti" to rtx4070ti.
func typeOf(model string) string {
	brands := []string{"nvidia", "geforce", "tesla", "quadro", "grid"}
	variants := []string{"ti", "super", "ada", "d"}
	words := strings.FieldsFunc(strings.ToLower(model), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	name, numbered := "", false
	for _, word := range words {
		if numbered && !slices.Contains(variants, word) {
			break
		}
		if !slices.Contains(brands, word) {
			name += word
			numbered = numbered || strings.ContainsAny(word, "0123456789")
		}
	}
	if name == "" {
		return "nvidia"
	}
	return name
}
