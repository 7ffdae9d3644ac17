package driver

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// instances describes the parts of a card in MIG mode, on which nothing can compute as a whole.
// NVML measures load, power and energy only for a whole card, so an instance has none.
func (n *nvidia) instances(device nvml.Device, whole Card, accidents []xid) (cards []Card, status nvml.Return) {
	places, _ := device.GetMaxMigDeviceCount()
	for place := range places {
		part, status := device.GetMigDeviceHandleByIndex(place)
		if status != nvml.SUCCESS { // most places are empty
			continue
		}
		gi, giStatus := part.GetGpuInstanceId()
		ci, ciStatus := part.GetComputeInstanceId()
		card, status := describe(part)
		if status = failure(status, giStatus, ciStatus); status != nvml.SUCCESS {
			return nil, status
		}
		g, minor := &card.GPU, whole.GPU.Minor
		_, profile, named := strings.Cut(g.Model, "MIG ")
		if !named {
			attributes, _ := part.GetAttributes()
			profile = fmt.Sprintf("%dg.%dgb", attributes.GpuInstanceSliceCount, (g.Memory+1023)/1024)
		}
		g.Type, g.Model = strings.ReplaceAll(profile, "+", "."), whole.GPU.Model+" MIG "+profile
		g.MIG, g.PCI, g.Minor = true, whole.GPU.PCI, minor
		g.Devices = append(capabilities(n.root, minor, gi, ci), whole.GPU.Devices...)
		r := &card.Reading
		r.Load, r.Heat, r.Power, r.Energy = -1, whole.Reading.Heat, -1, -1
		card.Accident = accidentOf(accidents, device, uint32(gi))
		cards = append(cards, card)
	}
	if len(cards) == 0 {
		whole.Fault = "it is in MIG mode and has no instances: make some with `nvidia-smi mig`"
		cards = append(cards, whole)
	}
	return cards, nvml.SUCCESS
}

// capabilities names the files that give access to a GPU instance, and to a compute instance in it.
// The driver lists their numbers. Where that list is hidden, as in a container, they follow from its usual layout.
func capabilities(root fs.FS, card, gi, ci int) []string {
	const first, perInstance, perCard = 3, 9, 15 * 9
	list, _ := fs.ReadFile(root, "proc/driver/nvidia-caps/mig-minors")
	file := func(name string, minor int) string {
		if _, rest, listed := strings.Cut(string(list), "\n"+name+"/access "); listed {
			_, _ = fmt.Sscan(rest, &minor)
		}
		return fmt.Sprint("/dev/nvidia-caps/nvidia-cap", minor)
	}
	name, usual := fmt.Sprintf("gpu%d/gi%d", card, gi), first+card*perCard+gi*perInstance
	return []string{file(name, usual), file(fmt.Sprintf("%s/ci%d", name, ci), usual+1+ci)}
}
