package fabric

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

// Devices returns UCX's names for the interface that has the address own, and for the machine's InfiniBand and RoCE ports.
func Devices(interfaces []Interface, own netip.Addr) (devices []string) {
	for _, i := range interfaces {
		if i.Prefix.Addr() == own {
			devices = append(devices, i.Name)
		}
	}
	ports, _ := filepath.Glob("/sys/class/infiniband/*/ports/*") // the pattern is sound
	for _, port := range ports {
		devices = append(devices, filepath.Base(filepath.Dir(filepath.Dir(port)))+":"+filepath.Base(port))
	}
	return devices
}

// SteerUCX returns variables that hold UCX, on which MPICH is often built, to the Devices of this node and
// of others. It takes only names, and MPICH's launcher copies the first node's variables to the rest.
func SteerUCX(own []string, others ...[]string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(append(others, own)...))))
	variables := []string{"UCX_NET_DEVICES=" + strings.Join(all, ",")}
	if slices.ContainsFunc(append(others, own), func(devices []string) bool { return len(devices) < len(all) }) {
		variables = append(variables, "UCX_WARN_INVALID_CONFIG=n") // or every rank lists those that its node lacks
	}
	return variables
}
