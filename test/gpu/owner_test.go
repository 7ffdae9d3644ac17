//go:build cluster

package gpu

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// as returns the node as another user sees it.
func (n node) as(user string) node {
	other := *n.Node
	other.Shell = n.As(user)
	return node{&other}
}

func TestAnOwnerPauses(t *testing.T) {
	site.NeedUsers(t)
	t.Parallel()
	n := node{standin.New(t, standin.Machine{}).Start("--owner user1")}
	needTwoCores(n)
	owner, guest := n.as("user1"), n.as("user2")
	own, _ := owner.hold("")
	visiting, visitor := guest.hold("")

	guest.Refuse("sitebox pause", "only its owner, user1, and root")
	guest.Refuse("sitebox gpus clear", "only its owner")
	owner.Refuse("sitebox pause --for 2", "is not a length of time")
	owner.Expect("sitebox pause | head -2", fmt.Sprintf(
		"g1 takes no new jobs until `sitebox resume`: it is paused by user1.\nLeft to finish: job %s, job %s.", own, visiting))
	guest.Refuse("sitebox resume", "only its owner")
	n.Await("sinfo -h -R -o %E", "paused by user1")
	n.Expect("squeue -h -o %T", "RUNNING\nRUNNING")

	owner.Expect("sitebox pause --now | tail -2", fmt.Sprintf("Requeued: job %s.\nLeft to finish: job %s.", visiting, own))
	n.awaitJob(visiting, "PENDING")
	if site.Alive(visitor) {
		t.Error("the guest still runs")
	}
	n.Expect("grep -o 'user1 has.*' slurm-"+visiting+".out", "user1 has taken g1 back")
	n.Restart("")
	n.waits("")
	n.Expect("squeue -h -t R -o %i", own)

	owner.Expect("sitebox resume", "g1 is not paused.")
	n.awaitJob(visiting, "RUNNING")
}

func TestAPauseEndsByItself(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(1)})
	const children = `for p in $(cat /proc/$(cat "$SITEBOX_DIR/agent.pid")/task/*/children); do cat /proc/$p/comm; done | grep -vx nursery | wc -l`
	n.Expect(children, "1")
	n.Run("sitebox pause --for 1h")
	job := n.waits("")
	n.Await(children, "0") // it has let go of the driver
	n.Run("sitebox pause --for 1s")
	n.awaitJob(job, "COMPLETED")
}

func TestWhatIsKeptAndWhatIsDeclared(t *testing.T) {
	n := start(t, standin.Machine{Cards: standin.A100s(2)})
	needTwoCores(n)
	h := n.readings().Hardware
	n.Restart(`s/^keep_cores.*/keep_cores = 1/; s/^keep_memory.*/keep_memory = "1G"/; s/^keep_gpus.*/keep_gpus = [0]/` + "\n$a[resources]\\nfpga = 2")
	n.awaitState(0, "kept for the owner")
	n.Expect("srun -Q --exclusive --mem=0 --gres=gpu:1,fpga:2 sh -c 'echo $SLURM_CPUS_ON_NODE $SLURM_STEP_GPUS'", fmt.Sprint(h.CPUs()-h.ThreadsPerCore, " 1"))
	for _, tooMuch := range []string{"--gpus=2", fmt.Sprint("-c", h.CPUs()), fmt.Sprint("--mem=", h.Memory-1000), "--gres=fpga:3"} {
		n.Refuse("srun -Q --immediate=1 " + tooMuch + " true")
	}
	n.Run(fmt.Sprintf("srun -Q --mem=%d true", h.Memory-1024))
}

func TestLendingHours(t *testing.T) {
	site.NeedUsers(t)
	n := start(t, standin.Machine{})
	job, _ := n.as("user2").hold("")
	later := time.Now().UTC().AddDate(0, 0, 3).Weekday()
	n.Restart(fmt.Sprintf(`s/^hours.*/hours = ["%s"]/`, later))
	n.Await("sinfo -h -R -o %E", "outside its lending hours")
	if said := n.Run("sitebox resume"); !strings.Contains(said, "until "+later.String()[:3]) || !strings.Contains(said, "00:00") {
		t.Errorf("resume said: %s", said)
	}
	n.Expect("squeue -h -o %T", "RUNNING")
	n.Restart("s/^evict.*/evict = true/")
	n.awaitJob(job, "PENDING")
	n.Restart(`s/^hours.*/hours = ["Mon-Sun"]/`)
	n.awaitJob(job, "RUNNING")
}

func TestJobsKeepTheMachineAwake(t *testing.T) {
	site.NeedUsers(t) // which means a mount namespace of our own
	t.Parallel()
	d := standin.New(t, standin.Machine{})
	const inhibit = "#!/bin/sh\necho \"$@\" >\"$0.held\"; shift 4; \"$@\"; : >\"$0.held\"\n"
	if err := os.WriteFile(d.Dir+"/systemd-inhibit", []byte(inhibit), 0o755); err != nil {
		t.Fatal(err)
	}
	n := node{d.Start("")}
	n.restartAfter("mount -t tmpfs none /run; mkdir /run/dbus; touch /run/dbus/system_bus_socket")
	held := "cat " + d.Dir + "/systemd-inhibit.held"
	n.Refuse(held)
	job, _ := n.hold("")
	n.Await(held, "--what=sleep --mode=block --who=sitebox --why=Jobs are running cat")
	n.Run("scancel " + job)
	n.Await(held, "")
}

func TestAPauseRequeuesAJobOfSeveralNodes(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	job := s.Submit("-w n2,n3 --wrap 'echo begun; sleep 600'")
	s.Await("cat slurm-"+job+".out", "begun")
	s.On("n3").Expect("sitebox pause --now | tail -1", "Requeued: job "+job+".")
	s.Await("sacct -nDXP -o state -j "+job+" | head -1", "PREEMPTED")
	s.Await("squeue -h -o %T", "PENDING")
	s.On("n3").Expect("sitebox gpus | tail -1 | xargs; sinfo -h -n n3 -o %f", "1 a100 - 40960M 0M 0% - - in service\namd")
}
