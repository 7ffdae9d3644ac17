//go:build cluster

// Package release tests what the release's script builds, and the .deb under real systemd.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/guest"
	"sitebox/test/site"
)

// built returns a shell in a directory where dist has the release: the one in $SITEBOX_RELEASE, or else a new one.
func built(t *testing.T) site.Shell {
	site.Need(t, "bash", "readelf", "dpkg-deb", "rpm", "man", "zsh", "fish")
	shell := site.Shell{T: t, Work: t.TempDir(), Setup: "set -eo pipefail"}
	if dir := os.Getenv("SITEBOX_RELEASE"); dir != "" {
		shell.Run("ln -s '" + dir + "' dist")
		return shell
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("SITEBOX_TEST_PREFIX"), "bin/nfpm")); err != nil {
		t.Skip("set SITEBOX_TEST_PREFIX, and run internal/release/build --tools")
	}
	if said, err := exec.Command("../../internal/release/build", filepath.Join(shell.Work, "dist")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return shell
}

func TestRelease(t *testing.T) {
	shell := built(t)
	for name, test := range map[string]func(*testing.T, site.Shell){
		"contents": checkContents, "rpm on an old glibc": checkRPM, "systemd": checkUnderSystemd,
	} {
		t.Run(name, func(t *testing.T) {
			shell.T = t
			test(t, shell)
		})
	}
}

func checkContents(_ *testing.T, shell site.Shell) {
	shell.Run("mkdir tree; tar -xf dist/*.tar.gz -C tree --strip-components=1; cd dist; sha256sum -c SHA256SUMS")
	shell.Expect("readelf -V tree/bin/sitebox | grep -o 'GLIBC_2\\.[0-9]*' | awk -F. '$2 > 28 { new++ } END { print (NR > 0), new + 0 }'", "1 0")
	shell.Expect("LD_BIND_NOW=1 tree/bin/sitebox sbatch --version", "slurm 23.11.0")
	const parts = " | grep -cE '(usr/bin/.+|man1/sitebox(-sbatch)?.1.gz|completions/sitebox|/_sitebox|/sitebox.fish|docs/operating.md)$'"
	shell.Expect("rpm -qlp dist/*.rpm"+parts+"; dpkg-deb -c dist/*.deb | awk '{ print $6 }'"+parts, "7\n7")
	shell.Expect("rpm -qp --scripts dist/*.rpm | grep -c /usr/bin/sitebox", "2")

	shell.Expect("for page in tree/share/man/man1/*; do man --warnings -l $page 2>&1 >/dev/null; done", "")
	shell.Expect("MANWIDTH=200 man -l tree/share/man/man1/sitebox-join.1.gz | grep -A1 -e --submit-only | xargs",
		"--submit-only run no jobs here and keep no state, as suits a laptop or a login node")
	shell.Expect(`. tree/share/bash-completion/completions/sitebox
		COMP_WORDS=(sitebox unins) COMP_CWORD=1; _sitebox sitebox unins; echo "${COMPREPLY[@]}"
		_sitebox sbatch --job-n; echo "${COMPREPLY[@]}"`, "uninstall\n--job-name=")
	shell.Expect(`HOME=$PWD fish -N -c 'set fish_function_path $__fish_data_dir/functions; source tree/share/fish/vendor_completions.d/sitebox.fish
		complete -C "sitebox sbatch --job-n"' | cut -f1`, "--job-name")
	shell.Expect(`zsh -fc 'fpath=(tree/share/zsh/site-functions); autoload _sitebox; _describe() { print -l -- $choices }
		words=(sbatch --j) PREFIX=--j; _sitebox' | grep -o '^--job-name:'`, "--job-name:")
}

func checkRPM(t *testing.T, shell site.Shell) {
	site.Need(t, "busybox", "unshare", "ip")
	prefix := os.Getenv("SITEBOX_TEST_PREFIX")
	sysroots, _ := filepath.Glob(prefix + "/glibc/*/sysroot")
	if len(sysroots) == 0 || os.Geteuid() != 0 {
		t.Skip("it needs root, and conda-forge's sysroot_linux-64=2.28 in $SITEBOX_TEST_PREFIX/glibc")
	}
	script, _ := filepath.Abs("testdata/rpm.sh")
	shell.Expect("PATH=$PATH:"+prefix+"/bin timeout -s KILL 600 unshare --mount --net --pid --kill-child "+script+" "+sysroots[0], `glibc >= 2.28 is needed
libc-2.28.so
a job and its step ran
the agent is the new binary
COMPLETED began ended
/var/lib/sitebox/node.toml`)
}

func checkUnderSystemd(t *testing.T, shell site.Shell) {
	g := guest.Debian(t)
	shell.Run(`dpkg-deb -R dist/*.deb next
		echo a later release >>next/usr/bin/sitebox; sed -i '/^Version:/s/$/.1/' next/DEBIAN/control; dpkg-deb -Znone -b next next.deb`)
	deb, _ := filepath.Glob(filepath.Join(shell.Work, "dist/*.deb"))
	g.Put(deb[0], "/root/first.deb")
	g.Put(filepath.Join(shell.Work, "next.deb"), "/root/next.deb")
	const second = "SITEBOX_DIR=/srv/second "
	said := g.Run("dpkg -i /root/first.deb && sitebox init --address 127.0.0.1 && " +
		second + "sitebox join $(sitebox token) --node second --address 127.0.0.1 --port 7818")
	if !strings.Contains(said, "/etc/systemd/system/sitebox.service") || !strings.Contains(said, "second takes jobs") {
		t.Errorf("setting up said:\n%s", said)
	}
	g.Expect("systemctl is-active sitebox; readlink /usr/local/bin/sbatch", "active\n/usr/bin/sitebox")

	t.Log("a job outlives an upgrade of the package")
	user := g.As("user1")
	job := user.Submit("-w guest --mem=50 -o /tmp/out --wrap 'echo began; until [ -e /tmp/go ]; do sleep 1; done; echo ended'")
	g.Await("cat /tmp/out", "began")
	g.Run("dpkg -i /root/next.deb && cmp /usr/bin/sitebox /proc/$(systemctl show -P MainPID sitebox)/exe && touch /tmp/go")
	g.Await("sacct -nPXD -o State -j "+job+"; cat /tmp/out", "COMPLETED\nbegan\nended")

	t.Log("the vote is passed on before the machine sleeps")
	g.Expect("systemd-run -qP -p Requires=sleep.target -p After=sleep.target sh -c "+
		`'for n in $(seq 100); do sitebox status --json | grep -q "\"scheduler\": *\"second\"" && exec echo passed; sleep 1; done'`, "passed")

	t.Log("the queue outlives a power cut")
	running := user.Submit("-w guest --mem=50 -o /dev/null --wrap 'sleep 10000'")
	g.Await("squeue -h -o %T", "RUNNING")
	user.Run("for n in $(seq 5); do sbatch -Q -H --wrap true || exit; done")
	g.PowerCut()
	g.Boot()
	g.Run(second + "sitebox start")
	g.Await("squeue -h -t PD -o %r | grep -c JobHeldUser; sacct -nPXD -o State -j "+running, "5\nNODE_FAIL\nRUNNING")

	t.Log("removing the package keeps the node")
	g.Expect("dpkg -r sitebox >/dev/null; ls /usr/local/bin /etc/systemd/system /etc/profile.d | grep -c -e sitebox -e sbatch; ls /var/lib/sitebox/node.toml",
		"0\n/var/lib/sitebox/node.toml")
}
