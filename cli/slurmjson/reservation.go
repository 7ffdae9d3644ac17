package slurmjson

import (
	"strings"

	"sitebox/cli/view"
)

// Reservation is an entry of scontrol show reservation.
func Reservation(r view.Reservation) Object {
	size, cores := r.Size()
	return Object{
		"name": r.Name, "start_time": instant(r.From), "end_time": instant(r.Until), "flags": r.FlagList(),
		"node_list": r.NodeList(), "node_count": len(r.Members), "core_count": cores, "tres": size.TRES(),
		"users": strings.Join(r.Users, ","), "accounts": strings.Join(r.Accounts, ","), "groups": "",
		"partition": r.Partition, "features": r.Extent.Features, "licenses": r.Licenses, "burst_buffer": "",
	}
}
