package jobenv

import (
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

func TestGPUsAreNumberedAsTheirLibrariesWill(t *testing.T) {
	const order = " CUDA_DEVICE_ORDER=PCI_BUS_ID"
	nvidia := []api.GPU{{Number: 2}, {Number: 0}, {Number: 3}, {Number: 1, MIG: true, UUID: "MIG-a"}}
	amd := []api.GPU{{Vendor: api.AMD}, {Vendor: api.AMD, Number: 1}}
	unsure := []api.GPU{{}, {Unsure: true, UUID: "GPU-b"}}
	for _, c := range []struct {
		gpus  GPUs
		given ranges.Set
		want  string
	}{
		{GPUs{}, ranges.Of(1, 2), "CUDA_VISIBLE_DEVICES=1,2"},
		{GPUs{}, nil, ""},
		{GPUs{All: nvidia}, nil, "CUDA_VISIBLE_DEVICES=" + order},
		{GPUs{All: nvidia}, ranges.Of(0, 2), "CUDA_VISIBLE_DEVICES=2,3" + order},
		{GPUs{All: nvidia, Fenced: true, Open: ranges.Of(2)}, ranges.Of(2), "CUDA_VISIBLE_DEVICES=0" + order},
		{GPUs{All: nvidia, Fenced: true, Open: ranges.Of(0, 1)}, ranges.Of(0), "CUDA_VISIBLE_DEVICES=1" + order},
		{GPUs{All: nvidia, Fenced: true, Open: ranges.Of(3)}, ranges.Of(3), "CUDA_VISIBLE_DEVICES=MIG-a" + order},
		{GPUs{All: unsure}, ranges.Of(1), "CUDA_VISIBLE_DEVICES=GPU-b" + order},
		{GPUs{All: unsure, Fenced: true, Open: ranges.Of(1)}, ranges.Of(1), "CUDA_VISIBLE_DEVICES=0" + order},
		{GPUs{All: amd}, ranges.Of(1), "ROCR_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=0"},
		{GPUs{All: amd}, nil, "ROCR_VISIBLE_DEVICES= CUDA_VISIBLE_DEVICES="},
		{GPUs{All: amd, Fenced: true, Open: ranges.Of(1)}, ranges.Of(1), "ROCR_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=0"},
		{GPUs{All: append(nvidia[:1:1], amd...)}, ranges.Of(2), "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=" + order},
	} {
		if got := strings.Join(c.gpus.Variables(c.given), " "); got != c.want {
			t.Errorf("%v of %+v: got %s, want %s", c.given, c.gpus, got, c.want)
		}
	}
}
