package tcl

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"sitebox/internal/textfile"
)

const maxChannels = 100

// channel is an open file.
type channel struct {
	file   io.WriteCloser
	reader *bufio.Reader
	ended  bool
}

// failed words a failure of the system as Tcl does.
func failed(what, name string, err error) error {
	if number, is := errors.AsType[syscall.Errno](err); is {
		err = number
	}
	return fmt.Errorf("%s %q: %w", what, name, err)
}

func readFile(path string) (string, error) {
	// Without blocking, a named pipe that nobody writes to reads as empty.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxValue+1))
	if err == nil && len(data) > maxValue {
		err = fmt.Errorf("it is longer than %d MiB", maxValue>>20)
	}
	return string(data), err
}

// ReadScript returns a file's text as UTF-8, with any line ends as newlines.
func ReadScript(path string) (string, error) {
	text, err := readFile(path)
	text = strings.TrimSuffix(string(textfile.Decode([]byte(text))), "\x1a")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), err
}

func channelCommand(name string) Command {
	switch name {
	case "puts":
		return Takes(1, 3, "puts ?-nonewline? ?channelId? string", cmdPuts)
	case "open":
		return Takes(1, 3, "open fileName ?access? ?permissions?", cmdOpen)
	case "gets":
		return Takes(1, 2, "gets channelId ?varName?", cmdGets)
	case "read":
		return Takes(1, 2, "read ?-nonewline? channelId ?numChars?", cmdRead)
	case "close", "eof":
		return Takes(1, 1, name+" channelId", func(in *Interp, args []string) (string, error) {
			c, err := in.channel(args[0])
			switch {
			case err != nil:
				return "", err
			case name == "eof":
				return Bool(c.ended), nil
			}
			return "", in.closeChannel(args[0])
		})
	case "flush", "fconfigure": // nothing written is held back, and text is always UTF-8
		return constant("")
	}
	return nil
}

func (in *Interp) channel(name string) (*channel, error) {
	if c := in.channels[name]; c != nil {
		return c, nil
	}
	return nil, fmt.Errorf("can not find channel named %q", name)
}

func (in *Interp) closeChannel(name string) error {
	defer delete(in.channels, name)
	return in.channels[name].file.Close()
}

func cmdPuts(in *Interp, args []string) (string, error) {
	end := "\n"
	if args[0] == "-nonewline" && len(args) > 1 {
		end, args = "", args[1:]
	}
	to := in.Stdout
	switch name := args[0]; {
	case len(args) > 2:
		return "", wrongArgs("puts ?-nonewline? ?channelId? string")
	case len(args) == 1 || name == "stdout" || name == "prestdout":
	case name == "stderr":
		to = in.Stderr
	default:
		c, err := in.channel(name)
		if err != nil {
			return "", err
		}
		to = c.file
	}
	in.stepsLeft -= 20 // so that an endless loop does not bury its own error
	_, err := io.WriteString(to, args[len(args)-1]+end)
	return "", err
}

// ranPipeline stands for the file of a pipeline that has already ended. As in Tcl, closing it tells how.
type ranPipeline struct{ failure error }

func (ranPipeline) Write([]byte) (int, error) { return 0, Unsupported("writing to a pipeline") }
func (p ranPipeline) Close() error            { return p.failure }

func cmdOpen(in *Interp, args []string) (string, error) {
	const write, create = os.O_WRONLY | os.O_CREATE, os.O_RDWR | os.O_CREATE
	flags, known := map[string]int{
		"r": os.O_RDONLY, "RDONLY": os.O_RDONLY, "r+": os.O_RDWR,
		"w": write | os.O_TRUNC, "w+": create | os.O_TRUNC, "a": write | os.O_APPEND, "a+": create | os.O_APPEND,
	}[strings.TrimSuffix(Arg(args, 1, "r"), "b")]
	permissions, err := integer(Arg(args, 2, "0666"))
	switch {
	case err != nil:
		return "", err
	case !known:
		return "", Unsupported("the access mode " + strconv.Quote(args[1]))
	case len(in.channels) >= maxChannels:
		return "", fmt.Errorf("more than %d files are open", maxChannels)
	}
	c := &channel{}
	if command, is := strings.CutPrefix(args[0], "|"); is {
		words, err := SplitList(command)
		if err != nil {
			return "", err
		}
		output, failure := cmdExec(in, append([]string{"-keepnewline"}, words...))
		c.file, c.reader = ranPipeline{failure}, bufio.NewReader(strings.NewReader(output))
	} else {
		file, err := os.OpenFile(in.path(args[0]), flags|syscall.O_NONBLOCK, os.FileMode(permissions)&os.ModePerm)
		if err != nil {
			return "", failed("couldn't open", args[0], err)
		}
		c.file, c.reader = file, bufio.NewReader(io.LimitReader(file, maxValue+1))
	}
	for n := 3; ; n++ {
		if name := "file" + strconv.Itoa(n); in.channels[name] == nil {
			in.channels[name] = c
			return name, nil
		}
	}
}

func cmdGets(in *Interp, args []string) (string, error) {
	c, err := in.channel(args[0])
	if err != nil {
		return "", err
	}
	raw, err := c.reader.ReadString('\n')
	if c.ended = errors.Is(err, io.EOF); err != nil && !c.ended {
		return "", failed("error reading", args[0], err)
	}
	line := strings.TrimSuffix(strings.TrimSuffix(raw, "\n"), "\r")
	switch {
	case len(args) == 1:
		return line, nil
	case raw == "":
		return "-1", in.set(args[1], "")
	}
	return strconv.Itoa(len([]rune(line))), in.set(args[1], line)
}

func cmdRead(in *Interp, args []string) (string, error) {
	trim := args[0] == "-nonewline" && len(args) == 2
	if trim {
		args = args[1:]
	}
	count, err := integer(Arg(args, 1, strconv.Itoa(maxValue+1)))
	if err != nil {
		return "", err
	}
	c, err := in.channel(args[0])
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(c.reader, int64(count)))
	c.ended = len(data) < count
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if trim {
		text = strings.TrimSuffix(text, "\n")
	}
	return text, err
}
