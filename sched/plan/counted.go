package plan

import (
	"maps"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// resource is some of a counted thing that nodes declare.
type resource struct {
	name  string
	count int
}

// ParseLicenses reads a list such as "matlab:2,ansys".
func ParseLicenses(list string) (map[string]int, error) { return parseCounts(list, badLicense) }

// ParseResources reads a list such as "fpga:2,dongle".
func ParseResources(list string) (map[string]int, error) { return parseCounts(list, badGres) }

func parseResources(list string) (resources []resource, err error) {
	counts, err := ParseResources(list)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		resources = append(resources, resource{name, counts[name]})
	}
	return resources, err
}

func parseCounts(list string, refuse func(string, ...any) *wire.Error) (map[string]int, error) {
	if list == "" {
		return nil, nil
	}
	counts := map[string]int{}
	for name, count := range api.Counts(list) {
		if count < 0 {
			return nil, refuse("%q is not NAME or NAME:COUNT", name)
		}
		if count > 0 {
			counts[name] += count
		}
	}
	return counts, nil
}

// countOf returns how many of one thing a valid list asks for.
func countOf(list, wanted string) (total int) {
	for name, count := range api.Counts(list) {
		if name == wanted {
			total += count
		}
	}
	return total
}
