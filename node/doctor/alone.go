package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/findings"
	"sitebox/internal/settings"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
	"sitebox/node/gpu/driver"
	"sitebox/node/home"
	"sitebox/node/service"
)

// alone examines a machine whose agent has not answered. The node's owner can read who the others are, and so call their ports too.
func alone(h home.Home, silence error) report {
	local, _ := h.ReadLocal()                    // whyDown tells of that
	membership, _ := home.MembershipFile.Read(h) // and only the owner may read these
	charter, _ := home.CharterFile.Read(h)
	host, _ := os.Hostname()
	scene := Scene{
		Node: cmp.Or(membership.Identity.Name, host), Dir: string(h.Dir), Scratch: cmp.Or(local.Scratch, h.Scratch()),
		PagePort: cmp.Or(charter.Settings.Web.Port, settings.DefaultPagePort),
	}
	for _, peer := range charter.Roster.Peers {
		scene.Members = append(scene.Members, api.Member{Name: peer.Name, Address: peer.Address, SubmitOnly: peer.SubmitOnly})
	}
	own := new(Examiner).Examine(context.Background(), scene, api.CheckupQuery{Thorough: true})
	if !membership.SubmitOnly {
		own.Readings = readings(local)
	}
	unchecked := []findings.Topic{findings.Majority, findings.Nodes, findings.Clocks, findings.Versions, findings.Accounts, findings.Directories, findings.Page}
	var dir unix.Stat_t
	if own.Root = unix.Stat(string(h.Dir), &dir) != nil || dir.Uid == 0; own.Root {
		own.Unconfined = unmounted(charter.Settings.Confine.Off)
	} else { // what it may use depends on how it is started
		unchecked = append(unchecked, findings.Cgroups)
	}
	o := api.Overview{Checkups: map[string]*api.Checkup{scene.Node: &own}}
	for _, m := range scene.Members {
		i := slices.IndexFunc(own.Outlook.Ports, func(t api.PortTrial) bool { return t.Node == m.Name })
		if i >= 0 && own.Outlook.Ports[i].UDP == api.PortOpen {
			o.Checkups[m.Name] = &api.Checkup{Uptime: math.MaxInt64} // it has an agent, and that is all that is known
		}
		m.Alive = i < 0 || own.Outlook.Ports[i].TCP == api.PortOpen
		o.Members = append(o.Members, m)
	}
	r := report{
		Examined: []string{scene.Node}, Findings: append([]findings.Finding{whyDown(h, scene.Node, silence)}, findings.Of(&o)...),
		Unchecked: unchecked,
	}
	if len(scene.Members) == 0 {
		r.Unchecked = append(r.Unchecked, findings.Ports, findings.Names)
	}
	return r
}

// readings stand in for the agent's. Of the hardware, the rules need only that there is some.
func readings(local home.Local) (r api.Readings) {
	r.Hardware = api.Hardware{Sockets: 1, CoresPerSocket: 1, ThreadsPerCore: 1, Simulated: local.Simulation != nil}
	if r.Hardware.Simulated {
		return r
	}
	nvidia := driver.Line{Vendor: driver.NVIDIA}
	defer nvidia.HangUp()
	if report := nvidia.Look(context.Background()); !report.Absent || driver.NVIDIAOnBus(os.DirFS("/")) {
		r.DriverTrouble = report.Trouble
	}
	return r
}

// unmounted stands in for the agent's trial of the cgroup controllers, which would change things: it lists the limits
// whose controller is in no writable hierarchy, less those that are turned off.
func unmounted(off []string) (limits []string) {
	var have []string
	mounts, _ := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(mounts)) {
		f := strings.Fields(line) // source, directory, type, options
		if len(f) < 4 || !strings.HasPrefix(f[2], "cgroup") || !strings.HasPrefix(f[3], "rw") || unix.Access(f[1]+"/cgroup.procs", unix.F_OK) != nil {
			continue
		}
		listed, _ := os.ReadFile(f[1] + "/cgroup.controllers") // the first version has them among its options
		have = slices.Concat(have, strings.Split(f[3], ","), strings.Fields(string(listed)))
	}
	for _, c := range []struct{ limit, controller string }{{"cores", "cpuset"}, {"memory", "memory"}, {"processes", "pids"}} {
		if !slices.Contains(have, c.controller) && !slices.Contains(off, c.limit) {
			limits = append(limits, fmt.Sprintf("%s: the %s controller is not mounted", c.limit, c.controller))
		}
	}
	return limits
}

func whyDown(h home.Home, node string, silence error) findings.Finding {
	fault := func(cause, cure string) findings.Finding {
		return findings.New(findings.Agent, findings.Fault, []string{node}, cause, cure)
	}
	sudo := ""
	if unix.Access(h.Private(), unix.R_OK) != nil {
		sudo = "sudo "
	}
	restart := fmt.Sprintf("`%ssitebox restart`. Jobs go on meanwhile.", sudo)
	local, unreadable := h.ReadLocal()
	switch {
	case errors.Is(silence, errHung):
		return fault("This machine's agent is running, but does not answer.", "Restart it: "+restart)
	case !wire.Is(silence, wire.Unreachable):
		return fault("This machine's agent refuses the question, as one of another release would: "+silence.Error()+".", "Restart it: "+restart)
	case wire.Is(unreadable, wire.NotFound):
		return fault(fmt.Sprintf("This machine is in no cluster: %s has no node.", h.Dir), "Run `sitebox init` to found one, or `sitebox join TOKEN`.")
	case unreadable != nil:
		return fault("This machine's agent cannot start: "+unreadable.Error(), fmt.Sprintf("Correct that, and run `%ssitebox start`.", sudo))
	}
	if err := gossip.CheckPort(local.Address, local.Port); err != nil {
		cause, cure, _ := strings.Cut(verb.Explain(err), "\n")
		return fault("This machine's agent cannot start: "+cause+".", fmt.Sprintf("%s. Then run `%ssitebox start`.", cmp.Or(cure, "Mend that"), sudo))
	}
	words := service.LastWords(h)
	return fault("This machine's agent is not running. Its last words: "+words[strings.LastIndexByte(words, '\n')+1:], fmt.Sprintf("Run `%ssitebox start`.", sudo))
}

// onPath finds the commands that this shell would take from another Slurm, or not find at all.
func onPath(h home.Home, commands []string) (found []findings.Finding) {
	self, _ := os.Executable()
	var rivals, missing []string
	for _, name := range commands {
		path, err := exec.LookPath(name)
		if err != nil {
			missing = append(missing, name)
		} else if target, _ := filepath.EvalSymlinks(path); filepath.Base(target) != "sitebox" && target != self {
			rivals = append(rivals, path)
		}
	}
	cure := fmt.Sprintf("Put sitebox's first, as in ~/.profile: `export PATH=%s:\"$PATH\"`", service.Quote(h.Bin()))
	if n := len(rivals); n > 0 {
		cause := "Another Slurm, or another scheduler, is ahead on your PATH, and its commands do not reach this cluster: " + strings.Join(rivals[:min(n, 3)], ", ")
		if n > 3 {
			cause += fmt.Sprintf(" and %d more", n-3)
		}
		found = append(found, findings.New(findings.Path, findings.Warning, nil, cause+".", cure))
	} else if len(missing) > 0 && h.Exists() {
		found = append(found, findings.New(findings.Path, findings.Note, nil, fmt.Sprintf("%s is not on your PATH; `sitebox %[1]s` works all the same.", missing[0]), cure))
	}
	return found
}
