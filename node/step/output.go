package step

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readSize = 32 << 10
	// longestLine is how much of a line is held back to keep it whole.
	longestLine = 1 << 20
)

// output is one stream of one task, on its way to srun or to a file.
type output struct {
	from  *os.File
	send  func([]byte) // does not keep its argument
	eager bool         // sends parts of lines
	label string

	midLine bool
}

// pump sends the stream on until it ends.
func (o *output) pump() {
	defer o.from.Close()
	held := make([]byte, 0, 4096) // most tasks say little, and there may be hundreds
	for {
		n, err := o.read(held[len(held):cap(held)])
		filled := len(held)+n == cap(held)
		held = held[:len(held)+n]
		if err != nil {
			break
		}
		whole := len(held)
		if !o.eager && whole < longestLine {
			whole = bytes.LastIndexByte(held, '\n') + 1
		}
		o.pass(held[:whole])
		held = held[:copy(held, held[whole:])]
		if filled && cap(held)-len(held) < readSize {
			held = append(make([]byte, 0, 2*len(held)+2*readSize), held...)
		}
	}
	if o.label != "" && (len(held) > 0 || o.midLine) {
		held = append(held, '\n')
	}
	o.pass(held)
}

func (o *output) pass(data []byte) {
	if len(data) == 0 {
		return
	}
	if o.label == "" {
		o.send(data)
		return
	}
	var labelled []byte
	for line := range bytes.Lines(data) {
		if !o.midLine {
			labelled = append(labelled, o.label...)
		}
		labelled, o.midLine = append(labelled, line...), line[len(line)-1] != '\n'
	}
	o.send(labelled)
}

// lastCall has pump take what has been written, and then stop. The end
// of the stream may never come if a process outside the job was handed it, as by ssh.
func (o *output) lastCall() { _ = o.from.SetReadDeadline(time.Now()) }

func (o *output) read(into []byte) (n int, err error) {
	if n, err = o.from.Read(into); !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	_ = control(o.from, func(fd int) error {
		n, err = unix.Read(fd, into)
		return nil
	})
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
