//go:build cluster

package confine

import (
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
	"sitebox/test/guest"
	"sitebox/test/site"
)

func install(t *testing.T, g *guest.Guest) {
	g.Install(site.Binary(), "/opt/sitebox")
	g.Put(buildBurn(t), "/usr/bin/burn")
}

// quick boots a guest whose shell has the driver, and the commands of a node in /node.
func quick(t *testing.T, driver *standin.Driver, hardware ...string) *guest.Guest {
	g := guest.Quick(t, hardware...)
	install(t, g)
	files, _ := filepath.Glob(filepath.Join(driver.Dir, "*"))
	for _, file := range files {
		if filepath.Base(file) != "testdata" {
			g.Put(file, file)
		}
	}
	g.Setup = driver.Env() + "; export SITEBOX_DIR=/node PATH=/node/bin:$PATH"
	return g
}

func TestCgroupV2(t *testing.T) {
	g := quick(t, shuffled(t))
	// The agent starts alone in a cgroup, as in a container, and has to step aside for its jobs.
	g.Run(makeDevices + `; cd /sys/fs/cgroup; echo +cpuset +memory +pids >cgroup.subtree_control; mkdir own
		/opt/sitebox init --node g1 --address 127.0.0.1 && sitebox stop
		sh -c 'echo 0 >own/cgroup.procs; exec setsid /node/bin/sitebox agent' >/tmp/agent.log 2>&1 &`)
	g.Await("sitebox status | grep -o 'a cgroup.*gpus'", "a cgroup (v2) for each job, which limits cores, memory, processes, gpus")
	checkLimits(t, g.Shell, g.As("user1"))
	checkSwap(g.Shell, g.As("user1"))
	g.Await("squeue -h; ls /sys/fs/cgroup/own | grep sitebox-", "sitebox-agent")
}

// checkSwap is for a quick guest, whose disk it takes for swap.
func checkSwap(root, user site.Shell) {
	const swapped = "grep pswpout /proc/vmstat | cut -d' ' -f2"
	root.Run("mkswap /dev/nvme0n1 && swapon /dev/nvme0n1")
	run(user, "--mem=40M", "burn mem=55").said("It had 40 MB").ended(overMemory, overMemory)
	root.Expect(swapped, "0")
	root.Run("sitebox config set confine.swap_percent 100")
	defer root.Run("sitebox config set confine.swap_percent 0")
	run(user, "--mem=40M", "burn mem=55 && echo fits; burn mem=100").said("fits\n", "Detected 1 oom_kill", "It had 40 MB").ended(overMemory, overMemory)
	between(root, swapped, 15<<8, 1<<20) // pages
}

func TestUnderSystemd(t *testing.T) {
	g := guest.Debian(t)
	install(t, g)
	g.Run("/opt/sitebox init --node g1 --address 127.0.0.1")
	user := g.As("user1")

	// A job may lock memory whatever its submitter may.
	user.Setup = "ulimit -l 64"
	run(user, "--mem=200M", "ulimit -l; burn lock=32 && srun sh -c 'ulimit -l; burn lock=32 && echo locked'").printed("unlimited\nunlimited\nlocked")

	id := user.Submit("-c1 --mem=100M -o out --wrap 'srun burn until=go; burn cpus=all; srun burn cpus=all; burn mem=200'")
	user.Await("cat out", "up")
	g.Run("systemctl restart sitebox && systemctl daemon-reload")
	g.Await("sinfo -h -o %T", "mixed")
	g.Await("systemd-inhibit --list | grep -o 'Jobs are running'", "Jobs are running")
	g.Refuse("systemctl suspend --check-inhibitors=yes --dry-run", `inhibited by "sitebox"`)
	g.Expect("systemctl show -P NRestarts sitebox; touch go", "0")
	job{sh: user, id: id}.ended(overMemory, overMemory, "COMPLETED|0:0", "COMPLETED|0:0")
	if said := user.Run("cat out"); !strings.HasPrefix(said, "up\ncpus 1\ncpus 1\n") || !strings.Contains(said, "It had 100 MB") {
		t.Errorf("the job printed:\n%s", said)
	}

	// The scope goes with the agent, unless jobs keep it, and comes back if someone stops it.
	const scopes = "systemctl list-units --plain --no-legend 'sitebox*.scope' | wc -l"
	g.Run("systemctl stop sitebox")
	g.Await(scopes, "0")
	g.Run("sitebox start && sinfo && systemctl stop 'sitebox*.scope'")
	run(user, "--mem=50M", "burn mem=100").ended(overMemory, overMemory)

	// A shutdown lets the agent end its jobs before their scope goes, so they run again.
	id = user.Submit(`-o /home/user1/out --open-mode=append -D /home/user1 --wrap 'trap "echo warned; exit" TERM; echo run; sleep 600 & wait'`)
	user.Await("cat ~/out", "run")
	g.ShutDown()
	g.Boot()
	user.Await("grep -x -e run -e warned ~/out; squeue -h -o %T -j "+id, "run\nwarned\nrun\nRUNNING")

	checkUnderOwnSystemd(g)
}

// checkUnderOwnSystemd has user2 run a cluster without root, as the docs say. Debian delegates no cores to users.
func checkUnderOwnSystemd(g *guest.Guest) {
	g.Run("loginctl enable-linger user2 && systemctl start user@1001")
	user := g.As("user2")
	user.Work, user.Setup = "/home/user2", "export XDG_RUNTIME_DIR=/run/user/1001 SITEBOX_DIR=~/node PATH=~/node/bin:$PATH"
	user.Run(`/opt/sitebox init --node own --address 127.0.0.1 --port 7900 && sitebox stop &&
		systemd-run --user --unit=sitebox -E SITEBOX_DIR "$(type -P sitebox)" agent`)
	user.Await("sitebox status | grep -o 'a cgroup.*'", "a cgroup (v2) for each job, which limits memory, processes, but not cores.")
	id := user.Submit("--mem=60M -o out --wrap 'burn until=go; burn mem=100'")
	user.Await("cat out", "up")
	user.Run("systemctl --user restart sitebox")
	user.Await("sinfo -h -o %T", "mixed")
	user.Run("touch go")
	job{sh: user, id: id}.ended(overMemory, overMemory)
}
