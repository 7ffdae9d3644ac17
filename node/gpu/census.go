package gpu

import (
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// census is the node's jobs at one look. It is taken after the drivers have listed
// their processes, so one that is still alive and in no job's list was never in a job.
type census struct {
	tenants []Tenant
	owners  map[int]api.JobID // filled when first needed
}

func (c *census) holding(index int) []Tenant {
	return slices.DeleteFunc(slices.Clone(c.tenants), func(t Tenant) bool { return !t.Share.GPUs.Has(index) })
}

// unsettled returns the GPUs of the jobs whose processes are not known, as just after the agent has started.
func (c *census) unsettled() (gpus ranges.Set) {
	for _, t := range c.tenants {
		if len(t.Share.GPUs) > 0 && len(t.PIDs()) == 0 {
			gpus = gpus.Union(t.Share.GPUs)
		}
	}
	return gpus
}

// jobOf returns zero for a process that is in no job.
func (c *census) jobOf(pid int) api.JobID {
	if c.owners == nil {
		c.owners = map[int]api.JobID{}
		for _, t := range c.tenants {
			for _, member := range t.PIDs() {
				c.owners[member] = t.Job
			}
		}
	}
	return c.owners[pid]
}

// describe fills in a process's user and program, and reports whether it is alive.
func describe(p *api.GPUProcess) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	field := func(name string) string {
		_, rest, _ := strings.Cut("\n"+string(status), "\n"+name+":\t")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	uid, _, _ := strings.Cut(field("Uid"), "\t")
	if uid == "" || field("VmSize") == "" && field("Threads") == "1" { // one that is exiting has given its memory up
		return false
	}
	p.User, p.Program = uid, printable(field("Name"))
	if u, err := user.LookupId(uid); err == nil {
		p.User = u.Username
	}
	p.Display = p.Display || serves(p.Program)
	return true
}

// printable makes a name that a process has chosen for itself safe to show.
func printable(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, name)
}

// serves reports whether a program, by the 15 bytes of its name that the kernel keeps, is a display
// server or the like. Some of those open a context for computing, to encode the screen or to wait for clients.
func serves(program string) bool {
	return slices.Contains([]string{
		"X", "Xorg", "Xwayland", "Xvnc", "gnome-shell", "gnome-remote-de", "kwin_wayland", "kwin_x11", "plasmashell",
		"cinnamon", "xfwm4", "sway", "Hyprland", "weston", "nxnode.bin", "sunshine", "rustdesk", "nvidia-cuda-mps",
	}, program)
}
