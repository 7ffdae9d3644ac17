package driver

import (
	"debug/elf"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"sitebox/internal/api"
)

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

func TestTypes(t *testing.T) {
	for model, want := range map[string]string{
		"NVIDIA A100 80GB PCIe": "a100", "Tesla V100-PCIE-32GB": "v100", "NVIDIA GeForce RTX 4070 Ti SUPER": "rtx4070tisuper",
		"NVIDIA RTX A6000": "rtxa6000", "NVIDIA RTX 6000 Ada Generation": "rtx6000ada", "NVIDIA H100 80GB HBM3": "h100",
		"NVIDIA L40S": "l40s", "NVIDIA TITAN Xp": "titanxp", "Quadro RTX 8000": "rtx8000", "": "nvidia",
		"NVIDIA GeForce RTX 4090 Laptop GPU": "rtx4090", "NVIDIA RTX PRO 6000 Blackwell Workstation Edition": "rtxpro6000",
		"NVIDIA A100-SXM4-40GB MIG 1g.5gb": "a100", "AMD Radeon RX 7900 XTX": "rx7900xtx", "AMD Instinct MI250X / MI250": "mi250x",
		"AMD Radeon PRO W7900": "w7900",
	} {
		if got := CardType(model); got != want {
			t.Errorf("%s: got %s, want %s", model, got, want)
		}
	}
}

func tree(files map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, content := range files {
		root[name] = &fstest.MapFile{Data: []byte(content + "\n")}
	}
	return root
}

func TestCapabilities(t *testing.T) {
	const prefix = "/dev/nvidia-caps/nvidia-cap"
	listed := tree(map[string]string{"proc/driver/nvidia-caps/mig-minors": "config 1\ngpu1/gi1/access 5\ngpu1/gi1/ci0/access 6\ngpu1/gi10/access 7"})
	for want, got := range map[string][]string{"5 6": capabilities(listed, 1, 1, 0), "12 13": capabilities(tree(nil), 0, 1, 0), "4314 4322": capabilities(tree(nil), 31, 14, 7)} {
		if text := strings.ReplaceAll(strings.Join(got, " "), prefix, ""); text != want {
			t.Errorf("got %s, want %s", text, want)
		}
	}
}

func TestAMD(t *testing.T) {
	const builtIn, radeon, instinct = "sys/class/drm/renderD128/device/", "sys/class/drm/renderD130/device/", "sys/class/drm/renderD129/device/"
	report := lookAMD(tree(map[string]string{
		"usr/share/libdrm/amdgpu.ids": "1.0.0\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT",

		kfdNodes + "/0/properties":      "cpu_cores_count 16\nsimd_count 0",
		kfdNodes + "/1/properties":      "simd_count 4\ndrm_render_minor 128",
		builtIn + "mem_info_vram_total": "536870912",

		kfdNodes + "/2/gpu_id":                 "4242",
		kfdNodes + "/2/properties":             "simd_count 168\ndrm_render_minor 130\nlocation_id 768\ndomain 0\ngfx_target_version 110000\nunique_id 0",
		radeon + "device":                      "0x744c",
		radeon + "revision":                    "0xcc",
		radeon + "mem_info_vram_total":         "21458059264",
		radeon + "mem_info_vram_used":          "3221225472",
		radeon + "gpu_busy_percent":            "97",
		radeon + "hwmon/hwmon3/temp1_input":    "61000",
		radeon + "hwmon/hwmon3/power1_average": "255000000",
		"sys/class/kfd/kfd/proc/77/vram_4242":  "2147483648",
		"sys/class/kfd/kfd/proc/77/vram_99":    "0",

		kfdNodes + "/3/gpu_id":           "99",
		kfdNodes + "/3/properties":       "simd_count 416\ndrm_render_minor 129\nlocation_id 49408\ndomain 1\ngfx_target_version 90010\nunique_id 18446744073709551615",
		instinct + "mem_info_vram_total": "68702699520",
		instinct + "ras/umc_err_count":   "ue: 1\nce: 0",
	}))
	var got string
	for _, c := range report.Cards {
		g, r := c.GPU, c.Reading
		got += fmt.Sprintln(g.Vendor == api.AMD, g.Number, g.Type, g.Memory, g.PCI, g.UUID, g.Devices, r.Load, r.Heat, r.Power, r.Memory, r.Processes, c.Fault != "")
	}
	const want = "true 1 rx7900xt 20464 0000:03:00.0  [/dev/dri/renderD130] 97 61 255 3072 [{77   2048 0 false}] false\n" +
		"true 2 gfx90a 65520 0001:c1:00.0 GPU-ffffffffffffffff [/dev/dri/renderD129] -1 -1 -1 -1 [] true\n"
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	if report := lookAMD(tree(nil)); !report.Absent {
		t.Errorf("with no driver: %+v", report)
	}
}

func TestNVIDIAOnBus(t *testing.T) {
	const card = "sys/bus/pci/devices/0000:01:00.0/"
	for _, c := range []struct {
		class, driver string
		want          bool
	}{{"0x030200", "", true}, {"0x030000", "nvidia", true}, {"0x030000", "vfio-pci", false}, {"0x040300", "", false}} {
		root := tree(map[string]string{card + "vendor": "0x10de", card + "class": c.class})
		if c.driver != "" {
			root[card+"driver"] = &fstest.MapFile{Mode: os.ModeSymlink, Data: []byte("../../drivers/" + c.driver)}
		}
		if NVIDIAOnBus(root) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
