//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/netns"
	"sitebox/test/site"
)

// on returns a shell on a host that has nothing but the binary, and a Docker bridge as so many have.
func on(t *testing.T, host *netns.Host, work string) site.Shell {
	host.Run("ip link add docker0 type bridge && ip addr add 172.17.0.1/16 dev docker0 && ip link set docker0 up")
	dir := filepath.Join(site.TempDir(t), host.Name)
	shell := site.Shell{T: t, Work: work, Wrap: host.Command, Setup: fmt.Sprintf("export SITEBOX_DIR=%s PATH=%[1]s/bin:%s:$PATH", dir, filepath.Dir(site.Binary()))}
	t.Cleanup(func() {
		if _, err := os.Stat(filepath.Join(dir, "node.toml")); err == nil {
			shell.Run("sitebox stop --jobs")
		}
	})
	return shell
}

func TestThreeMachinesFormAClusterAndRunJobs(t *testing.T) {
	bridge, work := netns.NewBridge(t), site.TempDir(t)
	names := []string{"ash", "birch", "cedar"}
	var machines []site.Shell
	for i, name := range names {
		machines = append(machines, on(t, bridge.Host(name, fmt.Sprintf("10.77.0.%d/24", i+1)), work))
	}
	ash, birch, cedar := machines[0], machines[1], machines[2]
	birch.Refuse("sitebox sinfo", "sitebox init", "sitebox join")

	_, printed, _ := strings.Cut(ash.Run("sitebox init"), "sitebox join ")
	token := strings.Fields(printed)[0]
	ash.Refuse("sitebox init", "already a node")

	// Each bad token is refused with its cause, and leaves nothing in the way of a good one.
	swap := map[bool]string{true: "b", false: "a"}[token[len(token)/2] == 'a']
	birch.Refuse("sitebox join "+token[:len(token)/2]+swap+token[len(token)/2+1:], "mistyped")
	birch.Refuse("sitebox join "+token[:len(token)-6], "cut")
	expired := ash.Run("sitebox token --valid 1ms")
	birch.Await("sitebox join "+expired+" --node ash 2>&1 | grep -o -m1 expired", "expired")
	stranger := on(t, bridge.Host("stranger", "10.77.0.9/24"), work)
	foreign := stranger.Run("sitebox init >/dev/null && sitebox token && sitebox stop")
	birch.Refuse("sitebox join "+foreign, "another cluster")
	birch.Refuse("sitebox join "+token+" --node ash", "already has a node named ash", "--node")

	birch.Run("sitebox join " + token)
	if status := birch.Status(); len(status.Voters) != 1 || status.Nodes[1].Role != "copy" {
		t.Errorf("two machines should have one vote and one copy: %+v", status)
	}
	// Either of two can be stopped in good order, and the other goes on.
	for _, pair := range [][2]site.Shell{{ash, birch}, {birch, ash}} {
		pair[0].Run("sitebox stop")
		pair[1].Expect("squeue -h", "")
		pair[0].Run("sitebox start")
		pair[1].Await("sitebox status | grep -c ' idle .* copy '", "1")
	}
	cedar.Run("sitebox join " + birch.Run("sitebox token"))
	awaitVoters(cedar, "ash birch cedar")
	for i, node := range cedar.Status().Nodes {
		if want := fmt.Sprintf("10.77.0.%d:7817", i+1); node.Name != names[i] || node.Address != want {
			t.Errorf("%s is at %s; want %s at %s", node.Name, node.Address, names[i], want)
		}
	}

	cedar.Write("job.sh", "#!/bin/sh\necho $(hostname) $(ip -o -4 addr show eth0 | awk '{ print $4 }')\n")
	for i, name := range names {
		cedar.Expect(fmt.Sprintf("cat slurm-$(sbatch --parsable --wait -w %s job.sh).out", name), fmt.Sprintf("%s 10.77.0.%d/24", name, i+1))
	}
	// With no node named, each job takes whichever is free.
	cedar.Run("for n in 1 2 3; do sbatch -Q --exclusive -o /dev/null --wrap 'hostname >>taken; " + cedar.Gate("finish") + "'; done")
	cedar.Await("sort taken | xargs", "ash birch cedar")
	cedar.Write("finish", "")
	cedar.Await("squeue -h", "")
}

