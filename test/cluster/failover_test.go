//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"sitebox/test/site"
)

// stream submits jobs through some nodes, as fast as they answer. Each job notes that it ran.
type stream struct {
	stop chan struct{}
	done sync.WaitGroup

	mu  sync.Mutex
	ids []string
	// longest is the longest that one sbatch took.
	longest time.Duration
}

func startStream(s *site.Site, nodes []string) *stream {
	st := &stream{stop: make(chan struct{})}
	for _, node := range nodes {
		st.done.Go(func() {
			for {
				select {
				case <-st.stop:
					return
				default:
				}
				began := time.Now()
				id, err := s.On(node).Try(`exec sbatch --parsable -o /dev/null --mem=10 --wrap 'echo $SLURM_JOB_ID >>ran'`)
				if err != nil {
					s.T.Errorf("sbatch on %s: %v: %s", node, err, id)
					continue
				}
				st.mu.Lock()
				st.ids, st.longest = append(st.ids, id), max(st.longest, time.Since(began))
				st.mu.Unlock()
			}
		})
	}
	return st
}

// more waits until n more jobs have been acknowledged.
func (st *stream) more(t testing.TB, n int) {
	count := func() int {
		st.mu.Lock()
		defer st.mu.Unlock()
		return len(st.ids)
	}
	goal := count() + n
	site.Eventually(t, "the submissions go on", func() bool { return count() >= goal })
}

// failOver kills the scheduler amid submissions, and returns the jobs that were acknowledged and the pause that they met.
func failOver(s *site.Site) (ids []string, pause time.Duration) {
	victim := s.Status().Scheduler
	survivors := others(victim)
	st := startStream(s, survivors)
	func() {
		defer st.done.Wait()
		defer close(st.stop)
		st.more(s.T, 20)
		s.Kill(victim)
		st.more(s.T, 20)
	}()
	if heir := s.On(survivors[0]).Status().Scheduler; !slices.Contains(survivors, heir) {
		s.T.Errorf("the scheduler is %q after %s was killed", heir, victim)
	}
	return st.ids, st.longest
}

func TestTheSchedulerIsKilledAmidSubmissions(t *testing.T) {
	s := site.Start(t)
	// One job on each node runs through it all, and another ends while its agent is dead.
	var long, short, acknowledged []string
	for i, node := range site.Nodes() {
		long = append(long, s.Submit(fmt.Sprintf("-w %s -o /dev/null --wrap 'echo >>long.%[1]s; %s; exit %d'", node, s.Gate("finish"), 40+i)))
	}
	s.Await("cat long.* | wc -l", "3")
	var pauses []time.Duration
	for round := range 3 {
		victim := s.Status().Scheduler
		gate := fmt.Sprint("dead", round)
		short = append(short, s.Submit(fmt.Sprintf("-w %s -o /dev/null --wrap 'echo $$ >%s.pid; %s; exit 7'", victim, gate, s.Gate(gate))))
		s.Await("test -s "+gate+".pid && echo started", "started")
		ids, pause := failOver(s)
		acknowledged, pauses = append(acknowledged, ids...), append(pauses, pause)
		s.Write(gate, "")
		pid, _ := strconv.Atoi(s.Run("cat " + gate + ".pid"))
		site.Eventually(t, "the job has ended", func() bool { return !site.Alive(pid) })
		s.Restart()
	}
	// The middle one, so that a stall of the machine is not taken for one of the cluster.
	slices.Sort(pauses)
	if t.Logf("pauses: %v", pauses); pauses[1] >= 3*time.Second {
		t.Errorf("the pause is %s", pauses[1])
	}
	s.Write("finish", "")
	s.Await("squeue -h", "")
	slices.Sort(acknowledged)
	s.Expect("sort ran", strings.Join(acknowledged, "\n"))
	s.Expect("cat long.* | wc -l", "3")
	s.Expect("sacct -nPXD -o State,ExitCode -j "+strings.Join(slices.Concat(long, short), ","),
		"FAILED|40:0\nFAILED|41:0\nFAILED|42:0\nFAILED|7:0\nFAILED|7:0\nFAILED|7:0")
	s.Expect("sacct -nPXD -S now-1hour -E now -s CD -o JobID", strings.Join(acknowledged, "\n"))
}

