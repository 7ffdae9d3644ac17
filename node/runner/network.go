package runner

import (
	"context"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/rawfile"
	"sitebox/internal/wire"
	"sitebox/node/fabric"
	"sitebox/node/supervisor"
)

const hostsFile, hostsCopy = "/etc/hosts", "hosts"

// network remembers the machine's interfaces for a moment, since listing them costs as much as a launch.
type network struct {
	mu         sync.Mutex
	interfaces []fabric.Interface
	listed     time.Time
}

func (n *network) list() []fabric.Interface {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.listed) > 5*time.Second {
		n.interfaces, n.listed = fabric.Interfaces(), time.Now()
	}
	return n.interfaces
}

// canMount tries out a mount namespace, which even root may be denied in a container.
func canMount() bool {
	if os.Geteuid() != 0 {
		return false
	}
	plan := supervisor.Plan{Binds: []supervisor.Bind{{From: hostsFile, To: hostsFile}}, Argv: []string{"/bin/sh", "-c", ":"}}
	p, err := supervisor.Start(plan, "")
	return err == nil && p.Wait().Failure == ""
}

// connect has the names of nodes resolve to their cluster addresses, and steers the job's libraries onto that network.
func (j *job) connect() error {
	own, known := j.r.cfg.Peers.Address(j.r.cfg.Node)
	if !known {
		return nil
	}
	var hosts []fabric.Host
	var peers []netip.Addr
	nodes := j.Job.Nodes()
	if members := j.r.cfg.Members; members != nil {
		nodes = append(nodes, members()...)
	}
	for i, node := range append(nodes, j.Job.User.Node) {
		if address, ok := j.r.cfg.Peers.Address(node); ok {
			hosts = append(hosts, fabric.Host{Name: node, Address: address})
			if i < len(j.Job.Shares) {
				peers = append(peers, address)
			}
		}
	}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, fabric.Host{Name: name, Address: own})
	}
	system, _ := rawfile.Read(hostsFile) // without one, canMount is false
	text, wrong := fabric.Hosts(string(system), hosts)
	steering := fabric.Steer(j.r.network.list(), own, peers, j.r.canMount || !wrong)
	if len(steering) > 0 && len(peers) > 1 && !own.IsLoopback() {
		steering = append(steering, fabric.SteerUCX(j.r.devices(), j.othersDevices()...)...)
	}
	j.Local.Offered = append(j.Local.Offered, steering...)
	if !wrong || !j.r.canMount {
		return nil
	}
	j.Binds = append(j.Binds, supervisor.Bind{From: j.path(hostsCopy), To: hostsFile})
	return j.r.lastHosts.link(j.r.cfg.Dir.Private(hostsCopy), text, j.path(hostsCopy))
}

// shown is a file that one job after another gets, as a rule unchanged.
type shown struct {
	mu   sync.Mutex
	text string
}

// link makes a file at path that all can read. It is the one that is kept, if that is on the same disk.
func (s *shown) link(kept, text, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.text == text && unix.Link(kept, path) == nil {
		return nil
	}
	s.text = ""
	_, _ = unix.Unlink(path), unix.Unlink(kept) // other jobs may have either
	err := rawfile.Write(path, []byte(text), 0o644)
	if err == nil && unix.Link(path, kept) == nil {
		s.text = text
	}
	return err
}

// listDevices asks a node for its fabric.Devices.
const listDevices wire.Method[wire.None, []string] = "run.list-devices"

func (r *Runner) devices() []string {
	own, _ := r.cfg.Peers.Address(r.cfg.Node)
	return fabric.Devices(r.network.list(), own)
}

// othersDevices is empty but on the job's first node, where launchers run. A node that is slow to answer has none.
func (j *job) othersDevices() [][]string {
	if !j.first {
		return nil
	}
	ctx, cancel := context.WithTimeout(j.r.ctx, 3*time.Second)
	defer cancel()
	others := make([][]string, len(j.Job.Shares)-1)
	var asking sync.WaitGroup
	for i, share := range j.Job.Shares[1:] {
		asking.Go(func() { others[i], _ = listDevices.Call(ctx, j.r.caller(share.Node), wire.None{}) })
	}
	asking.Wait()
	return others
}

// show has the job's processes find data at path. It is kept under name in the job's directory.
func (j *job) show(path, name string, data []byte) error {
	j.Binds = append(j.Binds, supervisor.Bind{From: j.path(name), To: path})
	return j.publish(name, data)
}

// publish writes a file that all can read to the job's directory.
func (j *job) publish(name string, data []byte) error {
	return rawfile.Write(j.path(name), data, 0o644)
}
