package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"sitebox/cli/ssh/x11"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

func (cmd *command) x11Option() getopt.Option {
	return getopt.New("--x11[=all|first|last]", "forward the display to the job's nodes, or to one of them", func(which string) error {
		if cmd.x11 = cmp.Or(which, "all"); !slices.Contains([]string{"all", "first", "batch", "last"}, cmd.x11) {
			return fmt.Errorf("%.40q is not all, first or last", which)
		}
		return nil
	})
}

// openDisplay fails for want of a display only if this very command asked for it.
func (cmd *command) openDisplay() (err error) {
	if cmd.x11 != "" {
		cmd.display, err = x11.Open(cmd.c.Getenv)
	} else if cmd.c.Getenv(x11.Variable) != "" && enclosingJob(cmd.c) != "" {
		cmd.display, _ = x11.Open(cmd.c.Getenv)
	}
	return err
}

// forwardDisplay has it appear on the step's nodes until ctx ends, and returns the variables for each.
func (l *launch) forwardDisplay(ctx context.Context) ([][]string, error) {
	nodes := l.layout.Nodes()
	variables, failures := make([][]string, len(nodes)), make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		which := l.cmd.x11
		if l.cmd.display == nil || (which == "first" || which == "batch") && i > 0 || which == "last" && i < len(nodes)-1 && !l.interactive {
			continue
		}
		all.Go(func() {
			var err error
			if variables[i], err = l.cmd.display.Forward(ctx, streamer(l.cmd.c), api.Target{Node: node, Attempt: l.job.Attempt()}); err != nil {
				failures[i] = fmt.Errorf("cannot forward the display to %s: %w", node, err)
			}
		})
	}
	all.Wait()
	return variables, errors.Join(failures...)
}
