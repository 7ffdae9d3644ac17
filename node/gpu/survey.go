package gpu

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/node/gpu/driver"
)

// survey makes the view of one look. The places from open on are about to change.
func (w *Watch) survey(reports map[string]driver.Report, jobs *census, open int, now time.Time) *View {
	v, trackers := &View{}, map[string]*tracker{}
	for i, slot := range w.ledger.Slots {
		key, card := driver.Key(slot.GPU), cardOf(reports, slot.GPU)
		trackers[key] = cmp.Or(w.trackers[key], &tracker{})
		reading, condition := api.Unmeasured(), api.GPUCondition{}
		if card != nil {
			reading, condition = trackers[key].follow(card.Reading, i, jobs, now)
		}
		if condition.Fault = faultOf(slot, card, reports[slot.GPU.Vendor]); i >= open {
			condition.Fault = "the node's GPUs have changed, and are being numbered again"
		}
		if condition != (api.GPUCondition{}) {
			condition.Index = i
			v.Conditions = append(v.Conditions, condition)
		}
		v.GPUs, v.Readings = append(v.GPUs, slot.GPU), append(v.Readings, reading)
	}
	w.trackers = trackers
	var troubles []string
	for _, vendor := range vendors() {
		report := reports[vendor]
		v.Driver = cmp.Or(v.Driver, report.Version)
		if w.remarkable(vendor, report) {
			troubles = append(troubles, report.Trouble)
		}
	}
	v.DriverTrouble = strings.Join(troubles, "; ")
	return v
}

// remarkable reports whether a driver's trouble is worth telling. Its absence is not, on a machine without
// its cards. Nor is a card that does not answer, if that has a place, where its own fault says so.
func (w *Watch) remarkable(vendor string, report driver.Report) bool {
	places := 0
	for _, slot := range w.ledger.Slots {
		if slot.GPU.Vendor == vendor {
			places++
		}
	}
	switch {
	case report.Absent:
		return places > 0 || vendor == driver.NVIDIA && w.onBus()
	case report.Down:
		return true
	}
	return report.Trouble != "" && places <= len(report.Cards)
}

// faultOf says why a GPU cannot be used, and what returns it. The card is nil if it did not answer.
func faultOf(slot Slot, card *driver.Card, report driver.Report) string {
	switch {
	case slot.Accident != "":
		return slot.Accident + ": restart the machine, or reset the GPU and run `sitebox gpus clear`"
	case report.Down:
		return report.Trouble
	case card != nil:
		return card.Fault
	case recut(report, slot.GPU):
		return "its card has been divided anew: the new parts are offered once no job holds a GPU here"
	}
	return "it has fallen off the bus, or no longer answers: restart the machine"
}

func (w *Watch) publish(v *View) {
	old := w.view.Swap(v)
	if v.DriverTrouble != old.DriverTrouble && v.DriverTrouble != "" {
		w.cfg.Log.Warn("a GPU driver has trouble", "cause", v.DriverTrouble)
	}
	if len(v.GPUs) != len(old.GPUs) {
		w.cfg.Log.Info("the number of GPUs has changed", "from", len(old.GPUs), "to", len(v.GPUs))
	}
	for _, c := range v.Conditions {
		known := slices.ContainsFunc(old.Conditions, func(was api.GPUCondition) bool { return was.Index == c.Index && was.Fault == c.Fault })
		if c.Fault != "" && !known {
			w.cfg.Log.Warn("a GPU is out of service", "gpu", c.Index, "cause", c.Fault)
		}
	}
	if !reflect.DeepEqual(v.GPUs, old.GPUs) || !slices.Equal(v.Conditions, old.Conditions) {
		w.cfg.Changed()
	}
}
