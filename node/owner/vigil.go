package owner

import (
	"bytes"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"time"
)

// SystemBus is where logind listens, on a machine that has it.
const SystemBus = "/run/dbus/system_bus_socket"

// vigilRetry is the time between tries, where logind refuses.
const vigilRetry = time.Minute

// vigil keeps the machine from sleeping, by running systemd-inhibit for as long as a pipe stays open. It cannot outlive the agent.
type vigil struct {
	bus string
	log *slog.Logger

	pipe    io.Closer
	ended   chan string // gets the program's last words
	retry   time.Time
	refused bool
}

// hold may be called again and again.
func (v *vigil) hold() {
	select {
	case said := <-v.ended:
		v.fail(said)
	default:
	}
	if v.pipe != nil || time.Now().Before(v.retry) {
		return
	}
	if _, err := os.Stat(v.bus); err != nil {
		return
	}
	var said bytes.Buffer
	cmd := exec.Command("systemd-inhibit", "--what=sleep", "--mode=block", "--who=sitebox", "--why=Jobs are running", "cat")
	cmd.Stderr = &said
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		v.fail(err.Error())
		return
	}
	ended := make(chan string, 1)
	v.pipe, v.ended = pipe, ended
	go func() {
		_ = cmd.Wait() // its words say more
		ended <- string(bytes.TrimSpace(said.Bytes()))
	}()
}

func (v *vigil) fail(cause string) {
	if !v.refused {
		v.log.Warn("cannot keep the machine awake while it has jobs", "cause", cause)
	}
	v.pipe, v.ended, v.refused, v.retry = nil, nil, true, time.Now().Add(vigilRetry)
}

func (v *vigil) release() {
	select {
	case said := <-v.ended:
		v.fail(said)
	default:
		if v.pipe != nil {
			v.pipe.Close()
			v.pipe, v.ended = nil, nil
		}
	}
}
