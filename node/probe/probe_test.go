package probe

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"sitebox/internal/api"
)

func TestMain(m *testing.M) {
	if patience, err := time.ParseDuration(os.Getenv("PRINT_GPUS")); err == nil {
		d := driver{patience: patience}
		fmt.Print(d.GPUs(), d.GPUs())
		return
	}
	m.Run()
}

func TestNVML(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("cc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libnvidia-ml.so.1"), "testdata/nvml.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const two = "[{a100 NVIDIA A100-SXM4-40GB 40960  1} {rtx4090 NVIDIA GeForce RTX 4090 24576  0}]"
	for env, want := range map[string]string{"PRINT_GPUS=1m": two + " " + two, "PRINT_GPUS=100ms NVML_HANGS=1": "[] []"} {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(strings.Fields(env), "LD_LIBRARY_PATH="+dir, "LD_BIND_NOW=1")
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%s: got %s, %v; want %s", env, out, err, want)
		}
	}
}

func TestEveryNVMLFunctionHasAStub(t *testing.T) {
	binary, err := elf.Open(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	symbols, err := binary.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(symbol.Name, "nvml") {
			t.Errorf("%s is left to the dynamic linker: run go generate", symbol.Name)
		}
	}
}

func TestGPUTypes(t *testing.T) {
	for model, want := range map[string]string{
		"NVIDIA A100 80GB PCIe": "a100", "Tesla V100-PCIE-32GB": "v100", "NVIDIA GeForce RTX 4070 Ti SUPER": "rtx4070tisuper",
		"NVIDIA RTX A6000": "rtxa6000", "NVIDIA RTX 6000 Ada Generation": "rtx6000ada", "NVIDIA H100 80GB HBM3": "h100",
		"NVIDIA L40S": "l40s", "NVIDIA TITAN Xp": "titanxp", "Quadro RTX 8000": "rtx8000", "": "nvidia",
	} {
		if got := typeOf(model); got != want {
			t.Errorf("%s: got %s, want %s", model, got, want)
		}
	}
}

func TestTopology(t *testing.T) {
	for name, c := range map[string]struct{ cpus, want string }{ // socket/core for each thread
		"two sockets":    {"0/a 0/b 1/c 1/d 0/a 0/b 1/c 1/d", "2 2 2"},
		"hybrid":         {"0/a 0/a 0/b 0/b 0/c 0/d", "1 6 1"},
		"uneven cpuset":  {"0/a 0/a 0/b 0/b 1/c 1/c", "1 3 2"},
		"nothing listed": {"/ / /", "1 3 1"},
	} {
		sysfs := fstest.MapFS{}
		var usable []int
		for cpu, place := range strings.Fields(c.cpus) {
			socket, core, _ := strings.Cut(place, "/")
			sysfs[fmt.Sprintf("cpu%d/topology/physical_package_id", cpu)] = &fstest.MapFile{Data: []byte(socket)}
			sysfs[fmt.Sprintf("cpu%d/topology/thread_siblings_list", cpu)] = &fstest.MapFile{Data: []byte(core)}
			usable = append(usable, cpu)
		}
		if got := fmt.Sprint(topology(sysfs, usable)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestThisMachine(t *testing.T) {
	h, err := Hardware()
	if err != nil || h.CPUs() != runtime.NumCPU() || h.Memory < 64 || !strings.HasPrefix(h.OS, "Linux ") {
		t.Errorf("got %+v, %v", h, err)
	}
	if FreeDisk(filepath.Join(t.TempDir(), "not", "yet")) == 0 || Load().FreeMemory == 0 {
		t.Error("no free disk or memory")
	}
	if len(BootID()) != 36 || Booted() == 0 || Booted() > api.At(time.Now()) {
		t.Errorf("boot %s at %v", BootID(), Booted().Std())
	}
}
