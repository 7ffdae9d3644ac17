package sshd

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

type terminalRequest struct {
	Term                         string
	Columns, Rows, Width, Height uint32
	Modes                        string
}

type window struct{ Columns, Rows, Width, Height uint32 }

// terminal is a pseudo-terminal. Closing it hangs up on what runs there.
type terminal struct {
	master, slave *os.File
	fd            int // the master's, since asking the file for it again would make it block
}

func openTerminal(r terminalRequest) (*terminal, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	t := &terminal{master: master, slave: slave, fd: int(master.Fd())}
	if err := errors.Join(unix.SetNonblock(t.fd, true), t.resize(window{r.Columns, r.Rows, r.Width, r.Height}), t.setModes([]byte(r.Modes))); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *terminal) resize(w window) error {
	return unix.IoctlSetWinsize(t.fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(w.Rows), Col: uint16(w.Columns), Xpixel: uint16(w.Width), Ypixel: uint16(w.Height)})
}

// setModes takes on the client's editing keys, and the flags in which terminals differ.
func (t *terminal) setModes(list []byte) error {
	modes, err := unix.IoctlGetTermios(t.fd, unix.TCGETS)
	if err != nil {
		return err
	}
	keys := map[byte]int{ssh.VINTR: unix.VINTR, ssh.VQUIT: unix.VQUIT, ssh.VERASE: unix.VERASE, ssh.VKILL: unix.VKILL, ssh.VEOF: unix.VEOF, ssh.VSUSP: unix.VSUSP}
	flags := map[byte]struct {
		word *uint32
		bit  uint32
	}{ssh.IUTF8: {&modes.Iflag, unix.IUTF8}, ssh.IXON: {&modes.Iflag, unix.IXON}, ssh.ECHO: {&modes.Lflag, unix.ECHO}, ssh.ONLCR: {&modes.Oflag, unix.ONLCR}}
	for ; len(list) >= 5 && list[0] != 0; list = list[5:] {
		value := binary.BigEndian.Uint32(list[1:])
		if key, ok := keys[list[0]]; ok {
			modes.Cc[key] = byte(value % 255) // 255 is no key, which is 0 here
		} else if flag, ok := flags[list[0]]; ok && value == 0 {
			*flag.word &^= flag.bit
		} else if ok {
			*flag.word |= flag.bit
		}
	}
	return unix.IoctlSetTermios(t.fd, unix.TCSETS, modes)
}

// connect joins the terminal to a channel, and returns a process's three streams.
func (t *terminal) connect(channel io.ReadWriter, output *sync.WaitGroup) []*os.File {
	go func() { _, _ = io.Copy(t.master, channel) }() // a terminal's input has no end
	output.Go(func() {
		if _, err := io.Copy(channel, t.master); errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = channel.Write(t.rest())
		}
	})
	return []*os.File{t.slave, t.slave, t.slave}
}

// lastCall ends the output with what has been written so far. Background processes may keep the terminal open.
func (t *terminal) lastCall() { _ = t.master.SetReadDeadline(time.Now()) }

// rest returns what the kernel holds, which is never as much as there is room for here.
func (t *terminal) rest() []byte {
	held, filled := make([]byte, 128<<10), 0
	if raw, err := t.master.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails if the client has gone
			for n := 1; n > 0; filled += max(n, 0) {
				n, _ = unix.Read(int(fd), held[filled:])
			}
		})
	}
	return held[:filled]
}

func (t *terminal) close() {
	t.master.Close()
	t.slave.Close()
}
