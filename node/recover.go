package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/node/service"
	"sitebox/sched"
)

// schedulerOf names a node's scheduler, if it has one. It waits out an election, as a status does not.
func schedulerOf(ctx context.Context, h home.Home) string {
	agent := client.New(h.Dir)
	defer agent.Close()
	site, _ := api.Site.Call(ctx, agent, wire.None{})
	return site.Scheduler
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
	if scheduler := schedulerOf(ctx, h); scheduler != "" {
		return fmt.Errorf("there is nothing to recover from: the cluster is running, with %s as its scheduler", scheduler)
	}
	agent := client.New(h.Dir)
	defer agent.Close()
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
	return errors.Join(home.MembershipFile.Write(h, membership), home.CharterFile.Write(h, done.Charter), pardon(h))
}

func announce(self string, done sched.Refounded) {
	if done.FromBackup {
		fmt.Printf("The backup is from %s. Jobs that were waiting then will run, even if they have since.\n", done.Made.Std().Format(time.DateTime))
	}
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
