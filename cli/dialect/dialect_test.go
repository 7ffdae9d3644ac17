package dialect

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"sitebox/cli/clitest"
	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

var (
	qstatCommand = clitest.Command{Name: "qstat", Program: program(qstat)}
	qdelCommand  = clitest.Command{Name: "qdel", Program: program(qdel)}
)

func TestListings(t *testing.T) {
	qstatCommand.Prints(t, lab(t, jobenv.PBS, ""), map[string]string{
		"": `Job id            Name             User             Time Use S Queue
----------------- ---------------- ---------------- -------- - --------
7.lab             train            ada              00:01:30 R main
8[].lab           sweep            ada                     0 H gpu,main
`,
		"-x 9 8[2].lab": `Job id            Name             User             Time Use S Queue
----------------- ---------------- ---------------- -------- - --------
9.lab             fit              ada              00:10:00 F gpu
8[2].lab          sweep            ada                     0 H gpu,main
`,
		"-rn1": `
lab:

Job ID          Username Queue    Jobname    SessID NDS TSK Memory  Time S  Elap
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
7.lab           ada      main     train          --   2   4 2048mb 01:00 R 00:01 n1/0*2+n2/0*2
`,
		"-Q gpu": `Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type
---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----
gpu                  0     1 yes yes     0     0     1     0     0     0 Exec
`,
	})
	qstatCommand.Prints(t, lab(t, jobenv.SGE, ""), map[string]string{
		"": "job-ID  prior   name       user         state submit/start at     queue                          slots ja-task-ID\n" +
			strings.Repeat("-", 113) + `
      7 0.50000 train      ada          r     03/17/2030 17:45:10 main@n1                            4
      8 0.50000 sweep      ada          hqw   03/17/2030 16:46:40                                    1 1-3:1
`,
		"-s s": "",
	})
	clitest.Command{Name: "pbsnodes", Program: program(pbsnodes)}.Prints(t, clitest.Sample(), map[string]string{
		"-l":         "n2                   offline         new disk\n",
		"-l offline": "n2                   offline         new disk\n",
		"-l up":      "n1                   free\nn10                  free\n",
	})
}

func TestAStarIsEveryUser(t *testing.T) {
	site := lab(t, jobenv.PBS, "")
	qstatCommand.Run(site, "-u", "*")
	if sent := clitest.Sent(t, site, api.Jobs); len(sent) != 1 || sent[0].Filter.Users != nil || sent[0].Filter.Mine {
		t.Errorf("got %+v", sent)
	}
}

func TestStatusSaysWhetherAnyJobIsLeft(t *testing.T) {
	site := lab(t, jobenv.PBS, "")
	for line, want := range map[string]int{"-f 7 9 5": 0, "-f 9": 35, "9": 35, "-xf 9": 0, "-f 9 5": 153, "8[4]": 153, "nosuch": 1, "-j 7": 0, "-j fit": 1} {
		if got := qstatCommand.Run(site, clitest.Words(line)...); got.Status != want {
			t.Errorf("qstat %s: %+v, want status %d", line, got, want)
		}
	}
}

func TestNamesCannotForgeAListing(t *testing.T) {
	site := lab(t, jobenv.PBS, "")
	site.Jobs[0].Spec.Name = "a</JB_name>&\uffff\n\nJob Id: 1\x1b[2J"
	for _, line := range []string{"", "-a", "-f", "-F json", "-xml", "-j 7", "-g d -r", "-xml -j 7"} {
		got := qstatCommand.Run(site, clitest.Words(line)...)
		if got.Status != 0 || strings.Contains(got.Out, "\nJob Id: 1") || strings.Contains(got.Out, "\x1b") {
			t.Errorf("qstat %s: %+v", line, got)
		}
		if err := xml.Unmarshal([]byte(got.Out), new(struct{})); err != nil && strings.HasPrefix(line, "-xml") {
			t.Errorf("qstat %s: %v", line, err)
		}
	}
}

func TestControl(t *testing.T) {
	for _, c := range []struct {
		dialect    string
		body       func(command, []string) error
		line, want string
	}{
		{"pbs", qdel, "7 8[].lab 8[2].lab 8.1-3:2", "cancel [7 8 8_2 8_[1,3]]"},
		{"pbs", qdel, "all", "cancel [7 8]"},
		{"sge", qdel, "tr*,8", "cancel [7 8]"},
		{"sge", qdel, "8 -t 2-3", "cancel [8_[2-3]]"},
		{"pbs", qhold, "8", "uhold [8]"},
		{"pbs", qhold, "-h s 8", "hold [8]"},
		{"sge", qrls, "-u ada", "release [7 8]"},
	} {
		site := lab(t, c.dialect, "")
		got := clitest.Command{Name: "q", Program: program(c.body)}.Run(site, clitest.Words(c.line)...)
		sent := clitest.Sent(t, site, api.Control)
		if got.Status != 0 || len(sent) != 1 || fmt.Sprint(sent[0].Action, " ", sent[0].Filter.Jobs) != c.want {
			t.Errorf("%s: %+v and %+v, want %s", c.line, got, sent, c.want)
		}
	}
	qdelCommand.Refuses(t, lab(t, jobenv.PBS, ""), map[string]string{"": "name a job", "7 train": "not a job id", "8.3x": "not a job id"})
	qdelCommand.Refuses(t, lab(t, jobenv.SGE, ""), map[string]string{"nosuch": `job "nosuch" does not exist`})
	site := lab(t, jobenv.PBS, "")
	clitest.Answer(site, api.Control, api.Failures{{Job: api.Ref{ID: 5}, Error: wire.Errorf(wire.NotFound, "unknown")}})
	if got := qdelCommand.Run(site, "5"); got != (clitest.Result{Err: "qdel: Unknown Job Id 5.lab\n", Status: 153}) {
		t.Errorf("got %+v", got)
	}
}

func TestHelpNeedsNoCluster(t *testing.T) {
	for name, body := range map[string]func(command, []string) error{
		"qsub": qsub, "qstat": qstat, "qdel": qdel, "qhold": qhold, "qrls": qrls, "pbsnodes": pbsnodes,
	} {
		for _, dialect := range []string{"", jobenv.SGE} {
			site := clitest.Sample()
			site.Env = []string{jobenv.DialectVariable + "=" + dialect}
			clitest.Answer(site, api.Site, api.Unreachable("no agent"))
			got := clitest.Command{Name: name, Program: program(body)}.Run(site, "--help")
			if got.Status != 0 || !strings.HasPrefix(got.Out, "Usage: "+name) {
				t.Errorf("%s --help: %+v", name, got)
			}
		}
	}
}

// The parser takes the first option of a name, so a second would be dropped in silence.
func TestNoOptionHidesAnother(t *testing.T) {
	for _, dialect := range []string{jobenv.PBS, jobenv.SGE} {
		seen := map[string]bool{}
		for _, o := range (command{Console: new(console.Console)}).submitter(dialect).Base().Manual.Options {
			for _, name := range o.Names {
				if seen[name] {
					t.Errorf("%s has %s twice", dialect, name)
				}
				seen[name] = true
			}
		}
	}
}
