//go:build cluster

// Package cluster tests how whole clusters form, survive and keep their users apart.
package cluster

import (
	"net/netip"
	"os"
	"slices"
	"testing"

	"sitebox/gossip"
	"sitebox/test/site"
)

func TestMain(m *testing.M) {
	if job := os.Getenv("SITEBOX_TEST_FORGE"); job != "" {
		forge(job)
		return
	}
	site.Main(m)
}

func freePort(t testing.TB) int {
	port, err := gossip.FreePort(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if err != nil {
		t.Fatal(err)
	}
	return port
}

// others returns the classroom's nodes, less some.
func others(nodes ...string) []string {
	return slices.DeleteFunc(site.Nodes(), func(node string) bool { return slices.Contains(nodes, node) })
}