// BenchmarkFailover reports the pause that submissions meet when the scheduler is killed.
func BenchmarkFailover(b *testing.B) {
	s := site.Start(b)
	var pauses []time.Duration
	for b.Loop() {
		_, pause := failOver(s)
		pauses = append(pauses, pause)
		s.Restart()
	}
	slices.Sort(pauses)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(pauses[len(pauses)/2].Seconds(), "median-s")
	b.ReportMetric(pauses[len(pauses)-1].Seconds(), "worst-s")
}

// A scheduler that hangs closes no connection, as one whose machine has lost power does not.
func TestTheSchedulerHangs(t *testing.T) {
	s := site.Start(t)
	victim := s.Status().Scheduler
	user := s.On(others(victim)[0])
	first := user.Submit("--hold --wrap true")
	pid := s.PID(victim)
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	second := user.Submit("--hold --wrap true")
	if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	// It wakes believing that it leads, and must not show the queue that it remembers.
	s.On(victim).Expect("squeue -h -S i -o %i", first+"\n"+second)
}

func TestEveryAgentIsKilled(t *testing.T) {
	s := site.Start(t)
	s.Run("sitebox config set log_entries 32") // so that the restart is from a snapshot and a log
	s.Run("sbatch -Q --wait -a 1-40 -o /dev/null --mem=10 --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2))'; true")
	site.Eventually(t, "there is a snapshot", func() bool { return hasSnapshot(s, "n1") })
	running := s.Submit(fmt.Sprintf("-w n2 -o out --wrap 'echo once; %s; exit 3'", s.Gate("finish")))
	s.Await("cat out", "once")
	s.Submit("--hold -J held -o held.out --wrap 'echo $SECRET' --export=ALL,SECRET=kept")
	last := s.Submit("-d afternotok:" + running + " -J next -o next.out --wrap 'echo next'")
	const picture = "squeue -h -S i -o '%i %j %T %r %N %V'; sacct -nP -S now-1hour -o JobID,State,ExitCode,Submit,Start,End,NodeList"
	s.Await("sacct -nP -o State -j "+running+".batch", "RUNNING")
	before := s.Run(picture)

	s.Kill(site.Nodes()...)
	s.Refuse("squeue", "Unable to contact slurm controller", "is not running")
	s.Restart()
	for _, node := range site.Nodes() {
		s.On(node).Expect(picture, before)
	}
	if id := s.Submit("--hold --wrap true"); id <= last {
		t.Errorf("job id %s comes after %s", id, last)
	}
	s.Write("finish", "")
	s.Run("scontrol release name=held")
	s.Await("cat out next.out held.out", "once\nnext\nkept")
	s.Expect("sacct -nPXD -o State,ExitCode -j "+running, "FAILED|3:0")
}

func hasSnapshot(s *site.Site, node string) bool {
	found, _ := filepath.Glob(filepath.Join(s.Dir, node, "private/replica/snapshots/*[0-9]/state.bin"))
	return len(found) > 0
}

func TestWithoutAMajorityCommandsFailAndSayWhy(t *testing.T) {
	s := site.Start(t)
	job := s.Submit(fmt.Sprintf("-w n1 -o out --wrap 'echo begun; %s; echo ended'", s.Gate("finish")))
	s.Await("cat out", "begun")
	s.Kill("n2", "n3")
	s.Await("sitebox status | grep -o 'n2, n3 cannot be reached'", "n2, n3 cannot be reached")
	var commands sync.WaitGroup
	for _, command := range []string{"squeue", "sacct", "sinfo", "sbatch --wrap true"} {
		commands.Go(func() { s.Refuse(command, "Unable to contact slurm controller", "n2, n3 cannot be reached") })
	}
	commands.Wait()
	if status := s.Status(); status.Scheduler != "" || len(status.Nodes) != 3 {
		t.Errorf("the status is %+v", status)
	}
	s.Write("finish", "")
	s.Await("cat out", "begun\nended")
	s.Restart()
	s.Await("sacct -nPXD -S now-1hour -o JobID,State", job+"|COMPLETED")
}

