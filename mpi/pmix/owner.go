package pmix

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// isStranger reports whether a connection over loopback comes from another user. The kernel's table of sockets says whose each is.
func isStranger(conn *net.TCPConn) bool {
	table, _ := os.ReadFile("/proc/self/net/tcp") // without it, nobody is known to be one
	port := func(address net.Addr) string { return fmt.Sprintf(":%04X", address.(*net.TCPAddr).Port) }
	from, to := port(conn.RemoteAddr()), port(conn.LocalAddr())
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 7 && strings.HasSuffix(f[1], from) && strings.HasSuffix(f[2], to) {
			return f[7] != strconv.Itoa(os.Geteuid())
		}
	}
	return false
}
