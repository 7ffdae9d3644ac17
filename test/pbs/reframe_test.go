//go:build cluster

package pbs

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sitebox/test/site"
)

// Each test sends what one of ReFrame's back ends sends, and reads the answer as that does.
func TestReFrame(t *testing.T) {
	each(t, map[string]func(site.Shell){
		"pbs": func(sh site.Shell) {
			pbsBackEnd(sh, "select=2:mpiprocs=2:ncpus=4:mem=1G\n#PBS -q ps\n#PBS -l place=excl")
		},
		"torque": func(sh site.Shell) { pbsBackEnd(sh, "nodes=2:ppn=4") },
		"pbspro": pbsProBackEnd,
		"sge":    sgeBackEnd,
		"gone":   jobsThatHaveGone,
	})
}

// submitPBS submits a job that exits with 3 once the file called go exists, and returns the first word of the answer.
func submitPBS(sh site.Shell, resources string) string {
	sh.Write("rfm_job.sh", fmt.Sprintf("#!/bin/bash\n#PBS -N rfm_job\n#PBS -o rfm_job.out\n#PBS -e rfm_job.err\n#PBS -l walltime=0:10:0\n"+
		"#PBS -l %s\ncd %s\necho out; echo err >&2\n%s\nexit 3\n", resources, sh.Work, sh.Gate("go")))
	return strings.Fields(sh.Run("qsub -o rfm_job.out -e rfm_job.err rfm_job.sh"))[0]
}

func capture(pattern, text string) string {
	if match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func hosts(execHost string) (names []string) {
	for part := range strings.SplitSeq(execHost, "+") {
		names = append(names, strings.Split(part, "/")[0])
	}
	return names
}

// poll runs qstat -f, which must succeed, and sums each record up as its state, nodes and exit status.
func poll(sh site.Shell, ids ...string) string {
	records := map[string]string{}
	for record := range strings.SplitSeq(sh.Run("qstat -f "+strings.Join(ids, " ")+" 2>/dev/null"), "\n\n") {
		records[capture(`^Job Id:\s*(\S+)`, record)] = record
	}
	var summary []string
	for _, id := range ids {
		r := records[id]
		summary = append(summary, fmt.Sprint(capture(`^\s*job_state = ([A-Z])`, r), hosts(capture(`exec_host = (\S+)`, r)), capture(`^\s*exit_status = (\d+)`, r)))
	}
	return strings.Join(summary, " ")
}

func awaitAnswer(sh site.Shell, want string, ask func() string) {
	sh.T.Helper()
	var got string
	defer func() { sh.T.Logf("the last answer was %q", got) }()
	site.Eventually(sh.T, "the answer is "+want, func() bool { got = ask(); return got == want })
}

func pbsBackEnd(sh site.Shell, resources string) {
	first := submitPBS(sh, resources)
	awaitAnswer(sh, "R[n1 n2]", func() string { return poll(sh, first) })
	second := submitPBS(sh, resources)
	if got, want := poll(sh, first, second), "R[n1 n2] Q[]"; got != want {
		sh.T.Errorf("got %q, want %q", got, want)
	}
	sh.Expect("qdel "+second, "")
	sh.Write("go", "")
	awaitAnswer(sh, "C[n1 n2]3 C[]", func() string { return poll(sh, first, second) })
	sh.Expect("cat rfm_job.out rfm_job.err", "out\nerr")
}

func jobsThatHaveGone(sh site.Shell) {
	kept := sh.Run("sitebox config get keep_ended")
	sh.Run("sitebox config set keep_ended 1s")
	defer sh.Run("sitebox config set keep_ended " + kept)
	sh.Write("go", "")
	ended, held := submitPBS(sh, "select=1:mpiprocs=1:ncpus=1"), submitPBS(sh, "select=1\n#PBS -h")
	sh.Await("qstat -f "+ended+" >/dev/null 2>&1; echo $?", "35")
	sh.Expect("qstat -f "+ended+" 99.classroom >/dev/null 2>&1; echo $?", "153")
	if got, want := poll(sh, ended, "99.classroom", held), "[] [] H[]"; got != want {
		sh.T.Errorf("with one job left: got %q, want %q", got, want)
	}
	if got := capture(`^ *Exit_status *= *(-?\d+)`, sh.Run("qstat -xf "+ended)); got != "3" {
		sh.T.Errorf("the exit status is %q", got)
	}
}

func pbsProBackEnd(sh site.Shell) {
	first, second := submitPBS(sh, "select=1:mpiprocs=1:ncpus=2:ngpus=1"), submitPBS(sh, "select=1:mpiprocs=1:ncpus=1:ngpus=1")
	ask := func() string {
		var answer struct{ Jobs map[string]map[string]any }
		if err := json.Unmarshal([]byte(sh.Run("qstat -xf -F json "+first+" "+second)), &answer); err != nil {
			sh.T.Fatal(err)
		}
		var summary []string
		for _, id := range []string{first, second} {
			j := answer.Jobs[id]
			summary = append(summary, fmt.Sprintf("%s%s%#v", j["job_state"], hosts(fmt.Sprint(j["exec_host"])), j["Exit_status"]))
		}
		return strings.Join(summary, " ")
	}
	awaitAnswer(sh, "R[n3]<nil> R[n3]<nil>", ask)
	sh.Expect("qdel "+second, "")
	awaitAnswer(sh, "R[n3]<nil> F[n3]271", ask)
	sh.Write("go", "")
	awaitAnswer(sh, "F[n3]3 F[n3]271", ask)
}

func sgeBackEnd(sh site.Shell) {
	submit := func(more string) string {
		sh.Write("rfm_job.sh", fmt.Sprintf("#!/bin/bash\n#$ -N \"rfm_job\"\n#$ -o rfm_job.out\n#$ -e rfm_job.err\n#$ -wd %s\n#$ -l h_rt=0:10:0\n"+
			"#$ -pe mpi 4\n#$ -l gpu=2\n#$ -ac allow=X\n%s\necho $NSLOTS; echo err >&2\n%s\n", sh.Work, more, sh.Gate("go")))
		return capture(`\AYour job (\S+)`, sh.Run("qsub -o rfm_job.out -e rfm_job.err rfm_job.sh"))
	}
	user := sh.Run("id -un")
	ask := func() string {
		var root struct {
			Groups []struct {
				Jobs []struct {
					Owner  string `xml:"JB_owner"`
					Number string `xml:"JB_job_number"`
					State  string `xml:"state"`
				} `xml:",any"`
			} `xml:",any"`
		}
		if err := xml.Unmarshal([]byte(sh.Run("qstat -xml -u "+user)), &root); err != nil {
			sh.T.Fatal(err)
		}
		var summary []string
		for _, group := range root.Groups {
			for _, j := range group.Jobs {
				summary = append(summary, j.Number+" "+j.Owner+" "+j.State)
			}
		}
		slices.Sort(summary)
		return strings.Join(summary, ",")
	}
	running, waiting, held := submit(""), submit(""), submit("#$ -h")
	awaitAnswer(sh, fmt.Sprintf("%s %s r,%s %[2]s qw,%[4]s %[2]s hqw", running, user, waiting, held), ask)
	sh.Run("qdel " + waiting)
	gridEngine(sh).Expect("qdel "+held, user+" has deleted job "+held)
	sh.Write("go", "")
	awaitAnswer(sh, "", ask)
	sh.Expect("cat rfm_job.out rfm_job.err", "4\nerr")
}
