package squeue

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
)

var squeue = clitest.Command{Name: "squeue", Program: Run}

func TestListings(t *testing.T) {
	squeue.Prints(t, clitest.Sample(), map[string]string{
		"": "" +
			"             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)\n" +
			"                 9       gpu      fit      ada  F      10:00      1 (NonZeroExitCode)\n" +
			"         8_[1-3%2]  gpu,main    sweep      ada PD       0:00      1 (Dependency)\n" +
			"                 7      main    train      ada  R       1:30      2 n[1-2]\n",
		"-hSi -o %i|%L|%e|%E":                 "7|58:30|2030-03-17T18:45:10|(null)\n8_[1-3%2]|UNLIMITED|N/A|afterok:7(unfulfilled)\n9|50:00|2030-03-17T17:06:40|(null)\n",
		"-hrS-i -o %%i":                       "9\n8_3\n8_2\n8_1\n7\n",
		"-hP -o %A␣%P":                        "9 gpu\n8 gpu\n8 main\n7 main\n",
		"-h -S timeused -O Name:.6|,gres:":    " sweep|N/A\n train|N/A\n   fit|gres/gpu:a100:1\n",
		"-hSi -o %m --noconvert":              "1024M\n500M\n1536M\n",
		"-hs -o %i␣%M␣%N":                     "7.0 1:00 n[1-2]\n7.batch 1:30 n1\n",
		"-hs 7.batch -o %i":                   "7.batch\n",
		"-l -M lab -Si -O Cluster:,Nice:\x1f": "CLUSTER: lab\nSun Mar 17 17:46:40 2030\nCLUSTERNICE\x1f\nlab0\x1f\nlab0\x1f\nlab0\x1f\n",
		"-hSi -o %.3l|%3l|%.3R":               "1:00:00|1:0|n[1-2]\nUNLIMITED|UNL|(De\n1:00:00|1:0|(No\n",
		"-h -Su -o %A":                        "7\n9\n8\n",
		"-h -j ,":                             "",
		"-h --user=":                          "",
	})
}

func TestFiltersGoToTheScheduler(t *testing.T) {
	site := clitest.Sample()
	site.Env = []string{"SQUEUE_PARTITION=gpu", "SQUEUE_STATES=all"}
	squeue.Run(site, clitest.Words("--job 7,8_[1,3] -u ada -w n[1-2] -t r,CF")...)
	got := clitest.Sent(t, site, api.Jobs)[0].Filter
	if jobs := got.Jobs; len(jobs) != 2 || jobs[1].String() != "8_[1,3]" {
		t.Errorf("asked for the jobs %v", jobs)
	}
	got.Jobs = nil
	want := api.Filter{Users: []string{"ada"}, Partitions: []string{"gpu"}, Nodes: []string{"n1", "n2"}, States: []api.State{api.Running, 0}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("sent %+v, want %+v", got, want)
	}
}

func TestMistakes(t *testing.T) {
	site := clitest.Sample()
	squeue.Refuses(t, site, map[string]string{
		"-j banana": "Invalid job id: banana", "7": "put -j before", "-t sleepy": "Invalid job state specified: sleepy",
		"-M other": "No cluster 'other'", "-i0": "--iterate", "--yaml": "--yaml is not supported",
	})
	if got := squeue.Run(site, "-h", "-Si", "-O", "Name:,Partiton"); got.Out != "train\nsweep\nfit\n" || !strings.Contains(got.Err, "did you mean Partition?") {
		t.Errorf("an unknown field gave %+v", got)
	}
}

func TestLostSchedulerIsNotAnEmptyQueue(t *testing.T) {
	site := clitest.Sample()
	clitest.Answer(site, api.Jobs, api.Unreachable("n2 and n3 are away"))
	want := clitest.Result{Err: "slurm_load_jobs error: Unable to contact slurm controller (connect failure)\nsqueue: n2 and n3 are away\n", Status: 1}
	if got := squeue.Run(site, "-M", "lab"); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestNamesStayText(t *testing.T) {
	site := clitest.Sample()
	const name = "a\n1 \x1b[2J\u009bé"
	site.Jobs = site.Jobs[:1]
	site.Jobs[0].Spec.Name = name
	squeue.Prints(t, site, map[string]string{"-h -o %j|": `a\n1 \x1b[2J\u009bé|` + "\n"})

	var document struct {
		Jobs []struct {
			Name  string
			State []string             `json:"job_state"`
			Limit struct{ Number int } `json:"time_limit"`
		}
	}
	out := squeue.Run(site, "--json").Out
	if err := json.Unmarshal([]byte(out), &document); err != nil || strings.ContainsAny(out, "\x1b\u009b") {
		t.Fatalf("%v in %s", err, out)
	}
	if j := document.Jobs[0]; j.Name != name || j.State[0] != "RUNNING" || j.Limit.Number != 60 {
		t.Errorf("got %+v", j)
	}
}
