package standin

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"sitebox/gossip"
	"sitebox/test/site"
)

// Node is a cluster of one real agent, g1, which measures this machine and finds the stand-in's GPUs.
type Node struct {
	site.Shell
	*Driver
	// Home is its SITEBOX_DIR.
	Home string
}

// Start founds the cluster on loopback, and stops it after the test. The package's TestMain must call site.Main.
func (d *Driver) Start(initOptions string) *Node {
	d.t.Helper()
	n := &Node{Driver: d, Home: filepath.Join(site.TempDir(d.t), "g1")}
	n.Shell = site.Shell{T: d.t, Work: site.TempDir(d.t), Setup: fmt.Sprintf(`%s; export SITEBOX_DIR='%s' PATH='%[2]s/bin':"$PATH"`, d.Env(), n.Home)}
	port, err := gossip.FreePort(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	d.must(err)
	d.t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(n.Home, "agent.log")); d.t.Failed() {
			d.t.Logf("agent.log:\n%s", log[max(0, len(log)-4000):])
		}
		n.Run("sitebox stop --jobs")
	})
	n.Run(fmt.Sprintf("'%s' init --node g1 --address 127.0.0.1 --port %d %s && sitebox config set kill_wait 2s", site.Binary(), port, initOptions))
	return n
}

// Restart restarts the agent, after sed has run a script on node.toml.
func (n *Node) Restart(sed string) {
	n.T.Helper()
	n.Write("edit.sed", sed)
	n.Run(`sitebox stop && sed -i -f edit.sed "$SITEBOX_DIR/node.toml" && sitebox start`)
}
