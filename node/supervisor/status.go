package supervisor

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sitebox/internal/api"
)

// statusVersion is the first number in a status file, as supervisor.c writes it.
const statusVersion = 1

// Result is what became of a supervised process.
type Result struct {
	// Failure says why the process never got as far as its program.
	Failure string
	// Broken means that the Failure was the machine's, and not of anything that a user chooses.
	Broken bool
	// Lost means that the supervisor was killed, or the machine went down, before the process ended.
	Lost  bool
	Exit  api.Exit
	Core  bool
	Ended api.Time
	// Usage covers the process and all that it started.
	Usage api.Usage
}

// status is what a supervisor has written so far.
type status struct {
	supervisor, child int
	Result
}

func readStatus(file *os.File) (status, error) {
	s := status{Result: Result{Lost: true}}
	text, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	for line := range strings.Lines(string(text)) {
		line, whole := strings.CutSuffix(line, "\n")
		word, rest, _ := strings.Cut(line, " ")
		number := func() (n int64) { // lines have from one to three
			var digits string
			digits, rest, _ = strings.Cut(rest, " ")
			n, _ = strconv.ParseInt(digits, 10, 64)
			return n
		}
		a, b, c := number(), number(), number()
		switch {
		case !whole:
		case word == "supervisor" && a > statusVersion:
			return s, fmt.Errorf("%s is from a later release of sitebox", file.Name())
		case word == "supervisor":
			s.supervisor = int(b)
		case word == "child":
			s.child = int(a)
		case word == "failed" || word == "broken":
			doing := strings.TrimPrefix(line, fmt.Sprint(word, " ", a, " "))
			s.Failure, s.Broken, s.Lost = fmt.Sprintf("cannot %s: %v", doing, syscall.Errno(a)), word == "broken", false
		case word == "exit":
			wait := syscall.WaitStatus(a)
			s.Exit, s.Core, s.Ended, s.Lost = api.ExitOf(wait), wait.CoreDump(), api.At(time.UnixMicro(b)), false
		case word == "used":
			s.Usage.UserCPU, s.Usage.SystemCPU, s.Usage.MaxRSS = time.Duration(a)*time.Microsecond, time.Duration(b)*time.Microsecond, c<<10
		case word == "moved":
			s.Usage.Total[api.BytesRead], s.Usage.Total[api.BytesWritten], s.Usage.Total[api.MajorFaults] = a, b, c
		}
	}
	return s, err
}
