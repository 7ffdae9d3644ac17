package home

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sitebox/internal/settings"
)

// mostOfResource keeps sums over a cluster far from overflow.
const mostOfResource = 1 << 40

// Resources are counted things that a machine has, by the names that --gres asks for.
type Resources map[string]int

// Check finds the first that is wrong.
func (r Resources) Check() error {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if err := settings.CheckName("resource", name); err != nil {
			return err
		}
		if strings.EqualFold(name, "gpu") || strings.EqualFold(name, "gpumem") {
			return fmt.Errorf("resources: leave %s out, since GPUs are found by themselves", name)
		}
		if count := r[name]; count < 0 || count > mostOfResource {
			return fmt.Errorf("resources: there cannot be %d of %s", count, name)
		}
	}
	return nil
}
