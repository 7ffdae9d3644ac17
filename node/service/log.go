package service

import (
	"io"
	"os"

	"sitebox/internal/atomicfile"
	"sitebox/node/home"
)

// maxLog is the size at which a detached agent's log is moved to agent.log.1, in the place of the one before.
const maxLog = 8 << 20

// Log returns where an agent writes its log: standard error, which is kept within bounds if it is the node's own file.
func Log(h home.Home) io.Writer {
	stream, errStream := os.Stderr.Stat()
	if file, err := os.Stat(h.Log()); errStream == nil && err == nil && os.SameFile(stream, file) {
		return boundedLog{os.Stderr, h.Log(), maxLog}
	}
	return os.Stderr
}

// boundedLog empties its file in place, since the agent's children and the Go runtime write to it too.
type boundedLog struct {
	file  *os.File
	path  string
	limit int64
}

func (l boundedLog) Write(line []byte) (int, error) {
	if info, err := l.file.Stat(); err == nil && info.Size()+int64(len(line)) > l.limit {
		if old, err := os.Open(l.path); err == nil {
			// On a full disk the old lines are lost, which makes room for the new.
			_ = atomicfile.Copy(l.path+".1", io.NewSectionReader(old, max(0, info.Size()-l.limit), l.limit), 0o600)
			old.Close()
		}
		if l.file.Truncate(0) == nil {
			_, _ = l.file.Seek(0, io.SeekStart) // it is open for appending, as a rule
		}
	}
	return l.file.Write(line)
}
