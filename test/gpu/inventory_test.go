//go:build cluster

package gpu

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// witness prints the GPUs that are recorded for a job, and the start of the UUID of each that CUDA shows it.
const witness = `echo $SLURM_JOB_GPUS $(sitebox gpus witness </dev/null | grep -oE '[0-9a-f]{8}-0000' | cut -c-8)`

func (n node) seenBy(options string) string {
	n.T.Helper()
	n.Write("witness", "#!/bin/sh\n"+witness)
	return n.Run("sbatch -Q -W --mem=200 -o seen " + options + " witness >/dev/null && cat seen")
}

// shuffled returns eight cards of three models, whose orders by NVML, by device file and by bus all differ. The nth on the bus has UUID n.
func shuffled() (cards []standin.Card) {
	for i, place := range []int{5, 2, 7, 0, 3, 6, 1, 4} {
		card := standin.A100s(8)[place]
		card.Minor, card.Load, card.Joules = (i+3)%8, place, 1000*place
		switch place {
		case 2, 5:
			card.Model, card.Memory = "NVIDIA GeForce RTX 4090", 24564
		case 6:
			card.Model, card.Memory = "NVIDIA H100 80GB HBM3", 81559
		}
		cards = append(cards, card)
	}
	return cards
}

func TestEightMixedAndShuffled(t *testing.T) {
	n := start(t, standin.Machine{Cards: shuffled()})
	n.Expect("sitebox gpus", `GPU  TYPE     PCI           MEMORY  USED  LOAD  HEAT  POWER  STATE
0    a100     0000:10:00.0  40960M  0M    0%    30C   50W    in service
1    a100     0000:20:00.0  40960M  0M    1%    30C   50W    in service
2    rtx4090  0000:30:00.0  24564M  0M    2%    30C   50W    in service
3    a100     0000:40:00.0  40960M  0M    3%    30C   50W    in service
4    a100     0000:50:00.0  40960M  0M    4%    30C   50W    in service
5    rtx4090  0000:60:00.0  24564M  0M    5%    30C   50W    in service
6    h100     0000:70:00.0  81559M  0M    6%    30C   50W    in service
7    a100     0000:80:00.0  40960M  0M    7%    30C   50W    in service`)
	r := n.readings()
	if g := r.Hardware.GPUs[5]; fmt.Sprint(g.UUID, g.Devices, r.GPUs[5].Energy, r.Driver) != standin.UUID(5)+"[/dev/nvidia3] 5000550.54.15" {
		t.Errorf("got %+v, %+v, driver %s", g, r.GPUs[5], r.Driver)
	}
	n.Expect("sinfo -h -o %G | tr , '\n' | cut -d'(' -f1 | sort | xargs", "gpu:a100:5 gpu:h100:1 gpu:rtx4090:2")
	for options, want := range map[string]string{
		"--gpus=h100:1":            "6 00000006",
		"--gres=gpu:rtx4090:2":     "2,5 00000002 00000005",
		"--gpus-per-node=a100:5":   "0,1,3,4,7 00000000 00000001 00000003 00000004 00000007",
		"-G1 --gres=gpumem:50G":    "6 00000006",
		`-C "rtx4090&$(uname -m)"`: "",
	} {
		if got := n.seenBy(options); got != want {
			t.Errorf("%s: got %q, want %q", options, got, want)
		}
	}
}

func TestTasksGetTheirOwnGPUs(t *testing.T) {
	n := start(t, standin.Machine{Cards: shuffled()})
	needTwoCores(n)
	n.Write("witness", "#!/bin/sh\nSLURM_JOB_GPUS=$SLURM_PROCID; "+witness)
	for options, want := range map[string]string{
		"-n2 --gpus-per-task=rtx4090:1":               "0 00000002\n1 00000005",
		"-n2 --gpus=rtx4090:2 --gpu-bind=single:1":    "0 00000002\n1 00000005",
		"-n2 --gpus=rtx4090:2 --gpu-bind=map_gpu:1,0": "0 00000005\n1 00000002",
		"-n1 --gres=gpumem:h100:8G":                   "0 00000006",
		"-n1 --gpus=rtx4090:2 --cpus-per-gpu=1":       "0 00000002 00000005",
	} {
		n.Expect("srun -Q --mem-per-gpu=200 "+options+" ./witness | sort", want)
	}
}

