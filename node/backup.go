package node

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/node/home"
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
		Options: append(options, getopt.New("--force", "go back to the backup even though the cluster has a scheduler", getopt.Flag(&force))),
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
			return done, nil
		}
		if !s.Home.Exists() {
			return v.restoreAfresh(ctx, s, restore, force)
		}
		if !force {
			_, _ = v.start(s.Home) // a node that cannot start may be the reason for restoring
			if err := cmp.Or(refuseRestore(schedulerOf(ctx, s.Home)), ctx.Err()); err != nil {
				return err
			}
		}
		return v.refound(ctx, s.Home, restore)
	})
}

func refuseRestore(scheduler string) error {
	if scheduler == "" {
		return nil
	}
	return wire.Errorf(wire.Conflict, "the cluster is running, with %s as its scheduler", scheduler).
		Hintf("--force takes all of it back to the backup, and drops what has happened since")
}

func (v Verbs) restoreAfresh(ctx context.Context, s *Setup, restore func(sched.Refounding) (sched.Refounded, error), force bool) error {
	var done sched.Refounded
	err := s.run(func(key gossip.Key) (_ home.Membership, _ api.Charter, err error) {
		done, err = restore(sched.Refounding{Dir: s.Home.Replica(), Self: api.Peer{Name: s.Name, Key: key.Public()}, Owner: ownerName()})
		self := gossip.Identity{Name: s.Name, Key: key, Credentials: done.Credentials}
		if err == nil && !force {
			if err = s.checkGone(ctx, self, done.Charter.Roster); err != nil {
				_ = os.RemoveAll(s.Home.Replica()) // the next set-up would remove it too
			}
		}
		return home.Membership{Identity: self}, done.Charter, err
	})
	if err != nil {
		return err
	}
	announce(s.Name, done)
	return v.bringUp(ctx, s.Home)
}

// checkGone fails if a member has a scheduler, since a backup that was only being tried out would take its place.
func (s Setup) checkGone(ctx context.Context, self gossip.Identity, roster api.Roster) error {
	visitor, err := gossip.Visit(self, s.Local.Address, s.Local.Port)
	if err != nil {
		return err
	}
	defer visitor.Close()
	limited, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	schedulers := make([]string, len(roster.Peers))
	var asking sync.WaitGroup
	for i, peer := range roster.Peers {
		to, err := netip.ParseAddrPort(peer.Address)
		if err != nil {
			continue
		}
		asking.Go(func() {
			member := &wire.Client{Dial: func(ctx context.Context) (net.Conn, error) { return visitor.Dial(ctx, to, sched.Calls) }}
			defer member.Close()
			site, err := api.Site.Call(limited, member, wire.None{})
			if schedulers[i] = site.Scheduler; wire.Is(err, wire.NotLeader) {
				schedulers[i] = wire.AsError(err).Hint
			}
		})
	}
	asking.Wait()
	return cmp.Or(refuseRestore(cmp.Or(schedulers...)), ctx.Err())
}
