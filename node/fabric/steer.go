package fabric

import (
	"net"
	"net/netip"
	"strings"
)

// Interface is one address of this machine.
type Interface struct {
	Name   string
	Prefix netip.Prefix
}

// Interfaces lists the addresses of the interfaces that are up.
func Interfaces() []Interface {
	var all []Interface
	devices, _ := net.Interfaces() // with none, there is nothing to steer
	for _, device := range devices {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		addresses, _ := device.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
				all = append(all, Interface{Name: device.Name, Prefix: prefix})
			}
		}
	}
	return all
}

// privateBridges begin the names of the networks that containers and virtual machines
// have to themselves. They have the same address on every machine, and lead to no other.
const privateBridges = "docker,br-,virbr,lxdbr,lxcbr,podman,cni"

func isPrivateBridge(name string) bool {
	for prefix := range strings.SplitSeq(privateBridges, ",") {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// Steer returns variables that keep communication libraries off this machine's
// private bridges, and none if it has no such bridge. Own is its cluster address,
// and peers those of the job's nodes. Resolves says that its host name gives own.
//
// Launchers copy their environment to other nodes, where interfaces have other
// names. So the values name the cluster's interface only where nothing else will do.
func Steer(interfaces []Interface, own netip.Addr, peers []netip.Addr, resolves bool) []string {
	if own.IsLoopback() {
		return steerWithinMachine(len(peers))
	}
	var cluster Interface
	var bridges []Interface
	for _, i := range interfaces {
		if i.Prefix.Addr() == own {
			cluster = i
		} else if isPrivateBridge(i.Name) {
			bridges = append(bridges, i)
		}
	}
	if cluster.Name == "" || len(bridges) == 0 {
		return nil
	}
	variables := []string{"FI_TCP_IFACE=" + cluster.Name, "FI_SOCKETS_IFACE=" + cluster.Name}
	if len(peers) > 1 { // the ranks of one node share memory
		variables = append(variables, steerOpenMPI(covering(cluster.Prefix, peers, bridges).String())...)
	}
	if isPrivateBridge(cluster.Name) {
		variables = append(variables, "NCCL_SOCKET_IFNAME=="+cluster.Name)
	} else {
		variables = append(variables, "NCCL_SOCKET_IFNAME=^lo,"+privateBridges)
	}
	if !resolves { // Gloo listens where its host name leads
		variables = append(variables, "GLOO_SOCKET_IFNAME="+cluster.Name)
	}
	return variables
}

// steerWithinMachine is for nodes that share a machine, where every address leads to them all. Open MPI's ranks
// shun loopback unless told, and there may be nothing else.
func steerWithinMachine(nodes int) []string {
	if nodes < 2 {
		return nil
	}
	return steerOpenMPI("lo")
}

// covering widens a network until it has all of peers in it, unless that would take a bridge in too.
func covering(network netip.Prefix, peers []netip.Addr, bridges []Interface) netip.Prefix {
	wide := network.Masked()
	for _, peer := range peers {
		for !wide.Contains(peer) && wide.Bits() > 1 {
			wide = netip.PrefixFrom(wide.Addr(), wide.Bits()-1).Masked()
		}
	}
	for _, bridge := range bridges {
		if wide.Contains(bridge.Prefix.Addr()) {
			return network.Masked()
		}
	}
	return wide
}
