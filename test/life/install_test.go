//go:build cluster

package life

import (
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

func TestUninstallUndoesInitAndSparesAnotherSlurm(t *testing.T) {
	t.Parallel()
	m := lab.New(t).Add("ash")
	m.Run("for dir in /usr/local/bin /var/lib /run; do mount -t tmpfs -o mode=755 own $dir; done")
	root := m.Shell
	root.Setup = "export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:" + filepath.Dir(site.Binary())
	t.Cleanup(func() { _, _ = root.Try("sitebox stop --jobs") })
	root.Run("echo theirs >/usr/local/bin/qsub; ln -s /not/mounted/qstat /usr/local/bin; echo '# mine' >>/etc/bash.bashrc; chmod 664 /etc/bash.bashrc")
	const survey = "find /etc /usr/local/bin /var/lib ! -type d -printf '%p %m %s %l\\n' | sort"
	root.Run(survey + " >before")

	said := root.Run("sitebox init")
	for _, want := range []string{"Installed /usr/local/bin/sitebox.", "modulecmd", "/etc/bash.bashrc", "/usr/local/bin/qsub, /usr/local/bin/qstat"} {
		if !strings.Contains(said, want) {
			t.Errorf("init does not say %q:\n%s", want, said)
		}
	}
	root.Expect("sitebox sbatch -Q --wait -o out --wrap 'echo ran'; cat out; readlink /usr/local/bin/modulecmd; sitebox restart", "ran\nsitebox")
	root.Refuse("sitebox uninstall", "the last node", "sitebox backup")
	said = root.Run("sitebox uninstall --force")
	for _, want := range []string{"Took sitebox's line out of /etc/bash.bashrc", "Removed the links", "Removed /usr/local/bin/sitebox.", "Removed /var/lib/sitebox."} {
		if !strings.Contains(said, want) {
			t.Errorf("uninstall does not say %q:\n%s", want, said)
		}
	}
	root.Expect(survey+" | diff before - || true", "")
}

func TestUninstallSparesWhatElseIsInTheDirectory(t *testing.T) {
	t.Parallel()
	shell := site.Shell{T: t, Work: site.TempDir(t), Setup: "export SITEBOX_DIR=$PWD PATH=" + filepath.Dir(site.Binary()) + ":$PATH"}
	t.Cleanup(func() { _, _ = shell.Try("sitebox stop --jobs") })
	shell.Run("mkdir bin; touch thesis bin/mine; sitebox init --node solo" + here(t) + "; bin/sbatch -Q --wait -o /dev/null --wrap true")
	shell.Expect("sitebox uninstall --force >/dev/null; find . -mindepth 1 | sort | xargs", "./bin ./bin/mine ./thesis")
}
