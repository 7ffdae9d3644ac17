//go:build cluster

// Package gpu tests real agents on machines with GPUs and owners. The agents open a stand-in for NVIDIA's library.
package gpu

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

type node struct{ *standin.Node }

func start(t *testing.T, m standin.Machine, without ...string) node {
	t.Parallel()
	return node{standin.New(t, m, without...).Start("")}
}

func (n node) readings() api.Readings {
	n.T.Helper()
	agent := client.New(sitedir.Dir(n.Home))
	defer agent.Close()
	r, err := api.ReadGPUs.Call(context.Background(), agent, wire.None{})
	if err != nil {
		n.T.Fatal(err)
	}
	return r
}

// awaitState waits until what `sitebox gpus` says of a GPU begins so.
func (n node) awaitState(index int, want string) {
	n.T.Helper()
	n.Await(fmt.Sprintf(`sitebox gpus | sed -nE 's/^%d +([^ ]+ +){7}//p' | cut -c-%d`, index, len(want)), want)
}

func (n node) awaitJob(id, state string) {
	n.T.Helper()
	n.Await("squeue -h -t all -o %T -j "+id, state)
}

// hold runs a job until it is cancelled, and returns its id and that of a process in it. With DEAF set, it ignores SIGTERM.
func (n node) hold(options string) (id string, pid int) {
	n.T.Helper()
	id = n.Submit("--mem=50 " + options + ` --wrap '[ "$DEAF" ] && trap "" TERM; sleep 600 & echo $! >pid.$SLURM_JOB_ID; wait'`)
	n.Await(fmt.Sprintf("test -s pid.%s && echo begun", id), "begun")
	pid, _ = strconv.Atoi(n.Run("cat pid." + id))
	return id, pid
}

// waits submits a job that must not start, and returns once the scheduler has considered it.
func (n node) waits(options string) (id string) {
	n.T.Helper()
	id = n.Submit("--mem=50 " + options + " --wrap true")
	n.Await("squeue -h -o '%T %r' -j "+id+" | sed -E 's/ None$/ unconsidered/; s/^PENDING [^u].*/waits/'", "waits")
	return id
}

// given returns the indices of the GPUs that a job gets.
func (n node) given(options string) string {
	n.T.Helper()
	return n.Run("sbatch -Q -W --mem=50 -o given " + options + " --wrap 'echo $SLURM_JOB_GPUS' >/dev/null && cat given")
}

// restartAfter restarts the agent in a mount namespace of its own, which a script sets up.
func (n node) restartAfter(script string) {
	n.T.Helper()
	private := n.Shell
	private.Wrap = func(program string, args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--mount", program}, args...)...)
	}
	private.Run("set -e; sitebox stop\n" + script + "\nsitebox start")
}

// stranger starts a process by that name outside any job.
func stranger(t *testing.T, name string) (pid int) {
	sleep, err := exec.LookPath("sleep")
	link := filepath.Join(t.TempDir(), name)
	if err == nil {
		err = os.Symlink(sleep, link)
	}
	cmd := exec.Command(link, "600")
	if cmd.Args[0] = "sleep"; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

func computes(pid, memory int) standin.Process {
	return standin.Process{PID: pid, Memory: memory, Kind: "C"}
}

func (n node) awaitReading(what string, holds func(api.Readings) bool) {
	n.T.Helper()
	site.Eventually(n.T, what, func() bool { return holds(n.readings()) })
}
