// Package standin gives tests NVIDIA's software for GPUs that do not exist: libnvidia-ml.so.1, libcuda.so.1 and nvidia-smi.
//
// The libraries are real shared objects, which the product opens as it would NVIDIA's. They read
// a [Machine] from a file beside them, so a test can change it under a running agent.
package standin

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/internal/atomicfile"
)

// What NVML may answer in place of success.
const (
	NotLoaded = 9
	Lost      = 15
	Mismatch  = 18
)

// Machine is the state of the driver and its cards.
type Machine struct {
	// Init is what nvmlInit returns.
	Init int
	// Hang and Crash are what the next call does.
	Hang, Crash bool
	// Backwards makes CUDA disobey CUDA_DEVICE_ORDER.
	Backwards bool
	// Wide makes it one of the first releases of the series 535, whose records of processes are longer.
	Wide bool
	// Cards are in NVML's order.
	Cards []Card
}

// Card is a GPU, or a MIG instance of one. Memory is in MiB.
type Card struct {
	Model, UUID string
	// Minor is N in /dev/nvidiaN, and Bus the card's number on the PCI bus.
	Minor, Bus, Memory        int
	Load, Heat, Watts, Joules int
	// Unlisted is memory that is in use, and no process's.
	Unlisted int
	// Status is what every call about it returns.
	Status int
	// Instances, unless nil, put it in MIG mode. Each has the id Instance, and a Model such as "1g.5gb".
	Instances []Card
	Instance  int
	Processes []Process
	// XIDs are its errors. Only the last card that has any may get more.
	XIDs []int
}

// Process is one that has a card open. Kind has C if it computes, G if it draws, and M if it computes through MPS.
type Process struct {
	PID, Memory int
	Kind        string
}

// UUID returns the nth of a series.
func UUID(n int) string { return fmt.Sprintf("GPU-%08x-0000-4000-8000-0123456789ab", n) }

// A100s returns cards whose orders by NVML, by device file and by bus all agree.
func A100s(count int) (cards []Card) {
	for i := range count {
		cards = append(cards, Card{Model: "NVIDIA A100-SXM4-40GB", UUID: UUID(i), Minor: i, Bus: 0x10 * (i + 1), Memory: 40960, Heat: 30, Watts: 50})
	}
	return cards
}

// Split puts a card in MIG mode, with an instance of 5 GB for each id.
func (c *Card) Split(ids ...int) {
	c.Instances = []Card{}
	for _, id := range ids {
		uuid := strings.Replace(UUID(c.Bus<<8+id), "GPU", "MIG", 1)
		c.Instances = append(c.Instances, Card{Model: "1g.5gb", UUID: uuid, Instance: id, Memory: 4864})
	}
}

// Driver is a directory that belongs on LD_LIBRARY_PATH and on PATH.
type Driver struct {
	Dir     string
	t       testing.TB
	machine Machine
}

//go:embed testdata
var sources embed.FS

// New builds the stand-ins in a directory that every user can read, and removes it after the test.
// The library lacks the functions that are named, as an older one would.
func New(t testing.TB, m Machine, without ...string) *Driver {
	t.Helper()
	dir, err := os.MkdirTemp("", "sitebox-standin-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	d := &Driver{Dir: dir, t: t, machine: m}
	d.must(os.Chmod(dir, 0o755))
	d.must(os.CopyFS(dir, sources))
	d.write("contexts", "", 0o666)
	d.write("nvidia-smi", "#!/bin/sh\ncase $1 in -L) cat \"$0.list\" ;; --query-gpu=*) cat \"$0.csv\" ;; *) exit 2 ;; esac\n", 0o755)
	d.Change(func(*Machine) {})
	d.compile("cuda.c", "libcuda.so.1")
	d.Install(without...)
	return d
}

// Install puts a new libnvidia-ml.so.1 in the place of the old, as a package manager does.
func (d *Driver) Install(without ...string) {
	d.t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/NVIDIA/go-nvml").Output()
	d.must(err)
	flags := []string{"-I", filepath.Join(strings.TrimSpace(string(module)), "pkg", "nvml")}
	for _, function := range without {
		flags = append(flags, fmt.Sprintf("-D%s=omitted_%[1]s", function))
	}
	d.compile("nvml.c", "libnvidia-ml.so.1", flags...)
}

func (d *Driver) compile(source, library string, flags ...string) {
	d.t.Helper()
	cmd := exec.Command("cc", append(flags, "-shared", "-fPIC", "-Wall", "-Werror", "-o", "new", "testdata/"+source, "-ldl")...)
	cmd.Dir = d.Dir
	if said, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("compile %s: %v\n%s", source, err, said)
	}
	d.must(os.Rename(filepath.Join(d.Dir, "new"), filepath.Join(d.Dir, library)))
}

// Env is shell code after which programs find the stand-ins. An agent that `sitebox init` or `start` starts does too.
func (d *Driver) Env() string {
	return fmt.Sprintf(`export LD_LIBRARY_PATH='%s' PATH='%[1]s':"$PATH"`, d.Dir)
}

// Change edits the machine.
func (d *Driver) Change(edit func(*Machine)) {
	d.t.Helper()
	edit(&d.machine)
	d.write("machine", d.machine.forLibraries(), 0o644)
	list, table := d.machine.forSMI()
	d.write("nvidia-smi.list", list, 0o644)
	d.write("nvidia-smi.csv", table, 0o644)
}

func (d *Driver) write(name, content string, mode os.FileMode) {
	d.t.Helper()
	d.must(atomicfile.Write(filepath.Join(d.Dir, name), []byte(content), mode))
}

func (d *Driver) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

// forLibraries writes what machine.h reads.
func (m Machine) forLibraries() string {
	var text strings.Builder
	bit := map[bool]int{true: 1}
	fmt.Fprintln(&text, "driver", m.Init, bit[m.Hang], bit[m.Crash], bit[m.Backwards], bit[m.Wide])
	devices := 0
	add := func(parent int, c Card) {
		fmt.Fprintln(&text, "device", parent, bit[c.Instances != nil], c.Instance, c.Status, c.Minor, c.Bus, c.Memory, c.Unlisted,
			c.Load, c.Heat, c.Watts, c.Joules, c.UUID, c.Model)
		for _, p := range c.Processes {
			fmt.Fprintln(&text, "process", devices, p.PID, p.Memory, p.Kind)
		}
		for _, number := range c.XIDs {
			fmt.Fprintln(&text, "error", devices, number)
		}
		devices++
	}
	for _, c := range m.Cards {
		add(-1, c)
	}
	for parent, c := range m.Cards {
		for _, part := range c.Instances {
			part.Model, part.Minor = c.Model+" MIG "+part.Model, c.Minor
			add(parent, part)
		}
	}
	return text.String()
}

func (m Machine) forSMI() (list, table string) {
	for i, c := range m.Cards {
		list += fmt.Sprintf("GPU %d: %s (UUID: %s)\n", i, c.Model, c.UUID)
		for j, part := range c.Instances {
			list += fmt.Sprintf("  MIG %-11s Device %2d: (UUID: %s)\n", part.Model, j, part.UUID)
		}
		table += fmt.Sprintf("%s, 00000000:%02X:00.0, %d, %d, %s\n", c.UUID, c.Bus, c.Memory, c.Heat, c.Model)
	}
	return list, table
}
