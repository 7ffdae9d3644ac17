package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/node/service"
	"sitebox/sched"
)

// Backup is `sitebox backup`.
func (Verbs) Backup(args []string) int {
	return verb.Run(getopt.Command{
		Usage: "sitebox backup FILE",
		Summary: "Saves the queue, the settings, the history and the cluster's keys in FILE, or with - on standard output, while the cluster runs.\n" +
			"Whoever has the file can join the cluster and read the environments of its jobs: keep it as you would a root password.",
	}, args, 1, 1, func(operands []string) error {
		agent := client.New(sitedir.Find())
		defer agent.Close()
		stream, err := api.Backup.Open(context.Background(), agent, wire.None{})
		if err != nil {
			return err
		}
		defer stream.Close()
		path := operands[0]
		if info, err := os.Stat(path); path == "-" {
			_, err = sched.CheckArchive(io.TeeReader(stream, os.Stdout))
			return err
		} else if err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a file: name one, as in %s, or give - for standard output", path, filepath.Join(path, "sitebox.backup"))
		}
		// An earlier backup is replaced only by one that has been read back to its end.
		var contents sched.Contents
		checked, sink := io.Pipe()
		defer checked.Close()
		go func() {
			var err error
			contents, err = sched.CheckArchive(io.TeeReader(stream, sink))
			sink.CloseWithError(err)
		}()
		if err := atomicfile.Copy(path, checked, 0o600); err != nil {
			return err
		}
		fmt.Printf("Saved the cluster %s in %s: %s.\n", contents.Cluster, path, summary(contents))
		return nil
	})
}

func summary(c sched.Contents) string {
	return fmt.Sprintf("nodes %d, jobs in the queue %d, jobs in the history %d", c.Nodes, c.Jobs, c.Rows)
}

// Restore is `sitebox restore`.
func (v Verbs) Restore(args []string) int {
	s, options := newSetup()
	var force bool
	return verb.Run(getopt.Command{
		Usage: "sitebox restore FILE [OPTION...]",
		Summary: "Makes a cluster again from a backup, with this machine as its scheduler. The other members follow when they find it.\n" +
			"A machine that is no node becomes one, in the place of any member of its name; the other options are for that.",
		Options: append(options, getopt.New("--force", "go back to the backup even though this node's cluster has a scheduler", getopt.Flag(&force))),
	}, args, 1, 1, func(operands []string) error {
		ctx, stop := Interruptible()
		defer stop()
		archive := os.Stdin
		if operands[0] != "-" {
			var err error
			if archive, err = os.Open(operands[0]); err != nil {
				return err
			}
			defer archive.Close()
		}
		restore := func(f sched.Refounding) (done sched.Refounded, err error) {
			if done, err = f.Restore(archive); err != nil {
				return done, fmt.Errorf("%s: %w", operands[0], err)
			}
			fmt.Printf("The backup is from %s. Jobs that were waiting or running then will run, even if they have since.\n", done.Made.Std().Format(time.DateTime))
			return done, nil
		}
		if !s.Home.Exists() {
			return v.restoreAfresh(ctx, s, restore)
		}
		if status, err := v.start(s.Home); err == nil && status.Site != nil && !force {
			return wire.Errorf(wire.Conflict, "this node's cluster is running, with %s as its scheduler", status.Site.Scheduler).
				Hintf("--force goes back to the backup all the same, and drops all that has happened since")
		}
		return v.refound(ctx, s.Home, restore)
	})
}

func (v Verbs) restoreAfresh(ctx context.Context, s *Setup, restore func(sched.Refounding) (sched.Refounded, error)) error {
	var done sched.Refounded
	err := s.run(func(key gossip.Key) (_ home.Membership, _ api.Charter, err error) {
		done, err = restore(sched.Refounding{Dir: s.Home.Replica(), Self: api.Peer{Name: s.Name, Key: key.Public()}, Owner: ownerName()})
		return home.Membership{Identity: gossip.Identity{Name: s.Name, Key: key, Credentials: done.Credentials}}, done.Charter, err
	})
	if err != nil {
		return err
	}
	announce(s.Name, done)
	return v.bringUp(ctx, s.Home)
}

