package driver

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// wholeCard is the GPU instance of an error that is not one instance's.
const wholeCard = 0xFFFFFFFF

// xid is an error that the driver reports, by its number for it.
type xid = nvml.EventData

// xids collects the errors of the cards that it watches. With a driver that has no events, there are none.
type xids struct {
	set     nvml.EventSet
	watched map[nvml.Device]bool
}

func listen(library nvml.Interface) *xids {
	x := &xids{watched: map[nvml.Device]bool{}}
	if set, status := library.EventSetCreate(); status == nvml.SUCCESS {
		x.set = set
	}
	return x
}

func (x *xids) watch(device nvml.Device) {
	if x.set != nil && !x.watched[device] {
		x.watched[device] = true
		_ = device.RegisterEvents(nvml.EventTypeXidCriticalError, x.set) // a card that cannot tell is used all the same
	}
}

// drain returns the errors since the last call, up to a number that a storm of them cannot exceed.
func (x *xids) drain() (heard []xid) {
	const most = 1024
	for range most {
		if len(x.watched) == 0 {
			break
		}
		event, status := x.set.Wait(0)
		if status != nvml.SUCCESS {
			break
		}
		if event.EventType == nvml.EventTypeXidCriticalError {
			heard = append(heard, event)
		}
	}
	return heard
}

// accidentOf describes the first fatal error of a card, or of one GPU instance of it.
func accidentOf(heard []xid, device nvml.Device, instance uint32) string {
	for _, event := range heard {
		ours := event.Device == device && (instance == wholeCard || event.GpuInstanceId == wholeCard || event.GpuInstanceId == instance)
		if meaning := fatal(event.EventData); ours && meaning != "" {
			return fmt.Sprintf("XID %d, %s", event.EventData, meaning)
		}
	}
	return ""
}

// fatal explains the errors after which a card needs a reset. Most others are a program's own bugs, which must not cost the site a GPU.
func fatal(number uint64) string {
	switch number {
	case 46:
		return "the GPU stopped processing"
	case 48, 95, 140:
		return "an uncorrectable memory error"
	case 62:
		return "a micro-controller halted"
	case 64:
		return "bad memory could not be set aside"
	case 74:
		return "an NVLink error"
	case 79:
		return "it has fallen off the bus"
	case 110:
		return "a security fault"
	case 119, 120:
		return "its system processor failed"
	case 143:
		return "it failed to initialise"
	}
	return ""
}
