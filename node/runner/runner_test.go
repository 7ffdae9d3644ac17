package runner

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
	"sitebox/internal/wire"
	"sitebox/node/proc"
	"sitebox/node/supervisor"
)

const gate = "echo up; until [ -e go ]; do sleep 0.01; done; "

var (
	terminated = api.Exit{Signal: int(syscall.SIGTERM)}
	killed     = api.Exit{Signal: int(syscall.SIGKILL)}
)

func TestAJobRunsOnceAndLeavesNothing(t *testing.T) {
	b := newBench(t)
	o := b.order(`echo "$SECRET $SLURM_JOB_ID $(stat -c %a "$0" "$TMPDIR" | xargs) $PATH" >>runs; touch "$TMPDIR/f"; ` + gate + "exit 3")
	o.Launch.Context.Env = []string{"SECRET=hunter2", "TMPDIR=/elsewhere"}
	b.Apply(o)
	b.start(o)
	if record := b.read("node/spool/1/record"); record == "" || strings.Contains(record, "hunter2") {
		t.Errorf("the record is %q", record)
	}
	b.write("go", nil)
	report := b.expectEnd(o, api.Exited, api.Exit{Code: 3})
	if s := report.Steps[0]; s.ID != api.BatchStep || s.State != api.Failed || s.Usage.MaxRSS == 0 || s.Ended < s.Started {
		t.Errorf("the script's step is %+v", s)
	}
	b.Apply(o)
	b.awaitEnd(o)
	if got := b.read("runs"); !strings.HasPrefix(got, "hunter2 1 700 700 ") || strings.Count(got, b.cfg.Dir.Bin()+":") != 1 {
		t.Errorf("got %q", got)
	}
	b.Forget(o.Job.Attempt())
	b.eventually("all is removed", func() bool { return b.count("node/spool/*")+b.count("node/scratch/jobs/[0-9]*") == 0 })
	if _, err := os.Stat(b.cgroup.Child(b.groupName("1")).Dir); err == nil || len(b.Reports(true)) > 0 {
		t.Errorf("the cgroup or the report is left")
	}
}

