package fence

import (
	"fmt"
	"testing"
	"testing/fstest"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/node/cgroup"
)

// machine has device files, and NVIDIA's driver loaded.
func machine(files map[string]cgroup.Device) Lookup {
	root := fstest.MapFS{"proc/devices": {Data: []byte("Character devices:\n195 nvidia\n507 nvidia-caps-imex-channels\n508 nvidia-caps\n")}}
	for path := range files {
		root[path[1:]] = &fstest.MapFile{}
	}
	return Lookup{Root: root, At: func(path string) (cgroup.Device, bool) { d, ok := files[path]; return d, ok }}
}

func TestWhatIsDenied(t *testing.T) {
	l := machine(map[string]cgroup.Device{
		"/dev/nvidia0": {Major: 195}, "/dev/nvidia5": {Major: 195, Minor: 5}, // 5 is not offered
		"/dev/dri/renderD128": {Major: 226, Minor: 128}, "/dev/dri/renderD129": {Major: 226, Minor: 129}, // nor is 128
	})
	const caps = "/dev/nvidia-caps/nvidia-cap" // which nothing has made yet
	all := []api.GPU{
		{MIG: true, Devices: []string{caps + "66", caps + "67", "/dev/nvidia0"}},
		{MIG: true, Devices: []string{caps + "75", caps + "76", "/dev/nvidia0"}},
		{Vendor: api.AMD, Devices: []string{"/dev/dri/renderD129"}},
		{Minor: 1, Devices: []string{"/dev/nvidia1"}},
	}
	for _, c := range []struct {
		own  ranges.Set
		want string
	}{
		{nil, "[{195 0} {195 1} {195 5} {226 129} {508 66} {508 67} {508 75} {508 76}]"},
		{ranges.Of(0), "[{195 1} {195 5} {226 129} {508 75} {508 76}]"},
		{ranges.Of(2), "[{195 0} {195 1} {195 5} {226 128} {508 66} {508 67} {508 75} {508 76}]"},
	} {
		if got := fmt.Sprint(l.Denied(all, c.own)); got != c.want || !l.Fits(all, c.own) {
			t.Errorf("a job with GPUs %v is denied %s, want %s; fits: %t", c.own, got, c.want, l.Fits(all, c.own))
		}
	}
	if l.Fits(all, ranges.Of(3)) || l.Fits(nil, ranges.Of(0)) {
		t.Error("a GPU without a device is fenced")
	}
}