// Recover is `sitebox recover`.
func (v Verbs) Recover(args []string) int {
	var force bool
	return verb.Run(getopt.Command{
		Usage: "sitebox recover [OPTION...]",
		Summary: "Makes the cluster again from this machine's copy of its state, when most of the voters are gone for good. Running jobs go on.\n" +
			"If the voters are only off, switch them on instead: whatever they alone know of would be dropped.",
		Options: []getopt.Option{getopt.New("--force", "use this machine's copy even if another has a later one", getopt.Flag(&force))},
	}, args, 0, 0, func([]string) error {
		ctx, stop := Interruptible()
		defer stop()
		h, err := ownNode()
		if err == nil {
			err = v.vetRecovery(ctx, h, force)
		}
		if err != nil {
			return err
		}
		return v.refound(ctx, h, func(f sched.Refounding) (sched.Refounded, error) { return f.Recover(ctx) })
	})
}

// vetRecovery refuses a recovery that is not needed, or that would drop jobs which another survivor has.
func (v Verbs) vetRecovery(ctx context.Context, h home.Home, force bool) error {
	if _, err := v.start(h); err != nil {
		return err
	}
	agent := client.New(h.Dir)
	defer agent.Close()
	if site, err := api.Site.Call(ctx, agent, wire.None{}); err == nil { // it waits out an election, as a status does not
		return fmt.Errorf("there is nothing to recover from: the cluster is running, with %s as its scheduler", site.Scheduler)
	}
	membership, err := home.MembershipFile.Read(h)
	if err != nil {
		return err
	}
	best, err := api.BestCopy.Call(ctx, agent, wire.None{})
	_, ours := sched.Survivor(h.Replica())
	switch {
	case err != nil:
		return err
	case best != "" && best != membership.Identity.Name && (!force || !ours):
		return wire.Errorf(wire.Conflict, "%s has a later copy of the cluster's state than this node", best).Hintf("run `sitebox recover` there")
	case !ours:
		return wire.Errorf(wire.NotFound, "this node has no copy of the cluster's state, nor has any other that is on").
			Hintf("switch on a node that was a voter, or use `sitebox restore` with a backup")
	}
	return nil
}

// refound stops a node's agent, has its replica made anew, and starts it again whatever came of that.
func (v Verbs) refound(ctx context.Context, h home.Home, remake func(sched.Refounding) (sched.Refounded, error)) error {
	if err := service.Stop(h); err != nil {
		return err
	}
	err := replaceReplica(h, remake)
	if _, startErr := v.start(h); err != nil || startErr != nil {
		return errors.Join(err, startErr)
	}
	_, err = Await(ctx, h, Serving)
	return err
}

func replaceReplica(h home.Home, remake func(sched.Refounding) (sched.Refounded, error)) error {
	unlock, err := h.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	membership, err := home.MembershipFile.Read(h)
	if err != nil {
		return err
	} else if membership.SubmitOnly {
		return errors.New("this node only submits jobs, and cannot be the scheduler: use another")
	}
	charter, _ := home.CharterFile.Read(h) // the clock dates the epoch too
	self := &membership.Identity
	done, err := remake(sched.Refounding{Dir: h.Replica(), Self: api.Peer{Name: self.Name, Key: self.Key.Public()}, Owner: ownerName(), Epoch: charter.Epoch})
	if err != nil {
		return err
	}
	self.Credentials = done.Credentials
	announce(self.Name, done)
	return errors.Join(home.MembershipFile.Write(h, membership), home.CharterFile.Write(h, done.Charter), os.RemoveAll(h.Private(removedFile)))
}

func announce(self string, done sched.Refounded) {
	if done.Damage != nil {
		fmt.Printf("The copy is not whole, so the latest changes may be missing: %v.\n", done.Damage)
	}
	fmt.Printf("Made the cluster %s again, with %s as its scheduler: %s. The next job is %d.\n", done.Cluster, self, summary(done.Contents), done.NextJob)
	var others []string
	for _, peer := range done.Charter.Roster.Peers {
		if peer.Name != self {
			others = append(others, peer.Name)
		}
	}
	if len(others) > 0 {
		fmt.Printf("The other members (%s) follow when they find it, and set their own copies aside.\n"+
			"For each that is gone for good, run `sitebox node remove NAME`, which requeues its jobs.\n", strings.Join(others, ", "))
	}
}
