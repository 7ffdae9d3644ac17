package port

import (
	"net/netip"
	"slices"
	"sync"
	"testing"
)

func TestFreeGivesEachCallerAnotherPort(t *testing.T) {
	ports := make([]int, 20)
	var callers sync.WaitGroup
	for i := range ports {
		callers.Go(func() {
			var err error
			if ports[i], err = Free(netip.MustParseAddr("127.0.0.1")); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if slices.Sort(ports); len(slices.Compact(slices.Clone(ports))) != len(ports) {
		t.Errorf("a port was given twice: %v", ports)
	}
}