func TestANodeThatStaysAwayLosesItsJobs(t *testing.T) {
	s := site.Start(t)
	s.Run("sitebox config set node_timeout 2s")
	script := "echo $SLURMD_NODENAME $$ >>$SLURM_JOB_NAME; " + s.Gate("finish")
	moved := s.Submit("-J moved -C intel -o /dev/null --wrap '" + script + "'")
	pinned := s.Submit("-J pinned -w n1 -o /dev/null --wrap '" + script + "'")
	once := s.Submit("-J once -w n1 --no-requeue -o /dev/null --wrap '" + script + "'")
	s.Await("cat moved pinned once | cut -d' ' -f1 | xargs", "n1 n1 n1")
	s.Kill("n1")
	n2 := s.On("n2")
	n2.Await("squeue -h -t all -S i -o '%j %T %N' | cut -d' ' -f1,2", "moved RUNNING\npinned PENDING\nonce NODE_FAIL")
	n2.Expect("sinfo -h -n n1 -o '%T %E'", "down* Not responding")
	n2.Run("sitebox config set node_timeout 30m")

	// When it is back, the attempt that has been replaced is killed, and the one that has not is taken back.
	s.Restart()
	stale, _ := strconv.Atoi(s.Run("head -n1 moved | cut -d' ' -f2"))
	site.Eventually(t, "the replaced attempt is dead", func() bool { return !site.Alive(stale) })
	s.Write("finish", "")
	s.Await("squeue -h", "")
	s.Expect("cut -d' ' -f1 moved pinned | xargs", "n1 n2 n1")
	s.Expect("sacct -nPXD -o JobName,State -j "+moved+","+pinned+","+once, "moved|NODE_FAIL\nmoved|COMPLETED\npinned|COMPLETED\nonce|NODE_FAIL")
}

// A machine that has just lost power still seems to answer.
func TestANodeThatIsTakenDownBeforeItIsMissedLosesItsJobs(t *testing.T) {
	s := site.Start(t)
	victim := others(s.Status().Scheduler)[1]
	user := s.On(others(victim)[0])
	job := user.Submit("-w " + victim + " -o out --wrap 'echo begun; " + s.Gate("finish") + "'")
	user.Await("cat out", "begun")
	if err := syscall.Kill(s.PID(victim), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer s.Kill(victim)
	user.Run("scontrol update NodeName=" + victim + " State=DOWN Reason=stolen")
	user.Await("squeue -h -o %T -j "+job, "PENDING")
}

func TestEnvironmentsAreErasedFromEveryNode(t *testing.T) {
	s := site.Start(t)
	const search = "grep -rl --devices=skip --exclude-dir=bin hunter2 '%s' | cut -d/ -f%d | sort -u | xargs"
	holders := fmt.Sprintf(search, s.Dir, strings.Count(s.Dir, string(os.PathSeparator))+2)
	job := s.Run("PASSWORD=hunter2 sbatch --parsable --hold -o /dev/null --wrap true")
	s.Await(holders, "n1 n2 n3")
	s.Run("sitebox config set keep_ended 1s; scontrol release " + job)
	s.Await("sacct -nPX -o State -j "+job, "COMPLETED")
	s.Kill("n2") // so that one is behind, and is sent a snapshot
	s.Restart()
	s.Await(holders, "")
	s.Expect("sacct -nPX -o State -j "+job, "COMPLETED")
}

func TestANodeThatCannotStartJobsLeavesServiceUntilItCan(t *testing.T) {
	s := site.Start(t)
	scratch := s.Dir + "/n1/scratch"
	s.Run("mv " + scratch + " " + scratch + ".away")
	s.Expect("sbatch -Q --wait --no-requeue -a 1-8 -o /dev/null --wrap 'echo $SLURMD_NODENAME >>ran'; grep -vc n1 ran", "8")
	s.Expect("sinfo -h -n n1 -o '%T %E' | grep -c '^drained .*scratch'", "1")
	s.Run("mv " + scratch + ".away " + scratch)
	s.Expect("sbatch -Q --wait -w n1 -o out --wrap 'echo back'; cat out", "back")
}
