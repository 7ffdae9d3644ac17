package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/modules"
	"sitebox/node/home"
	"sitebox/node/service"
)

// These are among the private files of a node that has learnt of its removal, or that it is a clone.
const removedFile, clonedFile = "removed", "cloned"

// pardon forgets that a machine was ousted, as it becomes a member anew.
func pardon(h home.Home) error { return removeAll(h.Private(removedFile), h.Private(clonedFile)) }

// removal returns the error that keeps the agent of a removed node from starting, or nil.
func removal(h home.Home) error {
	if _, err := os.Stat(h.Private(removedFile)); err != nil {
		return nil
	}
	return fmt.Errorf("this machine %w", gossip.ErrRemoved)
}

// oust deals with an agent that may not go on, and says what to do next. A removed node's
// jobs have been requeued, and must not run twice. A clone's are the original's.
func oust(ctx context.Context, h home.Home, cause error) error {
	if errors.Is(cause, gossip.ErrCloned) {
		err := errors.Join(cause, os.WriteFile(h.Private(clonedFile), nil, 0o600))
		return wire.AsError(err).Hintf("to make this machine a node of its own: `sitebox leave --force`, then `sitebox join TOKEN --node NAME`")
	}
	err := errors.Join(cause, os.WriteFile(h.Private(removedFile), nil, 0o600), Evacuate(ctx, h))
	return wire.AsError(err).Hintf("`sitebox leave` clears it away, after which it can join again")
}

// departure is how a machine leaves its cluster.
type departure struct{ jobs, force bool }

func (d *departure) options() []getopt.Option {
	return []getopt.Option{
		getopt.New("--jobs", "end the jobs that are running here; those that allow it are requeued", getopt.Flag(&d.jobs)),
		getopt.New("--force", "end them, and go even if the cluster cannot be told, or has no other node and so ends", getopt.Flag(&d.force)),
	}
}

// Leave is `sitebox leave`.
func (v Verbs) Leave(args []string) int {
	var d departure
	return verb.Run(getopt.Command{
		Usage: "sitebox leave [OPTION...]",
		Summary: "Takes this machine out of its cluster. It passes on its vote, stops its agent, erases its keys and its copy of the state,\n" +
			"and removes the command links, login hooks and systemd units. It can then join any cluster.",
		Options: d.options(),
	}, args, 0, 0, func([]string) error {
		h, err := ownNode()
		if err != nil && (!d.force || !h.Exists()) {
			return err
		}
		return v.leave(h, d)
	})
}

func (v Verbs) leave(h home.Home, d departure) error {
	if _, err := h.Holder(); err != nil {
		return err
	}
	membership, _ := home.MembershipFile.Read(h) // the agent says what is wrong with it
	charter, _ := home.CharterFile.Read(h)
	name := membership.Identity.Name
	if !d.force {
		if err := checkDelivered(h, name); err != nil {
			return err
		}
	}
	switch err := v.resign(h, api.Removal{Node: name, Jobs: d.jobs || d.force, Willing: true}); {
	case err == nil:
		fmt.Printf("%s is no longer a member of the cluster.\n", name)
	case wire.Is(err, wire.Conflict) && !d.force:
		return err
	case !d.force:
		return wire.Errorf(wire.Failed, "the cluster cannot be told: %s", verb.Explain(err)).
			Hintf("`sitebox leave --force` goes all the same, and erases this machine's copy of the state")
	default:
		cause, _, _ := strings.Cut(verb.Explain(err), "\n")
		fmt.Printf("Going all the same: %s.\n", cause)
		if len(charter.Roster.Peers) > 1 {
			fmt.Printf("If the cluster goes on, and this is no clone, run `sitebox node remove %s` on a member.\n", name)
		}
	}
	if err := service.Stop(h); err != nil {
		return err
	}
	if err := Evacuate(context.Background(), h); err != nil && !d.force {
		return err
	}
	// Without node.toml it is no node, whatever happens next.
	if err := removeAll(h.NodeFile(), h.Private(), h.Spool(), h.Socket(), h.PIDFile()); err != nil {
		return err
	}
	fmt.Printf("Stopped the agent, and erased the node's keys and state in %s.\n", h.Dir)
	return withdraw(h)
}