func TestAJobThatCannotStartSaysWhy(t *testing.T) {
	b := newBench(t)
	for want, spoil := range map[string]func(*api.Order){
		"n1: cannot run /no/shell: no such file":            func(o *api.Order) { o.Launch.Script = []byte("#! /no/shell -e\r\n") },
		"n1: cannot enter the directory /no/where: no such": func(o *api.Order) { o.Job.Spec.WorkDir = "/no/where" },
		"n1: a path, argument or variable holds a NUL":      func(o *api.Order) { o.Job.Spec.Stdout = "a\x00" },
		"n1: there is no account named ghost":               func(o *api.Order) { o.Job.User = api.User{Name: "ghost", Node: "n2"} },
	} {
		o := b.order("")
		spoil(&o)
		b.Apply(o)
		for range 2 {
			if got := b.expectEnd(o, api.NeverStarted, api.Exit{Code: 1}).End.Detail; !strings.HasPrefix(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			b.Close()
			b.open()
		}
	}
}

func TestTheNodesOwnFaultsAreNotTheJobs(t *testing.T) {
	for _, dir := range []string{"node/spool", "node/scratch"} {
		b := newBench(t)
		if err := os.RemoveAll(b.work + "/" + dir); err != nil {
			t.Fatal(err)
		}
		b.write(dir, nil)
		o := b.order("")
		b.Apply(o)
		if detail := b.expectEnd(o, api.NodeFault, api.Exit{Code: 1}).End.Detail; !strings.Contains(detail, dir) {
			t.Errorf("the detail is %q", detail)
		}
	}
}

func TestOrdersForUnknownAttemptsAreAnswered(t *testing.T) {
	b := newBench(t)
	ended, running := b.order("touch ran"), b.order("touch ran")
	b.change(ended, api.Cancelled)
	b.change(running, api.Running)
	b.expectEnd(ended, api.Exited, api.Exit{})
	b.expectEnd(running, api.Lost, api.Exit{})
}

func TestOtherNodesHoldUntilTold(t *testing.T) {
	b := newBench(t)
	o := b.order("touch ran")
	o.Job.Shares[0].Node, o.Job.Shares[1].Node = "n2", "n1"
	b.Apply(o)
	<-b.Changed()
	b.Close()
	b.open()
	if reports := b.Reports(true); len(reports) != 1 || reports[0].End != nil || b.count("node/scratch/jobs/1") != 1 {
		t.Fatalf("got %+v", reports)
	}
	b.change(o, api.Completed)
	if report := b.expectEnd(o, api.Exited, api.Exit{}); len(report.Steps)+b.count("ran") > 0 {
		t.Errorf("the script ran: %+v", report)
	}
}

func TestCancellingGivesChildrenTimeAndThenKills(t *testing.T) {
	b := newBench(t)
	o := b.order(`sh -c 'trap "sleep 0.1; echo tidied; exit" TERM; echo up; while :; do sleep 0.01; done'; true`)
	b.start(o)
	b.change(o, api.Preempted)
	if s := b.expectEnd(o, api.Exited, terminated).Steps[0]; s.State != api.Cancelled || s.Exit != terminated {
		t.Errorf("the script's step is %+v", s)
	}
	for _, text := range []string{"*** JOB 1 ON n1 CANCELLED AT ", " DUE TO PREEMPTION ***\n", "tidied"} {
		b.awaitOutput(text)
	}

	b.setKillWait(50 * time.Millisecond)
	b.write("out", nil)
	o = b.order(`trap "" TERM; setsid sleep 600 & echo $! >pid; echo up; wait`)
	b.start(o)
	b.change(o, api.Cancelled)
	b.expectEnd(o, api.Exited, killed)
	if pid, _ := strconv.Atoi(strings.TrimSpace(b.read("pid"))); syscall.Kill(pid, 0) == nil {
		t.Errorf("process %d is left", pid)
	}
}

func TestAScriptEndsWhileNoAgentRuns(t *testing.T) {
	b := newBench(t)
	o := b.order(gate + "exit 9")
	b.start(o)
	b.Close()
	b.write("go", nil)
	b.eventually("the status is written", func() bool { return strings.Contains(b.read("node/spool/1/script.status"), "used") })
	b.open()
	b.expectEnd(o, api.Exited, api.Exit{Code: 9})
}

func TestTheNodeKeepsTimeAcrossARestart(t *testing.T) {
	b := newBench(t)
	o := b.order(`trap "echo warned" USR1; ` + gate)
	o.Job.TimeLimit, o.Job.Spec.Warning = 3*time.Hour, api.Warning{Signal: int32(syscall.SIGUSR1), Before: time.Hour, Batch: true}
	b.start(o)
	restartAfter := func(d time.Duration) {
		b.Close()
		b.editRecord(func(r *record) { r.Clock.Before += d - 100*time.Millisecond })
		b.open()
	}
	restartAfter(2 * time.Hour)
	b.awaitOutput("warned")
	restartAfter(time.Hour)
	b.awaitOutput("DUE TO TIME LIMIT")
	if b.expectEnd(o, api.TimedOut, terminated); strings.Count(b.read("out"), "warned") != 1 {
		t.Errorf("the output is %q", b.read("out"))
	}
}

func (b *bench) editRecord(edit func(*record)) {
	var r record
	if err := wire.Unmarshal(cbor.Last([]byte(b.read("node/spool/1/record"))), &r); err != nil {
		b.t.Fatal(err)
	}
	edit(&r)
	whole := wire.Marshal(r)
	b.write("node/spool/1/record", append(whole, whole[:len(whole)/2]...)) // as if the disk had filled
}

func TestSuspensionStopsTheProcessesAndTheClock(t *testing.T) {
	b := newBench(t)
	o := b.order("echo $$ >pid; echo up; exec sleep 600")
	b.start(o)
	stopped := func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%s/stat", strings.TrimSpace(b.read("pid"))))
		return strings.Contains(string(stat), ") T ")
	}
	b.change(o, api.Suspended)
	b.eventually("it is stopped", stopped)
	b.Close()
	b.editRecord(func(r *record) {
		if r.Clock.running() {
			t.Error("the clock runs")
		}
	})
	b.open()
	b.change(o, api.Running)
	b.eventually("it runs", func() bool { return !stopped() })
	o.Job.TimeLimit = time.Nanosecond
	b.change(o, api.Running)
	b.expectEnd(o, api.TimedOut, terminated)
}

func TestAJobIsLostWithItsSupervisorOrItsMachine(t *testing.T) {
	for _, reboot := range []bool{false, true} {
		b := newBench(t)
		o := b.order("echo $PPID $$ >pids; echo up; exec sleep 600")
		b.start(o)
		pids := proc.ReadPIDs(b.work + "/pids")
		if reboot {
			b.Close()
			proc.Signal(pids, syscall.SIGKILL)
			b.editRecord(func(r *record) { r.Boot = "earlier" })
			b.open()
		} else {
			proc.Signal(pids[:1], syscall.SIGKILL)
		}
		if detail := b.expectEnd(o, api.Lost, api.Exit{}).End.Detail; strings.Contains(detail, "restarted") != reboot {
			t.Errorf("the detail is %q", detail)
		}
		b.eventually("the script is dead", func() bool { _, alive := proc.Identify(pids[1]); return !alive })
	}
}

