package gossip

import (
	"bytes"
	"fmt"
	"net/netip"
	"time"

	"sitebox/internal/wire"
)

const (
	// MaxMeta is the most bytes that [Mesh.SetMeta] takes.
	MaxMeta = 384
	// maxAdvertised addresses and MaxMeta fit in the 512 bytes that memberlist allows.
	maxAdvertised = 4
	// spread is how long gossip is given to carry a new card to everyone.
	spread = time.Second
)

// card is what a node tells all others about itself, as its memberlist metadata.
type card struct {
	Serial    uint64           `cbor:"1,keyasint"`
	Run       uint64           `cbor:"2,keyasint"`
	Edition   uint64           `cbor:"3,keyasint"` // counts the changes in this run
	Addresses []netip.AddrPort `cbor:"4,keyasint"`
	Meta      []byte           `cbor:"5,keyasint,omitempty"`
}

func (c card) encode() []byte {
	c.Addresses = c.Addresses[:min(len(c.Addresses), maxAdvertised)]
	return wire.Marshal(c)
}

func checkMeta(meta []byte) error {
	if len(meta) > MaxMeta {
		return fmt.Errorf("gossip metadata of %d bytes is over the limit of %d", len(meta), MaxMeta)
	}
	return nil
}

// SetMeta replaces what other nodes see as this one's [Member.Meta]. It never blocks.
func (m *Mesh) SetMeta(meta []byte) {
	if err := checkMeta(meta); err != nil {
		m.log.Error("metadata not sent", "error", err)
		return
	}
	m.directory.setMeta(bytes.Clone(meta))
	m.cardChanged.raise()
}

// publish hands each new card to memberlist. An update that crosses a refutation
// is dropped there without a word, so it is repeated until it has been taken.
func (m *Mesh) publish() {
	for {
		select {
		case <-m.cardChanged:
		case <-m.ctx.Done():
			return
		}
		for m.ctx.Err() == nil && !m.directory.isPublished() {
			_ = m.list.UpdateNode(time.Nanosecond) // the only error is that it is still spreading
		}
	}
}

func (d *directory) setMeta(meta []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !bytes.Equal(meta, d.own.card.Meta) {
		d.own.card.Meta = meta
		d.revise()
	}
}

func (d *directory) ownCard() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.own.card.encode()
}

func (d *directory) isPublished() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return bytes.Equal(d.published, d.own.card.encode())
}

// revise notes a change to the own card. The lock is held.
func (d *directory) revise() {
	d.own.card.Edition++
	d.revised = time.Now()
	d.changed.Changed()
}

// spreadEdition returns the edition of the own card, or zero while it is still
// spreading. Gossip repeats a card only a few times, so a short outage can swallow
// one; each packet therefore names the edition, and a peer that lacks it fetches it.
func (d *directory) spreadEdition() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.revised) < spread {
		return 0
	}
	return d.own.card.Edition
}
