package supervisor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/node/account"
	"sitebox/node/cgroup"
	"sitebox/node/proc"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("START_AND_DIE"); dir != "" {
		plan := shell("read line; exit 7")
		plan.Files = []*os.File{os.Stdin}
		if _, err := Start(plan, dir+"/status"); err == nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return
	}
	m.Run()
}

func shell(script string) Plan {
	return Plan{Argv: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Umask: 0o022}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start returns the process, and a reader of its output.
func start(plan Plan) (*Process, *bufio.Reader) {
	out, in, _ := os.Pipe()
	defer in.Close()
	plan.Files = []*os.File{nil, in, in}
	return must(Start(plan, "")), bufio.NewReader(out)
}

func TestThePlanIsFollowed(t *testing.T) {
	dir := t.TempDir()
	plan := shell(`pwd; umask; ulimit -n; [ $ME = $$ ] && echo "$A"; grep -E 'Sig(Blk|Ign)' /proc/self/status | tr -d '0\t'; exec ls /proc/self/fd`)
	plan.Dir, plan.Umask, plan.PIDVariable, plan.Stdout = dir, 0o027, "ME", dir+"/new/dirs/out"
	plan.Env = append(plan.Env, "A=two\nlines")
	plan.Limits = []api.Limit{{Resource: unix.RLIMIT_NOFILE, Soft: 77}}
	result := must(Start(plan, "")).Wait()
	got, want := string(must(os.ReadFile(plan.Stdout))), dir+"\n0027\n77\ntwo\nlines\nSigBlk:\nSigIgn:\n0\n1\n2\n3\n"
	if got != want || result.Exit != (api.Exit{}) || result.Usage.MaxRSS == 0 || result.Ended == 0 {
		t.Errorf("got %q, %+v; want %q", got, result, want)
	}
}

func TestFailuresNameThePath(t *testing.T) {
	for want, change := range map[string]func(*Plan){
		"cannot enter the directory /no/where: no such file or directory": func(p *Plan) { p.Dir = "/no/where" },
		"cannot write to /dev/null/out: not a directory":                  func(p *Plan) { p.Stdout = "/dev/null/out" },
		`cannot read "/a\nb": no such file or directory`:                  func(p *Plan) { p.Stdin = "/a\nb" },
		"cannot join /no/where/cgroup.procs: no such file or directory":   func(p *Plan) { p.Cgroup.Dir = "/no/where" },
		"cannot run /dev/null: permission denied":                         func(p *Plan) { p.Program = "/dev/null" },
	} {
		plan := shell("true")
		change(&plan)
		if got := must(Start(plan, "")).Wait(); got.Failure != want || got.Broken != (plan.Cgroup.Dir != "") {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
	plan := shell("true")
	plan.Env = []string{"A=\x00u0 0"}
	if _, err := Start(plan, ""); err == nil {
		t.Error("a variable was taken for an instruction")
	}
}

func TestNothingOutlivesTheProcess(t *testing.T) {
	p, out := start(shell(`setsid sh -c 'sleep 600 & sleep 600 &' ; nohup sleep 600 & kill -USR1 $$`))
	if _, err := io.ReadAll(out); err != nil || p.Wait().Exit.Signal != int(syscall.SIGUSR1) { // each of them holds the pipe
		t.Errorf("got %+v, %v", p.Wait(), err)
	}
}

func TestTerminateLetsChildrenTidyUp(t *testing.T) {
	p, out := start(shell(`sh -c 'trap "sleep 0.1; echo tidied; exit" TERM; echo up; while :; do :; done'; true`))
	must(out.ReadString('\n'))
	p.Terminate()
	if rest := string(must(io.ReadAll(out))); rest != "tidied\n" || p.Wait().Exit.Signal != int(syscall.SIGTERM) {
		t.Errorf("got %q, %+v", rest, p.Wait())
	}
}

func TestTerminateReachesChildrenBeingForked(t *testing.T) {
	for range 10 {
		p, out := start(shell("echo up; for n in 1 2 3 4 5 6 7 8 9; do sleep 600 & done; wait"))
		must(out.ReadString('\n'))
		p.Terminate()
		select {
		case <-p.Done():
		case <-time.After(time.Minute):
			p.Signal(syscall.SIGKILL)
			t.Fatal("a child was missed")
		}
	}
}

func TestAKilledSupervisorIsALoss(t *testing.T) {
	p, out := start(shell("echo up; sleep 600"))
	must(out.ReadString('\n'))
	proc.Signal([]int{p.supervisor}, syscall.SIGKILL)
	p.KillStrays()
	if must(io.ReadAll(out)); !p.Wait().Lost {
		t.Errorf("got %+v", p.Wait())
	}
}

func TestAKilledNurseryCostsNothing(t *testing.T) {
	in, release, _ := os.Pipe()
	defer in.Close()
	plan := shell("read line; exit 7")
	plan.Files = []*os.File{in}
	earlier := must(Start(plan, ""))
	for range 20 { // whether or not it has gone by the time that it is asked
		proc.Signal([]int{nurseries.in[""].pid}, syscall.SIGKILL)
		if got := must(Start(shell("exit 3"), "")).Wait(); got.Exit.Code != 3 {
			t.Fatalf("got %+v", got)
		}
	}
	if release.Close(); earlier.Wait().Exit.Code != 7 {
		t.Errorf("a process from before has %+v", earlier.Wait())
	}
}

func TestTheStatusSurvivesTheCaller(t *testing.T) {
	dir := t.TempDir()
	stdin, release, _ := os.Pipe()
	caller := exec.Command(os.Args[0])
	caller.Env, caller.Stdin = []string{"START_AND_DIE=" + dir}, stdin
	if err := caller.Run(); err == nil {
		t.Fatal("the caller was not killed")
	}
	path := dir + "/status"
	if _, err := Start(shell("true"), path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second launch gave %v", err)
	}
	running := must(Adopt(path))
	if len(running.PIDs()) != 1 {
		t.Errorf("adopted %v", running.PIDs())
	}
	release.Close()
	if first, later := running.Wait(), must(Adopt(path)).Wait(); first.Exit.Code != 7 || !reflect.DeepEqual(later, first) {
		t.Errorf("got %+v, then %+v", first, later)
	}
}

func TestAdoptReadsWhatACrashLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "status")
	adopt := func(text string) (*Process, error) {
		return Adopt(must(path, os.WriteFile(path, []byte(text), 0o600)))
	}
	if _, err := adopt(""); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty claim gave %v", err)
	}
	if p := must(adopt("supervisor 1 1\nchild 2\nexit 1")); !p.Wait().Lost || p.PIDs() != nil {
		t.Errorf("after a reboot, got %+v and %v", p.Wait(), p.PIDs())
	}
	if _, err := adopt("supervisor 2 1\n"); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later format gave %v", err)
	}
}

