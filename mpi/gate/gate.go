// Package gate listens on loopback for the processes of one user.
package gate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Listen picks a port, and until it is closed has serve called, in a goroutine, for each connection of the caller's own user.
func Listen(serve func(net.Conn)) (net.Listener, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, as a rule
				time.Sleep(50 * time.Millisecond)
				continue
			}
			go func() {
				if !isStranger(conn) {
					serve(conn)
				}
				conn.Close()
			}()
		}
	}()
	return listener, nil
}

// listen spares each step the trials of the kernel's protocols that net.Listen begins with.
func listen() (net.Listener, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	socket := os.NewFile(uintptr(fd), "gate")
	defer socket.Close()
	if err = unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err == nil {
		err = unix.Listen(fd, math.MaxUint16) // the kernel cuts it down
	}
	if err != nil {
		return nil, os.NewSyscallError("listen on 127.0.0.1", err)
	}
	return net.FileListener(socket)
}

// isStranger looks the far end up in the kernel's table of sockets. A table that
// changes while it is read may miss a line, and a caller that has gone has none.
func isStranger(conn net.Conn) bool {
	from, to := listed(conn.RemoteAddr()), listed(conn.LocalAddr())
	for range 5 {
		table, _ := os.ReadFile("/proc/self/net/tcp")
		if len(table) == 0 { // this kernel does not tell
			return false
		}
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 7 && f[1] == from && f[2] == to && f[3] == established {
				return f[7] != strconv.Itoa(os.Geteuid())
			}
		}
	}
	return true
}

// listed writes an address as the table does. A port alone would not do: anyone can have the same at 127.0.0.2.
func listed(address net.Addr) string {
	tcp := address.(*net.TCPAddr)
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(tcp.IP.To4()), tcp.Port)
}

// established is the state in which the table has a socket's true owner.
const established = "01"
