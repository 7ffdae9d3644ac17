//go:build cluster

package life

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/node/home"
	"sitebox/sched/state"
	"sitebox/test/site"
)

func TestADataDirectoryOfEachFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= max(state.Version, home.Version); format++ {
		stored, _ := filepath.Abs(fmt.Sprintf("testdata/format-%d.tar.gz", format))
		work := site.TempDir(t)
		on := func(node string) site.Shell {
			shell := site.Shell{T: t, Work: work, Setup: fmt.Sprintf("export SITEBOX_DIR=$PWD/%s PATH=$PWD/old/bin:%s:$PATH", node, filepath.Dir(site.Binary()))}
			t.Cleanup(func() { _, _ = shell.Try("sitebox stop --jobs") })
			return shell
		}
		old := on("old")
		old.Run("mkdir old; tar -xf " + stored + " -C old; sed -i 's/^port = 17817/port = " + strings.Fields(here(t))[3] + "/' old/node.toml; sitebox start")
		old.Await("squeue -h -S i -o '%j %r %l'", "early JobHeldUser 3-00:00:00\nafter Dependency 3-00:00:00")
		old.Expect("sitebox config get cluster; sitebox config get licenses.matlab; scontrol show node old | grep -o Comment=kept", "stored\n2\nComment=kept")
		const past = "sacct -nP -a -S 2000-01-01 --name past,stepped -o JobName,State | sort | uniq -c | xargs"
		old.Expect(past, "7 batch|COMPLETED 6 batch|FAILED 6 past|COMPLETED 6 past|FAILED 1 stepped|COMPLETED 1 true|COMPLETED")
		old.Expect("squeue -h -n early -o '%a %q'; sacct -nPX -a -S 2000-01-01 --name stepped -o Account,QOS", "physics urgent\nphysics|urgent")
		old.Expect("sacctmgr -nP show qos urgent format=Priority; sacctmgr -nP show assoc account=physics format=User,GrpTRES,Share", "10\n|cpu=64|3\nroot||1")
		old.Expect("scontrol show reservation lab | grep -o -e Duration=03:00:00 -e WEEKLY -e Accounts=physics", "Duration=03:00:00\nWEEKLY\nAccounts=physics")
		if os.Geteuid() != 0 {
			t.Skip("the stored cluster and its jobs are root's")
		}
		on("new").Run("sitebox join " + old.Run("sitebox token") + " --node new" + here(t))
		old.Run("scontrol release 1")
		old.Await("sacct -nPX -S 2000-01-01 --name early,after -o ExitCode | sort | xargs", "7:0 8:0 9:0")
		awaitAgreement(old, 2)
	}
}
