//go:build cluster

package confine

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// twoSockets has CPUs 0-3 in one socket and NUMA node, and 4-7 in another. Each pair is a core.
// The bridge at 0000:10:00.0, where the first of the stand-in GPUs says that it is, is near the second socket, and that at 20 near the first.
const twoSockets = `-cpu Nehalem -smp 8,sockets=2,cores=2,threads=2
	-object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-3,memdev=m0
	-object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=4-7,memdev=m1
	-device pxb,id=b1,bus=pci.0,bus_nr=0x10,numa_node=1 -device pxb,id=b0,bus=pci.0,bus_nr=0x20,numa_node=0`

const mountV1 = `cd /sys/fs; umount cgroup; mount -t tmpfs -o mode=755 cgroup cgroup
	for c in cpuset memory pids devices freezer; do mkdir cgroup/$c; mount -t cgroup -o $c $c cgroup/$c; done`

// where prints a task's rank, its CPUs and, after a slash, any GPUs.
const where = `#!/bin/sh
while read -r key cpus; do
  [ "$key" != Cpus_allowed_list: ] || echo "${SLURM_PROCID:-0} $cpus${SLURM_STEP_GPUS:+/$SLURM_STEP_GPUS}"
done </proc/$$/status
`

func TestTwoSocketsUnderCgroupV1(t *testing.T) {
	g := quick(t, standin.New(t, standin.Machine{Cards: standin.A100s(2)}), strings.Fields(twoSockets)...)
	g.Write("/usr/bin/where", where)
	g.Write("/usr/bin/ranks", "#!/bin/sh\nsrun -Q \"$@\" where | sort -n | cut -d' ' -f2 | xargs\n")
	g.Run(makeDevices + "; " + mountV1 + "; /opt/sitebox init --node g1 --address 127.0.0.1")
	g.Await("sinfo -h -o '%z %G'; sitebox status | grep -o 'a cgroup.*gpus'",
		"2:2:2 gpu:a100:2\na cgroup (v1) for each job, which limits cores, memory, processes, gpus")
	user := g.As("user1")
	user.Part("placement", func() { checkPlacement(user) })
	user.Part("binding", func() { checkBinding(user) })
	user.Part("clock rates", func() { checkRates(g.Shell, user) })
	user.Part("swap", func() { checkSwap(g.Shell, user) })
}

// cases are options of srun, each with what where prints for its tasks, in order.
type cases [][2]string

// check has them run in one script, made by a format for each.
func (all cases) check(t testing.TB, format string, run func(script string) string) {
	t.Helper()
	var script strings.Builder
	for _, c := range all {
		fmt.Fprintf(&script, format+"\n", c[0])
	}
	said := strings.Split(run(script.String()), "\n")
	if len(said) != len(all) {
		t.Fatalf("the cases printed:\n%s", strings.Join(said, "\n"))
	}
	for i, c := range all {
		if said[i] != c[1] {
			t.Errorf("srun %s gave the tasks %s, want %s", c[0], said[i], c[1])
		}
	}
}

// checkPlacement runs a job for each case, on an empty machine.
func checkPlacement(user site.Shell) {
	cases{
		{"-c3", "0-3"},
		{"-n2 --hint=multithread", "0 1"},
		{"-c2 --hint=nomultithread", "0,2"},
		{"-n2 --hint=compute_bound", "0 2"},
		{"-n2 --hint=memory_bound", "0 4"},
		{"-n2 --ntasks-per-core=1", "0-1 2-3"},
		{"-n2 --ntasks-per-socket=1", "0-1 4-5"},
		{"-N1 -B 2:2:1", "0 4 2 6"},
		{"--gpus=1 -c2", "4-5/0"},
		{"-n2 -c4 --gpus-per-task=1", "0-3/1 4-7/0"},
	}.check(user.T, "ranks %s; while squeue -h | grep -q .; do sleep 0.1; done", user.Run)
	user.Expect("srun -Q -n2 --ntasks-per-socket=1 sh -c 'echo $SLURM_CPU_BIND_LIST'", "0x3,0x30\n0x3,0x30")
	user.Refuse("srun -B 4 true", "Requested node configuration is not available")
}

// checkBinding runs a step for each case, in a job that has the whole machine.
func checkBinding(user site.Shell) {
	cases{
		{"-n2", "0-3 4-7"},
		{"-n3", "0-7 0-7 0-7"},
		{"-n2 --cpu-bind=threads", "0 4"},
		{"-n2 --cpu-bind=cores -m block:block", "0-1 2-3"},
		{"-n3 --cpu-bind=sockets", "0-3 4-7 0-3"},
		{"-n3 --cpu-bind=ldoms", "0-3 4-7 0-3"},
		{"-n2 --cpu-bind=map_cpu:7,2", "7 2"},
		{"-n3 --hint=nomultithread", "0 4 2"},
		{"-n2 -c1 --ntasks-per-socket=1 -m block:block", "0 4"},
	}.check(user.T, "ranks --gres=none %s", func(script string) string { return run(user, "--exclusive", script).output })
}

// checkRates hides the first core's directories behind stand-ins, since an emulated CPU has no rates.
// They keep its topology, which the agent reads again now and then.
func checkRates(root, user site.Shell) {
	root.Run(`set -e; umask 022; for cpu in cpu0 cpu1; do real=/sys/devices/system/cpu/$cpu; mkdir -p /$cpu/cpufreq /$cpu/topology
		for file in physical_package_id thread_siblings_list; do cat $real/topology/$file >/$cpu/topology/$file; done; cd /$cpu/cpufreq
		echo 0 1 >related_cpus; echo powersave >scaling_governor; echo performance powersave >scaling_available_governors
		echo 800000 | tee {scaling,cpuinfo}_min_freq; echo 3000000 | tee {scaling,cpuinfo}_max_freq; mount --bind /$cpu $real; done`)
	root.Run(`cat >/usr/bin/rates <<'END'
#!/bin/sh
cd /sys/devices/system/cpu/cpu1/cpufreq; echo $(cat scaling_governor) $(cat scaling_min_freq) $(cat scaling_max_freq)
END
chmod 755 /usr/bin/rates`)
	user.Await("squeue -h", "") // so the job gets the first core
	// The second of two steps that share the core outlasts the first.
	run(user, "-n2 --cpu-freq=Performance", `rates; srun -n1 -c1 --cpu-freq=1200000 sh -c 'rates; touch one; until [ -e two ]; do sleep 0.1; done' >first &
		until [ -e one ]; do sleep 0.1; done; one=$!
		srun -n1 -c1 --cpu-freq=low-medium sh -c 'rates; touch two; until [ -e over ]; do sleep 0.1; done' >second &
		wait $one; touch over; wait; cat first second; rates`).
		printed("performance 800000 3000000\nperformance 1200000 1200000\nperformance 800000 1900000\nperformance 800000 3000000")
	user.Await("rates", "powersave 800000 3000000")
}
