package driver

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// refusal explains why NVML will not begin.
func (n *nvidia) refusal(status nvml.Return) Report {
	switch status {
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return absent("NVIDIA's library, libnvidia-ml.so.1, is not installed: install the driver")
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return absent("NVIDIA's driver is not loaded: see what `nvidia-smi` says")
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		module := "NVIDIA's kernel module"
		if release := text(n.root, "sys/module/nvidia/version"); release != "" {
			module += " (" + release + ")"
		}
		return down("driver/library version mismatch, as after an upgrade; %s is not of the installed release: restart the machine", module)
	}
	return down("NVIDIA's driver fails (%s): see what `nvidia-smi` says", explain(status))
}

// explain does without nvmlErrorString, which a stub cannot stand in for.
func explain(status nvml.Return) string {
	switch status {
	case nvml.ERROR_GPU_IS_LOST:
		return "it has fallen off the bus"
	case nvml.ERROR_RESET_REQUIRED:
		return "it needs a reset"
	case nvml.ERROR_INSUFFICIENT_POWER:
		return "a power cable is loose"
	case nvml.ERROR_NO_PERMISSION:
		return "no permission"
	}
	return fmt.Sprint("NVML error ", int(status))
}

// libraryReplaced reports whether the NVML that this process has loaded has since been removed from the disk.
func libraryReplaced(root fs.FS) bool {
	mapped, _ := fs.ReadFile(root, "proc/self/maps")
	for line := range bytes.Lines(mapped) {
		if bytes.Contains(line, []byte("/libnvidia-ml.so")) && bytes.HasSuffix(line, []byte(" (deleted)\n")) {
			return true
		}
	}
	return false
}

// NVIDIAOnBus reports whether the machine has a card of NVIDIA's that no other driver, such as nouveau or vfio, has taken.
func NVIDIAOnBus(root fs.FS) bool {
	const bus = "sys/bus/pci/devices/"
	devices, _ := fs.ReadDir(root, strings.TrimSuffix(bus, "/"))
	for _, device := range devices {
		dir := bus + device.Name()
		if text(root, dir+"/vendor") == "0x10de" && strings.HasPrefix(text(root, dir+"/class"), "0x03") {
			if owner, err := fs.ReadLink(root, dir+"/driver"); err != nil || strings.HasSuffix(owner, "/nvidia") {
				return true
			}
		}
	}
	return false
}

// text returns what a file of the kernel's says, or nothing if it cannot be read.
func text(root fs.FS, path string) string {
	content, _ := fs.ReadFile(root, path)
	return strings.TrimSpace(string(content))
}
