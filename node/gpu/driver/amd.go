package driver

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"sitebox/internal/api"
)

const (
	// kfdNodes has a directory for each CPU and GPU, numbered in the order in which ROCm counts them.
	kfdNodes = "sys/class/kfd/kfd/topology/nodes"
	// builtIn is the most memory that a desktop processor sets aside for its own graphics, which no job wants.
	builtIn api.MiB = 2048
)

func noAMD() Report { return absent("AMD's driver, amdgpu, is not loaded") }

func lookAMD(root fs.FS) (report Report) {
	nodes, err := fs.ReadDir(root, kfdNodes)
	if err != nil {
		return noAMD()
	}
	report.Version = text(root, "sys/module/amdgpu/version")
	number := 0
	for node := range nodes {
		dir := fmt.Sprint(kfdNodes, "/", node)
		properties := figuresIn(text(root, dir+"/properties"))
		if properties["simd_count"] == 0 { // a CPU, or a GPU that this process may not open
			continue
		}
		card := amdCard(root, properties)
		card.GPU.Number = number
		number++
		if card.GPU.Memory > builtIn {
			card.Reading.Processes = amdProcesses(root, text(root, dir+"/gpu_id"))
			report.Cards = append(report.Cards, card)
		}
	}
	return report
}

// figuresIn reads lines of a name, with or without a colon, and a number.
func figuresIn(lines string) map[string]uint64 {
	figures := map[string]uint64{}
	for line := range strings.Lines(lines) {
		if fields := strings.Fields(line); len(fields) == 2 {
			figures[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseUint(fields[1], 10, 64)
		}
	}
	return figures
}

func amdCard(root fs.FS, properties map[string]uint64) Card {
	minor, location, target := properties["drm_render_minor"], properties["location_id"], properties["gfx_target_version"]
	dir := fmt.Sprintf("sys/class/drm/renderD%d/device/", minor)
	figure := func(pattern string, unit int64) int64 {
		files, _ := fs.Glob(root, dir+pattern) // the patterns are sound
		for _, file := range files {
			if n, err := strconv.ParseInt(text(root, file), 10, 64); err == nil {
				return n / unit
			}
		}
		return -1
	}
	model, family := cmp.Or(amdModel(root, dir), text(root, dir+"product_name")), api.AMD
	if target != 0 {
		family = fmt.Sprintf("gfx%d%x%x", target/10000, target/100%100, target%100)
	}
	card := Card{
		GPU: api.GPU{
			Vendor: api.AMD, Type: typeOf(model, family), Model: cmp.Or(model, family), Memory: figure("mem_info_vram_total", 1<<20),
			PCI:     fmt.Sprintf("%04x:%02x:%02x.%x", properties["domain"], location>>8, location>>3&31, location&7),
			Devices: []string{fmt.Sprint("/dev/dri/renderD", minor)},
		},
		Reading: api.GPUReading{
			Load: int(figure("gpu_busy_percent", 1)), Memory: figure("mem_info_vram_used", 1<<20), Energy: -1,
			Heat:  int(figure("hwmon/*/temp[12]_input", 1e3)),
			Power: int(max(figure("hwmon/*/power1_average", 1e6), figure("hwmon/*/power1_input", 1e6))),
		},
	}
	if id := properties["unique_id"]; id != 0 {
		card.GPU.UUID = fmt.Sprintf("GPU-%016x", id)
	}
	if figuresIn(text(root, dir+"ras/umc_err_count"))["ue"] > 0 {
		card.Fault = "it has had an uncorrectable memory error: restart the machine"
	}
	return card
}

// amdModel looks a card up in libdrm's list, since only those for servers know their own names.
func amdModel(root fs.FS, dir string) string {
	id := func(name string) string { return strings.ToUpper(strings.TrimPrefix(text(root, dir+name), "0x")) }
	start := "\n" + id("device") + ",\t" + id("revision") + ",\t"
	for _, list := range []string{"opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids"} {
		if _, rest, listed := strings.Cut(text(root, list), start); listed {
			model, _, _ := strings.Cut(rest, "\n")
			return model
		}
	}
	return ""
}

// amdProcesses lists those that compute on a GPU. One that uses ROCm has an entry for every GPU, but memory only on its own.
func amdProcesses(root fs.FS, id string) (list []api.GPUProcess) {
	files, _ := fs.Glob(root, "sys/class/kfd/kfd/proc/*/vram_"+id)
	for _, file := range files {
		pid, _ := strconv.Atoi(path.Base(path.Dir(file)))
		if used, _ := strconv.ParseInt(text(root, file), 10, 64); used>>20 > 0 {
			list = append(list, api.GPUProcess{PID: pid, Memory: used >> 20})
		}
	}
	return list
}
