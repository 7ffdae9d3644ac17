package driver

//go:generate sh nvml_stubs.sh

// #cgo LDFLAGS: -ldl
// extern int shun_v3;
import "C"

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"sitebox/internal/api"
)

// nvidia is a session with NVML. It lasts as long as its process, so that it hears of errors as they happen.
//
// Any function may be missing from an older library. Those that are then leave zero, which serves unless it is checked.
type nvidia struct {
	root    fs.FS
	library nvml.Interface
	version string
	xids    *xids
}

func (n *nvidia) look() Report {
	if n.library == nil {
		library := nvml.New()
		if status := library.Init(); status != nvml.SUCCESS {
			return n.refusal(status)
		}
		n.library, n.xids = library, listen(library)
		n.version, _ = library.SystemGetDriverVersion()
		if hasWideProcesses(n.version) {
			C.shun_v3 = 1
		}
	}
	count, status := n.library.DeviceGetCount()
	if status != nvml.SUCCESS {
		return n.refusal(status)
	}
	report, accidents := Report{Version: n.version}, n.xids.drain()
	var boards [][]Card
	for index := range count {
		switch cards, status := n.board(index, accidents); status {
		case nvml.SUCCESS:
			boards = append(boards, cards)
		case nvml.ERROR_NO_PERMISSION: // it is not ours, as in a container
		default:
			report.Trouble = fmt.Sprintf("the GPU that nvidia-smi numbers %d does not answer (%s): restart the machine", index, explain(status))
		}
	}
	// NVML promises no order. Jobs are told to have CUDA count by the bus.
	slices.SortStableFunc(boards, func(a, b []Card) int {
		return cmp.Or(len(a[0].GPU.PCI)-len(b[0].GPU.PCI), strings.Compare(a[0].GPU.PCI, b[0].GPU.PCI))
	})
	for number, cards := range boards {
		for _, card := range cards {
			card.GPU.Number, card.GPU.Unsure = number, report.Trouble != ""
			report.Cards = append(report.Cards, card)
		}
	}
	return report
}

// hasWideProcesses reports whether a release lists processes in longer records than all before and
// after it, under the same names. They would overrun the list, and turn every process but the first to noise.
func hasWideProcesses(version string) bool {
	var minor int
	_, err := fmt.Sscanf(version, "535.%d", &minor)
	return err == nil && minor < 104
}

// board describes one physical card: as itself, or as its MIG instances.
func (n *nvidia) board(index int, accidents []xid) ([]Card, nvml.Return) {
	device, status := n.library.DeviceGetHandleByIndex(index)
	if status != nvml.SUCCESS {
		return nil, status
	}
	pci, pciStatus := device.GetPciInfo()
	minor, minorStatus := device.GetMinorNumber()
	whole, status := describe(device)
	if status = failure(status, pciStatus, minorStatus); status != nvml.SUCCESS {
		return nil, status
	}
	if minorStatus != nvml.SUCCESS {
		minor = index
	}
	if pciStatus == nvml.SUCCESS {
		whole.GPU.PCI = fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device)
	}
	whole.GPU.Minor, whole.GPU.Devices = minor, []string{fmt.Sprint("/dev/nvidia", minor)}
	n.xids.watch(device)
	if mode, _, _ := device.GetMigMode(); mode == nvml.DEVICE_MIG_ENABLE {
		return n.instances(device, whole, accidents)
	}
	whole.Accident = accidentOf(accidents, device, wholeCard)
	return []Card{whole}, nvml.SUCCESS
}

// describe asks what a card and a MIG instance can both tell.
func describe(device nvml.Device) (Card, nvml.Return) {
	model, modelStatus := device.GetName()
	uuid, uuidStatus := device.GetUUID()
	total, used, memoryStatus := memoryOf(device)
	reading, readingStatus := measure(device)
	if memoryStatus == nvml.SUCCESS {
		reading.Memory = used
	}
	card := Card{GPU: api.GPU{Type: CardType(model), Model: model, Memory: total, UUID: uuid}, Reading: reading}
	return card, failure(modelStatus, uuidStatus, memoryStatus, readingStatus)
}

// memoryOf prefers the later call, which alone leaves out of what is used the part that the driver keeps for itself.
func memoryOf(device nvml.Device) (total, used api.MiB, status nvml.Return) {
	if memory, status := device.GetMemoryInfo_v2(); status == nvml.SUCCESS {
		return api.MiB(memory.Total >> 20), api.MiB(memory.Used >> 20), status
	}
	memory, status := device.GetMemoryInfo()
	return api.MiB(memory.Total >> 20), api.MiB(memory.Used >> 20), status
}

// measure fails only if the card has gone: one sensor that does not answer is no fault.
func measure(device nvml.Device) (r api.GPUReading, lost nvml.Return) {
	works := func(status nvml.Return) bool {
		if status == nvml.ERROR_GPU_IS_LOST || status == nvml.ERROR_RESET_REQUIRED {
			lost = status
		}
		return status == nvml.SUCCESS
	}
	r = api.Unmeasured()
	if rates, status := device.GetUtilizationRates(); works(status) {
		r.Load = int(rates.Gpu)
	}
	if degrees, status := device.GetTemperature(nvml.TEMPERATURE_GPU); works(status) {
		r.Heat = int(degrees)
	}
	if milliwatts, status := device.GetPowerUsage(); works(status) {
		r.Power = int(milliwatts+500) / 1000
	}
	if millijoules, status := device.GetTotalEnergyConsumption(); works(status) {
		r.Energy = int64(millijoules / 1000)
	}
	r.Processes = processesOn(device)
	return r, lost
}

// failure returns the first status that is worse than a question which this driver, card or user cannot ask.
func failure(statuses ...nvml.Return) nvml.Return {
	for _, status := range statuses {
		switch status {
		case nvml.SUCCESS, nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_NO_PERMISSION:
		default:
			return status
		}
	}
	return nvml.SUCCESS
}

// processesOn lists each process once, though it may both compute and draw.
func processesOn(device nvml.Device) (list []api.GPUProcess) {
	// A browser or file manager opens a small context for computing beside the one that it draws with.
	const incidental = 1024
	computing, _ := device.GetComputeRunningProcesses()
	throughMPS, _ := device.GetMPSComputeRunningProcesses()
	drawing, _ := device.GetGraphicsRunningProcesses()
	computing = append(computing, throughMPS...)
	memory := map[uint32]api.MiB{}
	for _, p := range slices.Concat(computing, drawing) {
		if p.UsedGpuMemory == ^uint64(0) { // not available
			p.UsedGpuMemory = 0
		}
		memory[p.Pid] = max(memory[p.Pid], api.MiB(p.UsedGpuMemory>>20))
	}
	for pid, used := range memory {
		is := func(p nvml.ProcessInfo) bool { return p.Pid == pid }
		display := slices.ContainsFunc(drawing, is) && (used < incidental || !slices.ContainsFunc(computing, is))
		list = append(list, api.GPUProcess{PID: int(pid), Memory: used, Display: display})
	}
	slices.SortFunc(list, func(a, b api.GPUProcess) int { return a.PID - b.PID })
	return list
}
