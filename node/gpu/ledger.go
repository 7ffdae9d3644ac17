package gpu

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/node/gpu/driver"
)

// Ledger is the node's list of GPUs, which is kept on disk. Jobs hold GPUs by their indices in it,
// so a card that fails or goes keeps its place, and the places change only while no job holds any.
type Ledger struct {
	Boot  string
	Slots []Slot
}

// Slot is the place of one GPU.
type Slot struct {
	GPU api.GPU
	// Accident is a fatal error that it has had since the machine started.
	Accident string `cbor:",omitempty"`
	// Seen means that it has answered since then, and so is missed if it goes.
	Seen bool `cbor:",omitempty"`
	// Abandoned means that it is not waited for, though its driver is down.
	Abandoned bool `cbor:",omitempty"`
}

// vendors gives the order of the makers' cards in a ledger.
func vendors() []string { return []string{driver.NVIDIA, api.AMD} }

// forgive forgets accidents, and which cards are missed.
func (l *Ledger) forgive() {
	l.Slots = slices.Clone(l.Slots)
	for i := range l.Slots {
		l.Slots[i].Accident, l.Slots[i].Seen = "", false
	}
}

// abandon gives up the cards whose driver is not there at all, as when the last of them has been taken out.
func (l *Ledger) abandon(reports map[string]driver.Report) {
	l.Slots = slices.Clone(l.Slots)
	for i, slot := range l.Slots {
		l.Slots[i].Abandoned = reports[slot.GPU.Vendor].Absent
	}
}

// cardOf returns what a GPU's driver says of it, or nil.
func cardOf(reports map[string]driver.Report, g api.GPU) *driver.Card {
	cards, key := reports[g.Vendor].Cards, driver.Key(g)
	if i := slices.IndexFunc(cards, func(c driver.Card) bool { return driver.Key(c.GPU) == key }); i >= 0 {
		return &cards[i]
	}
	return nil
}

func sameGPU(a, b Slot) bool { return driver.Key(a.GPU) == driver.Key(b.GPU) }

// refresh takes in what the drivers say of the GPUs that have a place.
func (l *Ledger) refresh(reports map[string]driver.Report) {
	l.Slots = slices.Clone(l.Slots)
	for i := range l.Slots {
		slot := &l.Slots[i]
		if card := cardOf(reports, slot.GPU); card != nil {
			if slot.GPU, slot.Seen, slot.Abandoned = card.GPU, true, false; slot.Accident == "" {
				slot.Accident = card.Accident
			}
		}
	}
}

// ideal returns the places as they would be if no job held any: the cards that answer, in their drivers' order, and those that are missed.
func (l *Ledger) ideal(reports map[string]driver.Report) (slots []Slot) {
	for _, vendor := range vendors() {
		for _, card := range reports[vendor].Cards {
			slot := Slot{GPU: card.GPU, Accident: card.Accident, Seen: true}
			if i := slices.IndexFunc(l.Slots, func(old Slot) bool { return sameGPU(old, slot) }); i >= 0 {
				slot = l.Slots[i]
			}
			slots = append(slots, slot)
		}
	}
	for i, old := range l.Slots {
		report := reports[old.GPU.Vendor]
		if cardOf(reports, old.GPU) == nil && (old.Seen || report.Down && !old.Abandoned) && !recut(report, old.GPU) {
			slots = slices.Insert(slots, min(i, len(slots)), old)
		}
	}
	return slots
}

// recut reports whether a GPU that does not answer has gone because its card is now divided otherwise.
func recut(report driver.Report, g api.GPU) bool {
	return g.PCI != "" && slices.ContainsFunc(report.Cards, func(c driver.Card) bool { return c.GPU.PCI == g.PCI })
}

// unmoved counts the places, from the first, that stay as they are in the ideal list.
func (l *Ledger) unmoved(ideal []Slot) (n int) {
	for n < min(len(l.Slots), len(ideal)) && sameGPU(l.Slots[n], ideal[n]) {
		n++
	}
	return n
}
