package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/wire"
	"sitebox/node/courier"
	"sitebox/node/deputy"
	"sitebox/node/home"
	"sitebox/node/lookout"
	"sitebox/node/runner"
	"sitebox/sched"
)

// neighbours is the other nodes, as the lookout and the courier know them.
type neighbours struct{ *sched.Peers }

func (n neighbours) Changed() <-chan struct{} { return n.Mesh.Changed() }

func (n neighbours) Names() (names []string) {
	for _, m := range n.Mesh.Members() {
		names = append(names, m.Name)
	}
	return names
}

func (n neighbours) Alive(node string) bool {
	m, _ := n.Mesh.Member(node)
	return m.Alive
}

// carriage is all that stands in for a shared disk.
type carriage struct {
	deputies *deputy.Pool
	lookout  *lookout.Lookout
	courier  *courier.Courier
}

// openCarriage comes before the runner is opened.
func (a *agent) openCarriage(scheduler wire.Caller) (c carriage, err error) {
	if c.deputies, err = deputy.Open(a.home.Dir, a.name); err != nil {
		return c, err
	}
	peers := neighbours{a.peers}
	c.lookout = &lookout.Lookout{Node: a.name, Deputies: c.deputies, Peers: peers}
	c.courier, err = courier.Open(courier.Config{
		Dir: a.home.Dir, Node: a.name, Scratch: a.scratch(), Peers: peers, Scheduler: scheduler, Deputies: c.deputies, Lookout: c.lookout, Log: a.log,
	})
	if err != nil {
		return c, fmt.Errorf("take up the files that are on their way: %w", err)
	}
	return c, nil
}

// aide does nothing where no agent runs: the next one delivers what the jobs leave.
func (c carriage) aide() runner.Aide {
	if c.courier == nil {
		return runner.Aide{}
	}
	return c.courier.Aide()
}

// handle comes once the runner has adopted its jobs, and before it has any order.
func (c carriage) handle(local, cluster *wire.Mux) {
	c.courier.Settle(func(job string) bool {
		_, err := os.Stat(filepath.Join(c.courier.Dir.Spool(), job))
		return err == nil
	})
	c.courier.Handle(local, cluster)
	c.lookout.Handle(cluster)
}

// close comes after the runner is closed.
func (c carriage) close() {
	c.courier.Close()
	c.deputies.Close()
}

// checkDelivered refuses to let a node leave while it holds results or output that have yet to go home.
func checkDelivered(h home.Home, node string) error {
	agent := client.New(h.Dir)
	defer agent.Close()
	list, _ := api.Parcels.Call(context.Background(), agent, api.ParcelQuery{}) // with no agent, the files stay in scratch
	for _, p := range list.Parcels {
		if p.Node == node && p.Kind != api.InputParcel {
			return wire.Errorf(wire.Conflict, "the %s of job %d, on this machine, cannot be delivered once it has left", p.Kind, p.Job).
				Hintf("`sitebox stage` says what they wait for; --force leaves them in scratch")
		}
	}
	return nil
}
