// Package sitedir says where a node keeps its files.
package sitedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Variable names the environment variable that selects a node.
const Variable = "SITEBOX_DIR"

// System is the directory of a node that root set up.
const System Dir = "/var/lib/sitebox"

// Dir is a node's directory, as an absolute path.
type Dir string

// Own returns the directory in which the calling user sets up and runs a node.
func Own() Dir {
	if path := os.Getenv(Variable); path != "" {
		if abs, err := filepath.Abs(path); err == nil {
			return Dir(abs)
		}
		return Dir(path)
	}
	if os.Geteuid() == 0 {
		return System
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	host, _ := os.Hostname() // machines may share the home directory
	return Dir(filepath.Join(state, "sitebox", host))
}

// Find returns the directory of the node that commands talk to: the user's own, or else the machine's.
func Find() Dir {
	if own := Own(); os.Getenv(Variable) != "" || own.Exists() {
		return own
	}
	return System
}

// Exists reports whether a node has been set up in d.
func (d Dir) Exists() bool {
	_, err := os.Stat(d.NodeFile())
	return err == nil
}

// Path joins names to d.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// NodeFile holds the settings that are local to the node.
func (d Dir) NodeFile() string { return d.Path("node.toml") }

// Bin holds the binary and a link to it for each command.
func (d Dir) Bin() string { return d.Path("bin") }

// Binary is the copy of sitebox that the agent and its jobs run.
func (d Dir) Binary() string { return d.Path("bin", "sitebox") }

// PIDFile holds the agent's process id, and is locked while the agent runs.
func (d Dir) PIDFile() string { return d.Path("agent.pid") }

// Log is where a detached agent writes its log.
func (d Dir) Log() string { return d.Path("agent.log") }

// Private holds what only the agent's owner may read: keys and the cluster's state.
func (d Dir) Private(names ...string) string {
	return d.Path(append([]string{"private"}, names...)...)
}

// Spool holds a directory for each job on the node.
func (d Dir) Spool() string { return d.Path("spool") }

// Scratch holds each job's TMPDIR, unless the node's settings name another place.
func (d Dir) Scratch() string { return d.Path("scratch") }

// Socket is where the agent answers commands.
func (d Dir) Socket() string { return d.Path("agent.sock") }

// MakeOpenDir creates a directory, and any that are missing above it, for all to enter, whatever the umask.
func MakeOpenDir(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeOpenDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o755)
}

// Dial connects to the Unix socket at path, however long path is.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
}

// Listen makes a Unix socket at path, however long path is. Closing it leaves the file.
func Listen(path string) (*net.UnixListener, error) {
	return withShortPath(path, func(short string) (*net.UnixListener, error) {
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: short, Net: "unix"})
		if err == nil {
			l.SetUnlinkOnClose(false)
		}
		return l, err
	})
}

// withShortPath gets round the 108 bytes of a socket address by way of the directory's descriptor.
func withShortPath[T any](path string, use func(string) (T, error)) (none T, err error) {
	if len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return use(path)
	}
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return none, &os.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
	}
	defer unix.Close(dir)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
}
