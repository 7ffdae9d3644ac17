package step

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"sitebox/internal/api"
)

// openTerminal returns a pseudo-terminal whose master end honours deadlines.
func openTerminal() (master, slave *os.File, err error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, slave.Close())
	}
	err = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), blocking.Name()), slave, err
}

// openPlainTerminal returns one that passes output on unchanged, or a pipe if the machine has none left.
func openPlainTerminal() (master, slave *os.File, err error) {
	if master, slave, err = openTerminal(); err != nil {
		return os.Pipe()
	}
	return master, slave, control(slave, func(fd int) error {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err != nil {
			return err
		}
		modes.Oflag &^= unix.OPOST
		return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
	})
}

func (t *task) resize(to api.Window) {
	_ = control(t.terminal, func(fd int) error { // it has none, or it has been closed
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: to.Rows, Col: to.Columns})
	})
}

// control uses a file's descriptor without taking the file out of Go's poller, as Fd does.
func control(file *os.File, use func(fd int) error) error {
	conn, err := file.SyscallConn()
	if err != nil {
		return err
	}
	failure := conn.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(failure, err)
}
