//go:build cluster

package gpu

import (
	"fmt"
	"maps"
	"os/user"
	"runtime"
	"testing"

	"sitebox/internal/api"
	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

func needTwoCores(n node) {
	if h := n.readings().Hardware; h.CPUs() < 2*h.ThreadsPerCore {
		n.T.Skipf("two jobs cannot run on %d CPUs", runtime.NumCPU())
	}
}

func TestAForeignProcess(t *testing.T) {
	python, xorg, remote := stranger(t, "python"), stranger(t, "Xorg"), stranger(t, "gnome-remote-desktop-daemon")
	cards := standin.A100s(2)
	cards[0].Processes = []standin.Process{computes(python, 9000)}
	cards[1].Processes = []standin.Process{{PID: xorg, Memory: 1700, Kind: "G"}, computes(remote, 200)}
	n := start(t, standin.Machine{Cards: cards})
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	holder := fmt.Sprintf("%s (python, pid %d)", me.Username, python)
	n.awaitState(0, "taken by "+holder)
	n.awaitState(1, "in service; 2048M used outside jobs")
	n.Await("sitebox status | grep -c 'GPU 0 .* outside the scheduler.* "+me.Username+"'", "1")
	if got := n.given("--gpus=1"); got != "1" {
		t.Errorf("a job got GPU %s", got)
	}
	both, large := n.waits("--gpus=2"), n.waits("--gres=gpumem:39G")
	if !site.Alive(python) {
		t.Error("the process was ended")
	}
	n.Change(func(m *standin.Machine) { m.Cards[0].Processes = nil })
	n.awaitJob(both, "COMPLETED")
	n.awaitJob(large, "COMPLETED")
}

func TestADriverWithLongerRecordsOfProcesses(t *testing.T) {
	first, second := stranger(t, "python"), stranger(t, "python")
	cards := standin.A100s(1)
	cards[0].Processes = []standin.Process{computes(first, 1000), computes(second, 2000)}
	n := start(t, standin.Machine{Wide: true, Cards: cards})
	n.awaitReading("both processes are listed as they are", func(r api.Readings) bool {
		used := map[int]api.MiB{}
		for _, gpu := range r.GPUs {
			for _, p := range gpu.Processes {
				used[p.PID] = p.Memory
			}
		}
		return maps.Equal(used, map[int]api.MiB{first: 1000, second: 2000})
	})
}

func TestStraysAreEndedWhereTheNodeSaysSo(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(3)})
	n.Restart("s/^end_strays.*/end_strays = true/; s/^keep_gpus.*/keep_gpus = [2]/")
	job, inJob := n.hold("--gpus=1")
	stray, xorg, owners := stranger(t, "python"), stranger(t, "Xorg"), stranger(t, "python")
	n.Change(func(m *standin.Machine) {
		m.Cards[0].Processes = []standin.Process{computes(inJob, 500), {PID: xorg, Memory: 4, Kind: "G"}}
		m.Cards[1].Processes = []standin.Process{computes(stray, 500)}
		m.Cards[2].Processes = []standin.Process{computes(owners, 500)}
	})
	site.Eventually(t, "the stray is ended", func() bool { return !site.Alive(stray) })
	n.Change(func(m *standin.Machine) { m.Cards[1].Processes = nil })
	n.awaitState(1, "in service")
	if !site.Alive(inJob) || !site.Alive(xorg) || !site.Alive(owners) {
		t.Errorf("alive: job %s %t, Xorg %t, the owner's %t", job, site.Alive(inJob), site.Alive(xorg), site.Alive(owners))
	}
}

func TestAJobOverItsShare(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(1)})
	needTwoCores(n)
	n.Run("sitebox config set kill_wait 2m")
	greedy, greedyPID := n.hold("--gres=gpumem:8G --export=ALL,DEAF=1")
	modest, modestPID := n.hold("--gres=gpumem:8G")
	use := func(memory int) {
		n.Change(func(m *standin.Machine) {
			m.Cards[0].Processes = []standin.Process{computes(greedyPID, memory), computes(modestPID, 8192)}
		})
	}
	use(8000)
	n.awaitReading("both jobs use the GPU", func(r api.Readings) bool { return len(r.GPUs[0].Processes) == 2 })
	n.Expect("sitebox gpus | grep -o 'in service.*'", fmt.Sprintf("in service; held by job %s %s", greedy, modest))
	use(9216)
	n.awaitJob(greedy, "OUT_OF_MEMORY")
	n.Expect("grep -o 'the job used.*is 8G' slurm-"+greedy+".out", "the job used 9G of GPU memory, and its share is 8G")
	n.Expect("squeue -h -o %T -j "+modest, "RUNNING")
}

func TestAHeldGPUThatIsIdle(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(2)})
	n.hold("--gpus=1")
	n.awaitReading("the held GPU is idle, and the free one is not", func(r api.Readings) bool { return r.GPUs[0].Idle > 0 && r.GPUs[1].Idle == 0 })
	n.Change(func(m *standin.Machine) { m.Cards[0].Load = 90 })
	n.awaitReading("it is busy", func(r api.Readings) bool { return r.GPUs[0].Load == 90 && r.GPUs[0].Idle == 0 })
}

func TestTheCheckAgainstHardware(t *testing.T) {
	cards := shuffled()[:2]
	cards[0].Split(7)
	n := start(t, standin.Machine{Cards: cards})
	needTwoCores(n)
	n.Run("sitebox gpus check >said")
	n.Expect("grep -c '^ok.*CUDA shows' said; tail -1 said", "2\nPassed on g1, with driver 550.54.15.")

	n.Run(fmt.Sprintf("sed -i s/24564/24000/ '%s/nvidia-smi.csv'", n.Dir))
	n.Refuse("sitebox gpus check", "FAIL  GPU 0", "nvidia-smi says NVIDIA GeForce RTX 4090 with 24000M")
	n.Change(func(m *standin.Machine) { m.Backwards = true })
	n.Refuse("sitebox gpus check", "FAIL  job", standin.UUID(2)+", and CUDA shows it 00000005")
}

func TestTheCheckTriesTheOtherGPUs(t *testing.T) {
	site.NeedUsers(t) // which means root, and mount namespaces
	n := start(t, standin.Machine{Cards: shuffled()[:2]})
	needTwoCores(n)
	const devices = `mkdir -p dev; mount -t tmpfs none dev; cp -a /dev/{null,zero,urandom,fd,stdin,stdout,stderr} dev
		for n in 3 4; do %s; done; mount --move dev /dev`
	n.restartAfter(fmt.Sprintf(devices, "mknod -m 666 dev/nvidia$n c 60 $n")) // a major number that no driver has
	n.Expect("sitebox gpus check >said; grep -c '^ok.*can open no other' said; tail -1 said", "2\nPassed on g1, with driver 550.54.15.")
	n.restartAfter(fmt.Sprintf(devices, "touch dev/nvidia$n")) // which no cgroup can deny
	n.Refuse("sitebox gpus check", "has GPU 0, and can open /dev/nvidia3 too")
}
