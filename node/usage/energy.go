package usage

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// Energy reads the counters that Intel's and AMD's processors keep (RAPL). A nil Energy has none.
type Energy struct {
	mu     sync.Mutex
	zones  []zone
	joules float64
}

// zone counts microjoules, and starts again from zero at wrap.
type zone struct {
	dir        string
	last, wrap int64
}

// OpenEnergy finds the counters of the sockets and their memory under sys, which is /sys. Reading them needs root.
func OpenEnergy(sys string) *Energy {
	var e Energy
	dirs, _ := filepath.Glob(filepath.Join(sys, "class/powercap/intel-rapl:*"))
	for _, dir := range dirs {
		name, _ := os.ReadFile(filepath.Join(dir, "name"))
		if last, ok := readNumber(dir, "energy_uj"); ok && (strings.HasPrefix(string(name), "package") || strings.HasPrefix(string(name), "dram")) {
			wrap, _ := readNumber(dir, "max_energy_range_uj")
			e.zones = append(e.zones, zone{dir: dir, last: last, wrap: wrap})
		}
	}
	if len(e.zones) == 0 {
		return nil
	}
	return &e
}

// Joules returns a count from some earlier moment. It holds between calls that are less than some minutes apart.
func (e *Energy) Joules() float64 {
	if e == nil {
		return 0
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range e.zones {
		z := &e.zones[i]
		if now, ok := readNumber(z.dir, "energy_uj"); ok {
			if now < z.last {
				z.last -= z.wrap
			}
			e.joules, z.last = e.joules+float64(max(0, now-z.last))/1e6, now
		}
	}
	return e.joules
}

func readNumber(dir, name string) (int64, bool) {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return n, err == nil
}
