package port

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"time"
)

// Free's ports are below those that the kernel lends to outgoing connections. Each has its turn by the clock.
const (
	firstFree, freePorts = 10000, 22000
	turn                 = 10 * time.Millisecond
)

// Free finds a port that is unused on ip, and likely to stay so while its node starts or restarts:
// for over three minutes, no other call gives the same one, in any process.
func Free(ip netip.Addr) (int, error) {
	var err error
	for range 500 {
		nth := time.Now().UnixNano() / int64(turn)
		end := time.Unix(0, (nth+1)*int64(turn))
		p := &Port{ip: ip, number: uint16(firstFree + nth%freePorts)}
		err = p.listen()
		inTurn := time.Now().Before(end) // or another caller may have had the port and let it go
		time.Sleep(time.Until(end))
		if err != nil {
			continue
		}
		if err = p.Close(); err == nil && inTurn {
			return int(p.number), nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", cmp.Or(err, os.ErrDeadlineExceeded))
}
