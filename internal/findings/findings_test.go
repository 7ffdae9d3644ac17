package findings

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
)

// healthy is the voters a, b and c, as a sees them.
func healthy() *api.Overview {
	o := &api.Overview{ClusterStatus: api.ClusterStatus{Node: "a", Site: &api.SiteInfo{}}, Checkups: map[string]*api.Checkup{}}
	for i, name := range []string{"a", "b", "c"} {
		o.Members = append(o.Members, api.Member{Name: name, Address: fmt.Sprintf("192.0.2.%d:7817", i+1), Alive: true, Voter: true, Version: "1"})
		o.Site.Nodes = append(o.Site.Nodes, api.NodeStatus{Node: api.Node{Name: name}, Responding: true})
		o.Checkups[name] = &api.Checkup{Root: true, PMIx: true, Uptime: time.Hour}
		o.Checkups[name].Readings.Hardware = api.Hardware{Sockets: 1, CoresPerSocket: 1, ThreadsPerCore: 1}
	}
	return o
}

// The cluster's tests provoke each finding. These are the cases in which it would be easy to blame the wrong thing.
func TestWhatIsBlamed(t *testing.T) {
	lose := func(o *api.Overview) {
		o.Members[2].Alive = false
		delete(o.Checkups, "c")
	}
	call := func(tcp, udp api.Reception, on bool) func(*api.Overview) {
		return func(o *api.Overview) {
			o.Checkups["a"].Outlook = api.Outlook{Age: time.Minute, Ports: []api.PortTrial{{Node: "c", TCP: tcp, UDP: udp, On: on}}}
		}
	}
	resolve := func(name, to string) func(*api.Overview) {
		return func(o *api.Overview) {
			o.Checkups["a"].Outlook.Names = map[string][]netip.Addr{name: {netip.MustParseAddr(to)}}
		}
	}
	disk := func(d api.Disk) func(*api.Overview) {
		return func(o *api.Overview) { o.Checkups["b"].Disks = []api.Disk{d} }
	}
	type changes = []func(*api.Overview)
	const away = "fault nodes [c]; warning majority [c]"
	for name, c := range map[string]struct {
		changes
		want string
	}{
		"nothing":                   {nil, ""},
		"a machine that is off":     {changes{lose, call(api.PortSilent, api.PortSilent, false)}, away},
		"an agent that is down":     {changes{lose, call(api.PortRefused, api.PortRefused, true)}, away},
		"an agent that hangs":       {changes{lose, call(api.PortOpen, api.PortSilent, true)}, away},
		"a firewall, not a failure": {changes{lose, call(api.PortSilent, api.PortSilent, true)}, "fault ports [c]; warning majority [c]"},
		"UDP alone":                 {changes{call(api.PortOpen, api.PortSilent, false)}, "warning ports [c]"},
		"a call from before a restart": {
			changes{call(api.PortRefused, api.PortRefused, false), func(o *api.Overview) { o.Checkups["c"].Uptime = time.Second }}, "",
		},
		"a laptop that is shut":   {changes{lose, func(o *api.Overview) { o.Members[2].SubmitOnly, o.Members[2].Voter = true, false }}, "note majority [a b]"},
		"a copy that has stopped": {changes{func(o *api.Overview) { o.Checkups["b"].ReplicaTrouble = "no space" }}, "warning majority [b]"},
		"a process that will not die": {changes{func(o *api.Overview) {
			o.Checkups["b"].Readings.Condition.Closures = []api.Closure{{Kind: api.Unkillable, Reason: "unkillable process of job 7"}}
		}}, "fault nodes [b]"},
		"a node that is starting": {changes{func(o *api.Overview) {
			o.Checkups["b"].Readings.Condition.Closures = []api.Closure{{Kind: api.Unhealthy, Reason: api.Unchecked}}
		}}, "note nodes [b]"},
		"an election": {changes{func(o *api.Overview) { o.Site.Nodes[1].Responding = false }}, ""},
		"the asker's own clock": {
			changes{func(o *api.Overview) { o.Checkups["b"].Skew, o.Checkups["c"].Skew = time.Hour, time.Hour }}, "fault clocks [a]",
		},
		"Debian's own name":   {changes{resolve("a", "127.0.1.1")}, ""},
		"the same, not root":  {changes{resolve("a", "127.0.1.1"), func(o *api.Overview) { o.Checkups["a"].Root = false }}, "note names [a]"},
		"another's, loopback": {changes{resolve("b", "127.0.1.1")}, "warning names [a]"},
		"a second network": {
			changes{resolve("b", "198.51.100.2"), func(o *api.Overview) { o.Checkups["b"].Addresses = o.Checkups["a"].Outlook.Names["b"] }}, "",
		},
		"a hundredth of a huge disk": {changes{disk(api.Disk{Free: 100 << 10, Size: 10 << 20})}, ""},
		"a disk that is filling":     {changes{disk(api.Disk{Free: 1 << 10, Size: 1 << 20})}, "warning disks [b]"},
		"no inodes":                  {changes{disk(api.Disk{Free: 1 << 19, Size: 1 << 20, NoInodes: true})}, "fault disks [b]"},
		"no libpmix, and no need":    {changes{func(o *api.Overview) { o.Checkups["b"].PMIx, o.Checkups["c"].PMIx = false, false }}, "note pmix [b c]"},
	} {
		o := healthy()
		for _, change := range c.changes {
			change(o)
		}
		var got []string
		for _, f := range Of(o) {
			if got = append(got, fmt.Sprint(f.Level, " ", f.Topic, " ", f.Nodes)); f.Cause == "" || f.Cure == "" {
				t.Errorf("%s: %+v lacks a cause or a cure", name, f)
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: found %q, want %q", name, got, c.want)
		}
	}
}

func TestAFindingCannotDriveATerminal(t *testing.T) {
	o := healthy()
	o.Checkups["b"].Readings.Fault = "\x1b[2Jgone\nok\u202e"
	if cause := Of(o)[0].Cause; strings.ContainsAny(cause, "\x1b\n\u202e") || !strings.Contains(cause, "gone") {
		t.Errorf("the cause is %q", cause)
	}
}
