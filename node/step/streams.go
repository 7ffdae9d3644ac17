package step

import (
	"fmt"
	"os"
	"strconv"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
)

// streams connects the tasks of a host to srun, to files, or to nothing.
type streams struct {
	host  *host
	spec  *api.Tasks
	files map[string]*os.File // for output, by path: each is emptied once, however many tasks write to it
}

func (s *streams) connect(t *task) (err error) {
	t.plan.Files, t.kept = make([]*os.File, 3), map[*os.File]bool{}
	if s.spec.Terminal != nil && t.rank == 0 {
		return s.connectTerminal(t)
	}
	if t.plan.Files[0], err = s.input(t); err != nil {
		return err
	}
	if t.plan.Files[1], err = s.output(t, s.spec.Stdout, s.host.sendStdout, s.spec.Unbuffered); err != nil {
		return err
	}
	t.plan.Files[2], err = s.output(t, s.spec.Stderr, s.host.sendStderr, false)
	return err
}

func (s *streams) connectTerminal(t *task) error {
	master, slave, err := openTerminal()
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	t.terminal, t.stdin, t.plan.Terminal, t.plan.Files = master, master, true, []*os.File{slave, slave, slave}
	t.kept[slave] = true // or else a task that redirects all three streams would be hung up on
	t.outputs = []*output{{from: master, send: s.host.sendStdout, eager: true}}
	t.resize(*s.spec.Terminal)
	return nil
}

func (s *streams) name(t *task, pattern string) string {
	h := s.host
	return jobenv.Expand(pattern, &h.Job, jobenv.Place{Step: h.Layout.Step, Task: t.rank, Node: h.Node, NodeID: h.index})
}

func (s *streams) path(t *task, pattern string) string {
	return jobenv.Resolve(t.plan.Dir, s.name(t, pattern))
}

func (s *streams) input(t *task) (theirs *os.File, err error) {
	switch {
	case s.spec.Stdin.Pattern != "":
		return os.Open(s.path(t, s.spec.Stdin.Pattern))
	case s.spec.Stdin.Ranks.Has(t.rank):
		theirs, t.stdin, err = os.Pipe()
	}
	return theirs, err
}

// output returns the task's end of a stream. A terminal is what makes the C library write each line at once.
func (s *streams) output(t *task, stream api.TaskStream, send func([]byte), terminal bool) (*os.File, error) {
	switch {
	case stream.ViaSrun:
		send = s.host.senderTo(s.name(t, stream.Pattern))
	case stream.Pattern != "":
		file, err := s.create(s.path(t, stream.Pattern))
		if t.kept[file] = true; err != nil || !s.spec.Label && !terminal {
			return file, err
		}
		send = s.writerTo(file)
	case !stream.Ranks.Has(t.rank):
		return nil, nil
	}
	open := os.Pipe
	if terminal {
		open = openPlainTerminal
	}
	ours, theirs, err := open()
	if err != nil {
		return nil, err
	}
	tasks := s.host.Layout.Tasks()
	o := &output{from: ours, send: send, eager: s.spec.Unbuffered || tasks == 1 && !s.spec.Label}
	if s.spec.Label {
		o.label = fmt.Sprintf("%*d: ", len(strconv.Itoa(tasks-1)), t.rank)
	}
	t.outputs = append(t.outputs, o)
	return theirs, nil
}

func (s *streams) create(path string) (file *os.File, err error) {
	if s.files[path] == nil {
		file, err = jobenv.CreateOutput(path, s.spec.Append)
		s.files[path] = file
	}
	return s.files[path], err
}

// writerTo says once that a file cannot be written, and lets the task go on as it would with the file in its own hands.
func (s *streams) writerTo(file *os.File) func([]byte) {
	failed := false
	return func(data []byte) {
		if _, err := file.Write(data); err != nil && !failed {
			failed = true
			s.host.complain("%v", err)
		}
	}
}

// senderTo has srun make a file, and returns the way to write to it.
func (h *host) senderTo(file string) func([]byte) {
	h.link.Send(api.FromHost{File: file})
	return func(data []byte) {
		h.link.Room()
		h.link.Send(api.FromHost{File: file, Stdout: data})
	}
}

func (h *host) sendStdout(data []byte) {
	h.link.Room()
	h.link.Send(api.FromHost{Stdout: data})
}

func (h *host) sendStderr(data []byte) {
	h.link.Room()
	h.link.Send(api.FromHost{Stderr: data})
}

// inputLead is how many pieces of input one task may be ahead of another. The other
// ranks of an MPI program read none, and wait for rank 0 to read it all.
const inputLead = 64

// feed gives each piece of input to every task that still has it open, and waits for one that is far behind.
func (h *host) feed(tasks []*task) {
	var queues []chan []byte
	for _, t := range tasks {
		if t.stdin != nil {
			queue := make(chan []byte, inputLead)
			queues = append(queues, queue)
			go t.feed(queue)
		}
	}
	for data := range h.input {
		for _, queue := range queues {
			queue <- data
		}
		if len(data) > 0 {
			h.link.Send(api.FromHost{InputTaken: true})
		}
	}
}

func (t *task) feed(input <-chan []byte) {
	for data := range input {
		if len(data) > 0 {
			_, _ = t.stdin.Write(data) // a task that has gone wants no more
		} else if t.terminal == nil {
			t.stdin.Close()
		}
	}
}