func TestALaterSpoolIsRefusedAndADamagedOneDropped(t *testing.T) {
	b := newBench(t)
	o := b.order("")
	b.Apply(o)
	b.awaitEnd(o)
	b.Close()
	b.editRecord(func(r *record) { r.Version++ })
	if _, err := Open(b.cfg); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v", err)
	}
	b.write("node/spool/1/record", nil)
	b.write("node/spool/.trial1", nil)
	if b.open(); len(b.Reports(true))+b.count("node/spool/*") > 0 {
		t.Error("the job is still there")
	}
}

func TestForgetAndEvacuateEndWhatRuns(t *testing.T) {
	b := newBench(t)
	unwanted := b.order(`trap "" TERM; ` + gate)
	b.start(unwanted)
	b.Forget(unwanted.Job.Attempt())
	b.eventually("it has gone", func() bool { return b.count("node/spool/*") == 0 })

	b.write("out", nil)
	running, late := b.order(gate), b.order("")
	b.start(running)
	b.Evacuate(context.Background())
	b.Apply(late)
	b.expectEnd(running, api.Lost, terminated)
	b.expectEnd(late, api.Lost, api.Exit{})
}

func TestTheLoginEnvironmentLiesUnderTheSubmitters(t *testing.T) {
	b := newBench(t)
	o := b.order(`echo "$HOME $LOGNAME"`)
	o.Launch.Context = api.Context{LoginEnv: true, Env: []string{"HOME=/mine"}}
	b.Apply(o)
	if b.expectEnd(o, api.Exited, api.Exit{}); b.read("out") != "/mine "+o.Job.User.Name+"\n" {
		t.Errorf("got %q", b.read("out"))
	}
}

func TestNodeNamesResolveInsideAJob(t *testing.T) {
	b := newBench(t)
	if !b.canMount {
		t.Skip("a mount namespace needs root")
	}
	o := b.order(`getent -s files hosts n2 n3 "$(uname -n)" | cut -d" " -f1`)
	b.Apply(o)
	if b.expectEnd(o, api.Exited, api.Exit{}); b.read("out") != "127.0.9.2\n127.0.9.3\n127.0.9.1\n" {
		t.Errorf("got %q", b.read("out"))
	}
}

func TestOnlyAgentsStartHostsAndOnlyOwnersReachThem(t *testing.T) {
	b := newBench(t)
	o := b.order(gate)
	b.start(o)
	var local, cluster wire.Mux
	b.Handle(&local, &cluster)
	target := wire.Marshal(api.Target{Node: "n1", Attempt: o.Job.Attempt()})
	for user, methods := range map[string]string{
		o.Job.User.Name: "host.start host.command host.await host.drop",
		"stranger":      "run.create-step run.end-step run.attach-step run.visit",
	} {
		for method := range strings.FieldsSeq(methods) {
			_, err := cluster.Answer(t.Context(), wire.Request{Method: method, User: api.User{Name: user, Node: "n2"}, Body: target})
			if !wire.Is(err, wire.Denied) {
				t.Errorf("%s by %s: got %v", method, user, err)
			}
		}
	}
}

// redacting is a scheduler that shows job 1 with nothing in it.
type redacting struct{}

func (redacting) Call(context.Context, wire.Request) (wire.Raw, error) {
	return wire.Marshal(api.JobList{Jobs: []api.Job{{ID: 1, Spec: &api.Spec{}}}}), nil
}

func TestANodeShowsAJobsCommandLineToItsOwnerAlone(t *testing.T) {
	b := newBench(t)
	b.cfg.Scheduler = redacting{}
	o := b.order(gate)
	o.Job.SubmitLine = "secret"
	b.start(o)
	for name, want := range map[string]string{o.Job.User.Name: "secret", "stranger": ""} {
		job, err := b.locate(t.Context(), wire.Request{User: api.User{Name: name}}, api.Ref{ID: o.Job.ID})
		if err != nil || job.SubmitLine != want {
			t.Errorf("%s: got %+v, %v", name, job.Spec, err)
		}
	}
}

func TestACrewIsBounded(t *testing.T) {
	full := crew{members: map[string]*supervisor.Process{}}
	for id := range api.StepID(maxCrew) {
		full.members[hostName(id)] = new(supervisor.Process)
	}
	if _, err := full.start("one more", nil); !wire.Is(err, wire.Invalid) {
		t.Errorf("got %v", err)
	}
}