func TestRootConfinesAndThenLetsGo(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	name := fmt.Sprint("sitebox-test-", os.Getpid())
	tree := cgroup.Open(name)
	defer tree.Close()
	confine(t, tree.Only().Child(name+"-job"), name+"-job")
	confine(t, cgroup.Group{}, name+"-job")
}

func confine(t *testing.T, group cgroup.Group, name string) {
	plan := shell(`id -u; id -G; head -c 5 /etc/hosts; echo; grep -c ` + name + ` /proc/self/cgroup /proc/$PPID/cgroup -h; kill -9 $PPID 2>/dev/null || echo spared`)
	plan.Account = &account.Account{UID: 4321, GID: 4322, Groups: []uint32{4322, 4323}}
	plan.Binds = []Bind{{From: "/etc/passwd", To: "/etc/hosts"}}
	plan.Cgroup = group
	must(0, plan.Cgroup.Make(cgroup.Limits{}))
	p, out := start(plan)
	got := string(must(io.ReadAll(out)))
	p.Wait()
	member := min(1, len(group.Dir)) // the last group is none
	if want := fmt.Sprintf("4321\n4322 4323\nroot:\n%d\n0\nspared\n", member); got != want || plan.Cgroup.Remove() != nil {
		t.Errorf("got %q, want %q", got, want)
	}
}
