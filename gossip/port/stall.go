package port

import (
	"net"

	"golang.org/x/sys/unix"
)

// unanswered is how many tries in a row make a connection stalled. On a local network they take 13 seconds.
const unanswered = 6

// Stalled reports whether the far machine has stopped answering on a TCP connection.
// One whose program merely does not read still answers, which is why TCP_USER_TIMEOUT would not do.
func Stalled(c net.Conn) (stalled bool) {
	raw, err := c.(*net.TCPConn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // it fails only if c is closed
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		stalled = err == nil && max(info.Retransmits, info.Probes) >= unanswered
	})
	return stalled
}
