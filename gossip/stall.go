package gossip

import (
	"time"

	"sitebox/gossip/port"
	"sitebox/internal/wire"
)

// stallPause is the time between looks at the open connections.
const stallPause = 3 * time.Second

// cutStalled breaks the connections that lead nowhere, so that their users dial again.
//
// When a machine changes its address, gossip finds it at once, but TCP would go on
// sending to the old one for a quarter of an hour, and a node would hear no orders.
func (m *Mesh) cutStalled() {
	for m.pause(stallPause) {
		own := m.directory.localAddresses()
		m.streams.cutIf(func(c *conn) bool {
			local, _ := port.Ends(c)
			dead := len(own) > 0 && !local.Addr().IsLinkLocalUnicast() && !isLocal(local.Addr(), own) || port.Stalled(c.NetConn())
			if dead {
				wire.DropUnsent(c)
			}
			return dead
		})
	}
}