func TestMIG(t *testing.T) {
	cards := standin.A100s(3)
	cards[0].Split(7, 8)
	cards[2].Split()
	n := start(t, standin.Machine{Cards: cards})
	describe := func() (text string) {
		for _, g := range n.readings().Hardware.GPUs {
			text += fmt.Sprintln(g.Type, g.MIG, g.Number, g.Memory, strings.ReplaceAll(strings.Join(g.Devices, " "), "/dev/nvidia-caps/nvidia-", ""))
		}
		return text
	}
	const want = "1g.5gb true 0 4864 cap66 cap67 /dev/nvidia0\n1g.5gb true 0 4864 cap75 cap76 /dev/nvidia0\n" +
		"a100 false 1 40960 /dev/nvidia1\na100 false 2 40960 /dev/nvidia2\n"
	if got := describe(); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	n.awaitState(3, "out of service: it is in MIG mode and has no instances")
	if got := n.seenBy("--gpus=a100:1"); got != "2 00000001" {
		t.Errorf("a job for the whole card got %s", got)
	}

	// One instance's error leaves its neighbour in service.
	n.Change(func(m *standin.Machine) { m.Cards[0].Instances[0].XIDs = []int{95} })
	n.awaitState(0, "out of service: XID 95")
	n.Expect("srun -Q --mem=50 --gpus=1g.5gb:1 printenv CUDA_VISIBLE_DEVICES", cards[0].Instances[1].UUID)

	// The card is divided anew, but the indices change only once no job holds one.
	job, _ := n.hold("--gpus=a100:1")
	n.Change(func(m *standin.Machine) { m.Cards[0].Split(1, 2, 3) })
	n.awaitState(1, "out of service: its card has been divided anew")
	n.awaitState(2, "in service; held by job "+job)
	n.Run("scancel " + job)
	n.Await("sitebox gpus | awk 'NR > 1 { print $2, $9 }' | xargs", "1g.5gb in 1g.5gb in 1g.5gb in a100 in a100 out")
}

func TestAnOldDriverLacksFunctions(t *testing.T) {
	n := start(t, standin.Machine{Cards: shuffled()[:2]}, "nvmlDeviceGetUUID", "nvmlDeviceGetMemoryInfo_v2", "nvmlDeviceGetMigMode",
		"nvmlDeviceGetUtilizationRates", "nvmlDeviceGetTotalEnergyConsumption", "nvmlEventSetCreate", "nvmlDeviceGetMPSComputeRunningProcesses_v3")
	n.Expect("LD_BIND_NOW=1 sitebox gpus | awk 'NR > 1 { print $2, $3, $4, $6, $7 }'", "rtx4090 0000:30:00.0 24564M - 30C\nrtx4090 0000:60:00.0 24564M - 30C")
	if got := n.seenBy("--gpus=2"); got != "0,1 00000002 00000005" {
		t.Errorf("got %s", got)
	}
	n.awaitReading("energy is summed from power", func(r api.Readings) bool { return r.GPUs[0].Energy > 0 })
}

func TestAnAMDCardBesideOneOfNVIDIAs(t *testing.T) {
	site.NeedUsers(t) // which means root, and mount namespaces
	n := start(t, standin.Machine{Cards: standin.A100s(1)})
	n.restartAfter(`topology=class/kfd/kfd/topology/nodes/0 device=class/drm/renderD128/device; mkdir -p $topology $device
		printf 'simd_count 416\ndrm_render_minor 128\nlocation_id 768\n' >$topology/properties
		echo 'AMD Instinct MI210' >$device/product_name; echo $((64 << 30)) >$device/mem_info_vram_total
		mount --bind class /sys/class`)
	n.Await("sitebox gpus | tail -n +2 | cut -c-32 | xargs", "0 a100 0000:10:00.0 40960M 1 mi210 0000:03:00.0 65536M")
	n.Expect("srun -Q --mem=50 --gpus=mi210:1 printenv SLURM_STEP_GPUS ROCR_VISIBLE_DEVICES", "1\n0")
	n.Run("rm -r class/kfd/kfd/topology/nodes/0")
	n.awaitState(1, "out of service: it has fallen off the bus")
	n.awaitState(0, "in service")
}
