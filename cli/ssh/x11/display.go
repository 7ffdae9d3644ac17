package x11

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	cookieProtocol = "MIT-MAGIC-COOKIE-1"
	displayPorts   = 6000

	// The families of an Xauthority entry that are not network addresses.
	familyLocal = 256
	familyWild  = 0xffff
)

// Display is the X server that the user's own programs reach.
type Display struct {
	host           string // empty for a Unix socket
	number, screen uint64
	cookie         []byte // nil if it goes by who connects
}

// Open finds the display that the environment names, and makes sure that it answers.
func Open(getenv func(string) string) (*Display, error) {
	name := getenv("DISPLAY")
	if name == "" {
		return nil, errors.New("--x11 needs a display, and DISPLAY is not set: log in with `ssh -X`")
	}
	d, ok := parse(name)
	if !ok {
		return nil, fmt.Errorf("--x11: DISPLAY is %.80q, and not of the form HOST:NUMBER", name)
	}
	conn, err := d.dial()
	if err != nil {
		return nil, fmt.Errorf("--x11: cannot reach the display %.80q: %w", name, err)
	}
	defer conn.Close()
	own, _ := os.Hostname()
	local, address := true, []byte(own)
	if far, ok := conn.RemoteAddr().(*net.TCPAddr); ok && !far.IP.IsLoopback() {
		local, address = false, far.AddrPort().Addr().Unmap().AsSlice()
	}
	authority, _ := os.ReadFile(cmp.Or(getenv("XAUTHORITY"), filepath.Join(getenv("HOME"), ".Xauthority"))) // it may need none
	d.cookie = findCookie(authority, local, address, strconv.FormatUint(d.number, 10))
	return d, nil
}

// parse reads [HOST]:NUMBER[.SCREEN].
func parse(name string) (d *Display, ok bool) {
	colon := strings.LastIndexByte(name, ':')
	number, screen, _ := strings.Cut(name[colon+1:], ".")
	d = &Display{host: strings.Trim(name[:max(colon, 0)], "[]")}
	if d.host == "unix" || strings.HasSuffix(d.host, "/unix") {
		d.host = ""
	}
	var badNumber, badScreen error
	d.number, badNumber = strconv.ParseUint(number, 10, 31)
	d.screen, badScreen = strconv.ParseUint(cmp.Or(screen, "0"), 10, 8)
	return d, colon >= 0 && badNumber == nil && badScreen == nil
}

func (d *Display) dial() (net.Conn, error) {
	if d.host != "" {
		return net.DialTimeout("tcp", net.JoinHostPort(d.host, fmt.Sprint(displayPorts+d.number)), 10*time.Second)
	}
	path := fmt.Sprint("/tmp/.X11-unix/X", d.number)
	if conn, err := net.Dial("unix", "@"+path); err == nil {
		return conn, nil
	}
	return net.Dial("unix", path)
}

// findCookie searches an Xauthority file. The address is this machine's name if local, and otherwise the server's number.
func findCookie(file []byte, local bool, address []byte, display string) []byte {
	for len(file) >= 2 {
		family := binary.BigEndian.Uint16(file)
		file = file[2:]
		var fields [4][]byte
		for i := range fields {
			if len(file) < 2 || len(file) < 2+int(binary.BigEndian.Uint16(file)) {
				return nil
			}
			end := 2 + int(binary.BigEndian.Uint16(file))
			fields[i], file = file[2:end], file[end:]
		}
		host, number, protocol, cookie := fields[0], string(fields[1]), string(fields[2]), fields[3]
		here := family == familyWild || local == (family == familyLocal) && bytes.Equal(host, address)
		if here && (number == "" || number == display) && protocol == cookieProtocol {
			return cookie
		}
	}
	return nil
}
