package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

// sbcast is one use of the command.
type sbcast struct {
	command
	manual *console.Manual

	jobID           string
	force, preserve bool
	timeout         int
}

// SbcastManual returns the command's tables.
func SbcastManual() *console.Manual { return newSbcast(new(console.Console)).manual }

func newSbcast(c *console.Console) *sbcast {
	s := &sbcast{command: command{c: c}}
	options := []getopt.Option{
		getopt.New("-f --force", "replace a file that is there", getopt.Flag(&s.force)).Env("SBCAST_FORCE"),
		getopt.New("-j --jobid=ID[.STEP]", "the job or step whose nodes get the file, in place of SLURM_JOB_ID's", getopt.String(&s.jobID)),
		getopt.New("-p --preserve", "keep the time of the last change; the mode is always kept", getopt.Flag(&s.preserve)).Env("SBCAST_PRESERVE"),
		getopt.New("-t --timeout=SECONDS", "give up after that long", getopt.Int(&s.timeout, 0)).Env("SBCAST_TIMEOUT"),
		getopt.Ignore("-F --fanout --treewidth=N", "the file goes straight to each node"),
		getopt.Ignore("-s --size=SIZE", "the file goes as one stream"),
		getopt.Ignore("-v --verbose", "there is nothing more to say"),
	}
	options = append(options, copyOptions("-C --compress[=TYPE]", "--exclude=LIST")...)
	s.manual = &console.Manual{Command: getopt.Command{
		Usage:   "sbcast [OPTION...] SOURCE DESTINATION",
		Summary: "Copies a file to each node of a running job. A destination within $TMPDIR means each node's own.",
		Options: append(options, c.Common()...),
	}}
	return s
}

// Sbcast runs the command, and returns its exit status.
func Sbcast(args []string) int {
	return console.Main("sbcast", args, func(c *console.Console, args []string) error { return newSbcast(c).main(args) })
}

func (s *sbcast) main(args []string) error {
	paths, err := s.c.Parse(s.manual, args)
	if err != nil {
		return err
	}
	if len(paths) != 2 {
		return fmt.Errorf("Need two file names, have %d names", len(paths))
	}
	id, step, _ := strings.Cut(cmp.Or(s.jobID, enclosingJob(s.c)), ".")
	if id == "" {
		return errors.New("Need a job id to run this command. Run from within a Slurm job or use the --jobid option.")
	}
	job, err := s.findJob(id)
	if err != nil {
		return err
	}
	nodes, err := s.nodesOf(&job, step)
	if err != nil {
		return err
	}
	to, err := s.destination(&job, paths[1])
	if err != nil {
		return err
	}
	ctx := context.Background()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(s.timeout)*time.Second, fmt.Errorf("not done after %d s", s.timeout))
		defer cancel()
	}
	return broadcast(ctx, s.c, &job, nodes, paths[0], to, s.preserve)
}

func (s *sbcast) nodesOf(job *api.Job, step string) ([]string, error) {
	if step == "" {
		return job.Nodes(), nil
	}
	list, err := console.Call(s.c, api.Jobs, api.JobQuery{Filter: api.Filter{Jobs: []api.Ref{job.Ref()}}, Steps: true})
	for _, listed := range list.Jobs {
		for _, known := range listed.Steps {
			if fmt.Sprint(known.ID) == step || known.ID == api.BatchStep && step == "batch" {
				return known.Nodes, nil
			}
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("job %d has no step %.20s", job.ID, step))
}

func (s *sbcast) destination(job *api.Job, path string) (api.Delivery, error) {
	here, err := os.Getwd()
	to := api.Delivery{Path: jobopt.Absolute(here, jobenv.Expand(path, job, jobenv.Place{Step: api.BatchStep})), Force: s.force}
	_, chosen := jobenv.Lookup(jobenv.Withdraw(s.c.Env), "TMPDIR")
	if own := s.c.Getenv("TMPDIR"); own != "" && !chosen {
		if within, ok := strings.CutPrefix(to.Path+"/", own+"/"); ok {
			to.Path, to.InTmpDir = strings.TrimSuffix(within, "/"), true
		}
	}
	return to, err
}

// broadcast copies a file to some of a job's nodes. None of them gets it unless all are ready to.
func broadcast(ctx context.Context, c *console.Console, job *api.Job, nodes []string, source string, to api.Delivery, keepTime bool) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if to.Name, to.Mode = filepath.Base(source), info.Mode().Perm(); keepTime {
		to.Modified = api.At(info.ModTime())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conns := make([]*wire.Conn, len(nodes))
	err = onEach(ctx, nodes, func(i int) (err error) {
		request := api.VisitRequest{Target: api.Target{Node: nodes[i], Attempt: job.Attempt()}, Service: api.ReceiveService}
		if conns[i], err = api.Visit.Open(ctx, streamer(c), request); err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conns[i].Close() })
		return exchange(conns[i], to)
	})
	for buffer := make([]byte, 1<<20); err == nil; {
		var n int
		if n, err = file.Read(buffer); errors.Is(err, io.EOF) {
			return onEach(ctx, nodes, func(i int) error { return exchange(conns[i], []byte{}) })
		} else if err == nil {
			err = onEach(ctx, nodes, func(i int) error { return conns[i].Send(buffer[:n]) })
		}
	}
	return err
}

// exchange sends a message to the receiving service, and returns its answer.
func exchange(conn *wire.Conn, message any) error {
	var refusal string
	if err := conn.Send(message); err != nil {
		return err
	}
	if err := conn.Receive(&refusal); err != nil {
		return fmt.Errorf("the copy was cut short: %w", err)
	}
	if refusal != "" {
		return errors.New(refusal)
	}
	return nil
}

func onEach(ctx context.Context, nodes []string, do func(i int) error) error {
	failures := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() {
			if err := do(i); err != nil {
				failures[i] = fmt.Errorf("%s: %w", node, cmp.Or(context.Cause(ctx), err))
			}
		})
	}
	all.Wait()
	return errors.Join(failures...)
}