// resign has the cluster remove this node, unless it has already. A clone must not ask, since the original would be removed.
func (v Verbs) resign(h home.Home, r api.Removal) error {
	if removal(h) != nil {
		return nil
	}
	if _, err := os.Stat(h.Private(clonedFile)); err == nil {
		return fmt.Errorf("another machine has been seen running as %s, so this one does not speak for it", r.Node)
	}
	_, err := v.start(h)
	if err == nil {
		// Success cuts the connection on which the answer would come, and stops the agent.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func() {
			for ctx.Err() == nil && removal(h) == nil {
				time.Sleep(20 * time.Millisecond)
			}
			cancel()
		}()
		agent := client.New(h.Dir)
		defer agent.Close()
		_, err = api.RemoveNode.Call(ctx, agent, r)
	}
	if removal(h) != nil {
		return nil
	}
	return err
}

func withdraw(h home.Home) error {
	unhooks := modules.LoginUnhooks(h.Dir)
	for path := range loginHooks(h) {
		if strings.Contains(filepath.Base(path), "sitebox") {
			unhooks[path] = nil
		}
	}
	notes, err := service.Withdraw(h, unhooks)
	say(notes)
	return err
}

func removeAll(paths ...string) error {
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// Uninstall is `sitebox uninstall`.
func (v Verbs) Uninstall(args []string) int {
	var d departure
	var keep bool
	return verb.Run(getopt.Command{
		Usage:   "sitebox uninstall [OPTION...]",
		Summary: "Leaves the cluster, as `sitebox leave` does, and removes the binary and the node's directory. Users' files in scratch stay.",
		Options: append(d.options(), getopt.New("--keep-node",
			"only stop the agent and remove the links, hooks and units; `sitebox restart` puts them back", getopt.Flag(&keep))),
	}, args, 0, 0, func([]string) error {
		h, err := ownNode()
		switch {
		case keep:
			return errors.Join(service.Stop(h), withdraw(h))
		case err == nil || d.force && h.Exists():
			err = v.leave(h, d)
		case wire.Is(err, wire.NotFound):
			err = withdraw(h)
		}
		if err != nil {
			return err
		}
		notes, err := service.RemoveBinary(h)
		say(notes)
		return errors.Join(err, removeHome(h))
	})
}

// removeHome removes what sitebox has put in a directory, which SITEBOX_DIR may have named with other things in it.
func removeHome(h home.Home) error {
	if _, err := os.Stat(h.Binary()); err != nil { // so it never was a node's
		fmt.Printf("There is nothing of sitebox's in %s.\n", h.Dir)
		return nil
	}
	links, _ := filepath.Glob(filepath.Join(h.Bin(), "*"))
	for _, path := range links {
		if target, _ := os.Readlink(path); target == filepath.Base(h.Binary()) {
			_ = os.Remove(path) // what is left is listed below
		}
	}
	err := removeAll(h.Private(), h.Path("modules"), h.Path("shims"), h.Log(), h.Log()+".1", h.Binary())
	pruneEmpty(h.Scratch())
	left, _ := os.ReadDir(string(h.Dir))
	var kept []string
	for _, entry := range left {
		if !entry.IsDir() || os.Remove(h.Path(entry.Name())) != nil {
			kept = append(kept, entry.Name())
		}
	}
	if os.Remove(string(h.Dir)) == nil {
		fmt.Printf("Removed %s.\n", h.Dir)
	} else {
		fmt.Printf("Removed sitebox's files from %s, and left the rest: %s\n", h.Dir, strings.Join(kept, " "))
	}
	return err
}

// pruneEmpty removes the empty directories under one of scratch. It looks into none that is another user's.
func pruneEmpty(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			path := filepath.Join(dir, entry.Name())
			if int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
				pruneEmpty(path)
			}
			_ = os.Remove(path) // it fails for one that holds anything
		}
	}
}
