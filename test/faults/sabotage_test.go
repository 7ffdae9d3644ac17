//go:build cluster

package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sitebox/test/site"
)

// sabotage is a fault put into a copy of one source file, and the rules that it should break.
type sabotage struct {
	file, sound, broken string
	rules               []string
}

func sabotages() []sabotage {
	return []sabotage{
		{"sched/jobs.go", "effects, err := l.commitFor(req, state.Command{Submit: cmp.Or(abridged, admitted)})",
			"if name := sub.Spec.Name; name[len(name)-1] == '3' { reply.ID = 1 << 20; return reply, nil }; %s", []string{lost}},
		{"node/runner/record.go", "j := r.newJob(saved)", "if saved.Version > 0 { return errNotBegun }; %s", []string{twice, twoHolders}},
		{"node/supervisor/status.go", "api.ExitOf(wait)", "api.Exit{Code: %s.Code & 1}", []string{untrue}},
		{"sched/state/depend.go", "func judge(kind string, p progress) verdict {", "%s if p.known { return met };", []string{tooEarly}},
		{"sched/machine.go", "m.state.Apply(entry.Index, c)",
			`func() state.Effects { if c.Submit != nil { c.Submit.Job.Forecast.Tasks = runtime.NumGoroutine() }; return %s }()`, []string{differ}},
		{"node/runner/aide.go", "j.r.scratch.Discard(j.name)", "_ = func() { %s }", []string{littered}},
	}
}

// buildBroken builds sitebox with all of them, and leaves the source as it is.
func buildBroken(t *testing.T) string {
	dir, copies := site.TempDir(t), map[string]string{}
	for i, s := range sabotages() {
		path, _ := filepath.Abs("../../" + s.file)
		source, err := os.ReadFile(path)
		if err != nil || strings.Count(string(source), s.sound) != 1 {
			t.Fatalf("%s no longer has %q once: %v", s.file, s.sound, err)
		}
		copies[path] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		site.Shell{T: t, Work: dir}.Write(filepath.Base(copies[path]), strings.Replace(string(source), s.sound, fmt.Sprintf(s.broken, s.sound), 1))
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": copies})
	site.Shell{T: t, Work: dir}.Write("overlay.json", string(overlay))
	if said, err := exec.Command("go", "build", "-overlay", dir+"/overlay.json", "-o", dir+"/sitebox", "sitebox").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return dir + "/sitebox"
}

func TestTheCheckerCanFail(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t)
	unseen := map[string]bool{}
	for _, s := range sabotages() {
		for _, rule := range s.rules {
			unseen[rule] = true
		}
	}
	c, dice := newCluster(t, buildBroken(t)), rand.New(rand.NewPCG(1, 0))
	c.patience = 20 * time.Second
	killAll := blow{kind: kinds()[1], order: []int{0, 1, 2, 3, 4}, wait: 8 * time.Second}
	for len(unseen) > 0 && c.rounds < 6 { // a kill must find a job running, and a dependent job its forerunner
		for _, v := range c.round(dice, []blow{killAll, killAll}, tally{}).judge(tally{}) {
			delete(unseen, v.rule)
		}
		t.Logf("after round %d, yet to be said: %q", c.rounds, slices.Sorted(maps.Keys(unseen)))
	}
	if len(unseen) > 0 {
		t.Errorf("the checker never said: %q", slices.Sorted(maps.Keys(unseen)))
	}
}

func TestARequeueNeedsACauseAndAJobItsOwner(t *testing.T) {
	job := task{"job", "-"}
	e := &evidence{
		orders: []*order{{name: job.name, user: "user1", id: "1", tasks: 1}},
		marks:  []mark{{task: job, event: "start", restarts: 1}, {task: job, event: "end", restarts: 1, detail: "0"}},
		rows:   []row{{job, "1", "NODE_FAIL", "0:0", "user1"}, {job, "1", "COMPLETED", "0:0", "user1"}},
	}
	expect := func(want ...string) {
		t.Helper()
		if found := e.judge(tally{}); !slices.EqualFunc(found, want, func(v violation, rule string) bool { return v.rule == rule }) {
			t.Errorf("the checker said %q, want %q", found, want)
		}
	}
	expect()
	e.gentle = true
	expect(needless)
	e.gentle, e.rows[1].user = false, "root"
	expect(stranger)
}
