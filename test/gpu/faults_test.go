//go:build cluster

package gpu

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
)

func (n node) runsCPUJobs() {
	n.T.Helper()
	n.Expect("srun -Q --mem=50 echo fine", "fine")
}

func TestALateDriver(t *testing.T) {
	t.Parallel()
	d := standin.New(t, standin.Machine{Init: standin.NotLoaded, Cards: standin.A100s(2)})
	if err := os.Remove(filepath.Join(d.Dir, "libnvidia-ml.so.1")); err != nil {
		t.Fatal(err)
	}
	n := node{d.Start("")}
	n.Expect("sitebox gpus | head -1", "g1 has no GPUs.")
	n.runsCPUJobs()
	n.Install()
	n.Change(func(m *standin.Machine) { m.Init = 0 })
	n.Await("sinfo -h -o %G", "gpu:a100:2")

	// The next time, the node knows what it is waiting for, and so jobs wait too.
	n.Change(func(m *standin.Machine) { m.Init = standin.NotLoaded })
	n.Restart("")
	n.awaitState(1, "out of service: NVIDIA's driver is not loaded")
	job := n.waits("--gpus=2")
	n.Change(func(m *standin.Machine) { m.Init = 0 })
	n.awaitJob(job, "COMPLETED")
}

func TestADriverThatIsUpgradedOrCrashes(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(2)})
	agent := n.Run(`cat "$SITEBOX_DIR/agent.pid"`)
	job, _ := n.hold("--gpus=1")
	n.Change(func(m *standin.Machine) { m.Init = standin.Mismatch })
	n.Install()
	n.awaitState(1, "out of service: driver/library version mismatch")
	if trouble := n.readings().DriverTrouble; !strings.Contains(trouble, "version mismatch") {
		t.Errorf("the trouble is %q", trouble)
	}
	n.Change(func(m *standin.Machine) { m.Init, m.Crash = 0, true })
	n.awaitState(1, "out of service: NVIDIA's driver crashed")
	n.Change(func(m *standin.Machine) { m.Crash = false })
	n.awaitState(0, "in service; held by job "+job)
	n.Expect(`cat "$SITEBOX_DIR/agent.pid"`, agent)
}

func TestADriverThatHangs(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(1)})
	n.Change(func(m *standin.Machine) { m.Hang = true })
	n.awaitState(0, "out of service: NVIDIA's driver does not answer")
	n.runsCPUJobs()
	n.Change(func(m *standin.Machine) { m.Hang = false })
	n.Restart("") // the process that hangs now would be given a minute
	n.awaitState(0, "in service")
}

func TestAnAgentStartsThoughTheDriverHangs(t *testing.T) {
	start(t, standin.Machine{Hang: true, Cards: standin.A100s(1)}).runsCPUJobs()
}

func TestFailingGPUs(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(4)})
	n.Change(func(m *standin.Machine) {
		m.Cards[0].Status = standin.Lost
		m.Cards[1].XIDs = []int{48}
		m.Cards[2].XIDs = []int{13, 31, 43} // a program's own bugs
	})
	check := func() {
		t.Helper()
		n.awaitState(0, "out of service: it has fallen off the bus")
		n.awaitState(1, "out of service: XID 48, an uncorrectable memory error")
		n.Await("scontrol show node g1 | grep -c 'XID 48'", "1")
		if got := n.seenBy("--gpus=2"); got != "2,3 00000002 00000003" {
			t.Errorf("a job got %s", got)
		}
		// Nothing fences these, and no index is sure while CUDA may or may not count the card that is lost.
		n.Expect("srun -Q --mem=50 --gpus=2 printenv CUDA_VISIBLE_DEVICES", standin.UUID(2)+","+standin.UUID(3))
	}
	check()
	n.Await("sitebox status | grep -c 'XID 48'", "1")
	n.Restart("")
	check()
	job := n.waits("--gpus=3")
	n.Run("sitebox gpus clear")
	n.awaitJob(job, "COMPLETED")
	n.Await("sinfo -h -o %G", "gpu:a100:3")
}