// With root and no SITEBOX_DIR, init installs for the whole machine. Here the machine's
// directories are empty ones of the test's own, and systemctl is a script that runs the unit's command.
func TestInitInstallsForTheWholeMachine(t *testing.T) {
	site.NeedUsers(t)
	host := netns.NewBridge(t).Host("ash", "10.77.0.1/24")
	shell := site.Shell{T: t, Work: site.TempDir(t), Wrap: host.Command}
	shell.Write("systemctl", `#!/bin/sh
echo "$*" >>/run/systemd/calls
[ "$1" != start ] || setsid -f $(sed -n 's/^ExecStart=//p' /etc/systemd/system/sitebox.service) >/dev/null 2>&1
`)
	shell.Write("machine", `set -e
cp -a /etc etc; mount --bind etc /etc; mkdir -p /etc/systemd/system
for dir in /run /var/lib /usr/local/bin; do mount -t tmpfs -o mode=755 none $dir; done
mkdir -p /run/systemd/system other
cp systemctl other/; cp systemctl other/sacct
export PATH=/usr/local/bin:$PWD/other:/usr/bin:/bin
`+site.Binary()+` init >said
trap 'sitebox stop --jobs' EXIT
grep -o "Left .*other/sacct" said | cut -c1-4
ls /usr/local/bin/sacct 2>/dev/null || echo not hidden
readlink /usr/local/bin/modulecmd
cat /run/systemd/calls
setpriv --reuid=user1 --regid=user1 --init-groups env HOME=/home/user1 bash -lc 'sitebox sbatch -Q --wait -o out --wrap "id -un"; type -t module'
cat out
`)
	shell.Expect("unshare --mount bash machine", "Left\nnot hidden\nsitebox\ndaemon-reload\nenable sitebox.service\nenable sitebox-sleep.service\nstart sitebox.service\nfunction\nuser1")
}

// A scheduler that is cut off logs entries that never commit. It must drop them when
// it is back, even if every log has been compacted to nothing, and be of use as a voter again.
func TestASchedulerThatWasCutOffVotesAgain(t *testing.T) {
	bridge, work := netns.NewBridge(t), site.TempDir(t)
	ashHost, birchHost := bridge.Host("ash", "10.77.0.1/24"), bridge.Host("birch", "10.77.0.2/24")
	ash, birch, cedar := on(t, ashHost, work), on(t, birchHost, work), on(t, bridge.Host("cedar", "10.77.0.3/24"), work)
	token := ash.Run("sitebox init >/dev/null && sitebox config set keep_ended 1s && sitebox token")
	birch.Run("sitebox join " + token)
	cedar.Run("sitebox join " + token)
	ash.Run("SECRET=hunter2 sbatch -Q --wait -o /dev/null --wrap true")
	for _, shell := range []site.Shell{ash, birch, cedar} {
		shell.Await(`grep -rl hunter2 "$SITEBOX_DIR/private" | wc -l`, "0")
	}
	if ash.Status().Scheduler != "ash" { // a busy machine has brought on an election
		ash.Run("sitebox config set pinned_voters ash")
		awaitVoters(ash, "ash")
		ash.Run(`sitebox config set pinned_voters ""`)
		awaitVoters(ash, "ash birch cedar")
	}
	bridge.Cut(ashHost)
	ash.Refuse("sbatch --hold -J never --wrap true", "Unable to contact")
	kept := cedar.Submit("--hold -J kept --wrap true")
	bridge.Mend(ashHost)
	ash.Await("squeue -h -o %i", kept)
	birchHost.Kill()
	ash.Submit("--hold -J later --wrap true")
	cedar.Expect("squeue -h -S i -o %j", "kept\nlater")
}
