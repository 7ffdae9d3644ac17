package sacct

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
)

var sacct = clitest.Command{Name: "sacct", Program: Run}

func TestListings(t *testing.T) {
	sacct.Prints(t, clitest.Sample(), map[string]string{
		"-X -o jobid%5,jobn%-4,state": "JobID JobN      State \n----- ---- ---------- \n    7 tra+    RUNNING \n8_[1+ swe+    PENDING \n    9 fit      FAILED \n",
		"-nP -o jobid -o elapsed,cputimeraw,nodelist": "7|00:01:30|360|n[1-2]\n7.batch|00:01:30|180|n1\n7.0|00:01:00|240|n[1-2]\n" +
			"8_[1-3%2]|00:00:00|0|None assigned\n9|00:10:00|600|n10\n9.batch|00:10:00|600|n10\n",
		"-np -C amd -o totalcpu,maxrss,alloctres": "01:01.250||billing=1,cpu=1,gres/gpu=1,mem=1.50G,node=1|\n" +
			"01:01.250|10636K|cpu=1,gres/gpu=1,mem=1.50G,node=1|\n",
		"-nP -j 9.batch -o maxrss --units=M":                                "10.39M\n",
		"-nP -j 9.batch -o maxrss --noconvert":                              "10891264\n",
		"-nPX --array -R Dependency -o jobid":                               "8_1\n8_2\n8_3\n",
		"-nPX -i 2-4 -o jobid,planned,reserved":                             "7|00:58:30|00:58:30\n",
		"-nPX -k 60 -o jobid,timelimitraw":                                  "7|60\n9|60\n",
		"-nPXT -C big -S 2030-03-17T17:00 -E 2030-03-17T17:05 -o start,end": "2030-03-17T17:00:00|2030-03-17T17:05:00\n",
	})
}

func TestJobsThatNeverStartedOrAreSuspended(t *testing.T) {
	site := clitest.Sample()
	site.Jobs[0].State = api.Suspended
	site.Jobs[1].State, site.Jobs[1].Ended = api.Cancelled, clitest.Now
	site.Env = []string{"SLURM_TIME_FORMAT=%H:%M"}
	sacct.Prints(t, site, map[string]string{
		"-nPX -o start,end,reason":     "17:45|Unknown|None\nNone|17:46|Dependency\n16:56|17:06|None\n",
		"-nP -i2 -N n2 -o jobid,state": "7|SUSPENDED\n7.0|SUSPENDED\n",
	})
}

func TestEveryFieldOfEveryRow(t *testing.T) {
	got := sacct.Run(clitest.Sample(), "-P", "-o", "ALL")
	lines := strings.Split(strings.TrimSpace(got.Out), "\n")
	for _, line := range lines {
		if strings.Count(line, "|") != strings.Count(lines[0], "|") {
			t.Errorf("a row and the heads differ in length: %s", line)
		}
	}
	if long := sacct.Run(clitest.Sample(), "-l"); len(lines) != 7 || long.Status != 0 {
		t.Errorf("ALL gave %+v, and --long %q", got, long.Err)
	}
}

func TestQueries(t *testing.T) {
	midnight, recent := api.At(time.Now().UTC().Truncate(24*time.Hour)), api.At(time.Now())
	for line, right := range map[string]func(api.HistoryQuery) bool{
		"": func(q api.HistoryQuery) bool {
			return q.From >= midnight && q.From%86400000 == 0 && q.To == 0 && q.MineByDefault
		},
		"-j 7 -j 8":      func(q api.HistoryQuery) bool { return q.From == 0 && q.To == 0 && len(q.Jobs) == 2 && !q.MineByDefault },
		"-a -s R":        func(q api.HistoryQuery) bool { return q.From >= recent && q.To == q.From && !q.MineByDefault },
		"-j 7 -s CD":     func(q api.HistoryQuery) bool { return q.From == 0 && q.To >= recent },
		"-X":             func(q api.HistoryQuery) bool { return !q.Steps },
		"-X -o totalcpu": func(q api.HistoryQuery) bool { return q.Steps },
		"-E now":         func(q api.HistoryQuery) bool { return q.To >= recent },
	} {
		site := clitest.Sample()
		sacct.Run(site, clitest.Words(line)...)
		if q := clitest.Sent(t, site, api.History)[0]; !right(q) {
			t.Errorf("sacct %s asked for %+v", line, q)
		}
	}
}

func TestMistakes(t *testing.T) {
	sacct.Refuses(t, clitest.Sample(), map[string]string{
		"-o jobid,elpased": `Invalid field requested: "elpased" (did you mean Elapsed?)`, "-o jobid%x": "width", "-j abc": "Bad job/step specified: abc",
		"-S whenever": "is not a time", "-S now -E now-1hour": "after end time", "-u no-such-person": "Invalid user id", "7": "put -j before",
		"-nu ada | tail -1": "invalid option", "--env-vars": "not supported",
	})
}

func TestJSON(t *testing.T) {
	var document struct {
		Jobs []struct {
			ID    int `json:"job_id"`
			State struct{ Current []string }
			Steps []struct{ Step struct{ ID string } }
		}
	}
	if err := json.Unmarshal([]byte(sacct.Run(clitest.Sample(), "--json", "-C", "amd").Out), &document); err != nil {
		t.Fatal(err)
	}
	if j := document.Jobs[0]; j.ID != 9 || j.State.Current[0] != "FAILED" || j.Steps[0].Step.ID != "9.batch" {
		t.Errorf("got %+v", j)
	}
}
