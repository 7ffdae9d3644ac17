package run

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"sitebox/cli/console"
	"sitebox/internal/api"
)

func TestPrograms(t *testing.T) {
	all, err := parsePrograms("# ranks\r\n4,1-2 work %t \\\r\n '%o of 3'\r\n\r\n*\trest %o", []string{"-v"})
	if err != nil || all.tasks() != 5 {
		t.Fatal(all, err)
	}
	for rank, want := range []string{"[rest 0 -v]", "[work 1 1 of 3 -v]", "[work 2 2 of 3 -v]", "[rest 3 -v]", "[work 4 0 of 3 -v]"} {
		if got, err := all.command(rank); fmt.Sprint(got) != want {
			t.Errorf("rank %d: got %v, %v; want %s", rank, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "no program", "0": "line 1: write some ranks", "0 a\nx b": `line 2: "x" is not a list`,
		"0-3 a\n\n2 b": "line 3: rank 2 has a command already", "0 'a": "line 1:",
	} {
		if _, err := parsePrograms(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestWhatAStepInherits(t *testing.T) {
	type need = api.Need
	type step = api.StepNeed
	const job = "SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=2 SLURM_NTASKS=8 SLURM_MEM_PER_NODE=100 "
	for _, c := range []struct {
		env, args string
		want      step
	}{
		{job, "x", step{Need: need{Tasks: 8}}},
		{job + "SLURM_CPUS_PER_TASK=4", "-n1 x", step{Need: need{Tasks: 1, CPUsPerTask: 4}}},
		{job + "SLURM_CPUS_PER_TASK=4", "-c2 x", step{Need: need{Tasks: 8, CPUsPerTask: 2}, Exact: true}},
		{job, "--ntasks-per-node=1 x", step{Need: need{TasksPerNode: 1}}},
		{job + "SLURM_NTASKS_PER_NODE=4", "-N1 x", step{Need: need{MinNodes: 1, MaxNodes: 1}, UsualTasksPerNode: 4}},
		{job + "SLURM_GPUS_PER_TASK=a100:2", "x", step{Need: need{Tasks: 8, GPUsPerTask: 2}}},
		{job + "SLURM_GPUS_PER_TASK=2", "--gres=none x", step{Need: need{Tasks: 8}, NoGPUs: true}},
		{job + "SLURM_GPUS_PER_TASK=2 SLURM_CPUS_PER_TASK=4", "-n2 /opt/bin/orted", step{Need: need{Tasks: 2}, Overlap: true}},
		{job + "SLURM_DISTRIBUTION=plane SLURM_DIST_PLANESIZE=3", "x", step{Need: need{Tasks: 8}, Plane: 3}},
		{job, "-m arbitrary -w b,a,b -n2 x", step{Need: need{Tasks: 2, Nodes: "b,a"}, Arbitrary: []string{"b", "a"}}},
		{job + "SLURM_HOSTFILE=testdata/hosts", "-n3 x", step{Need: need{Tasks: 3, Nodes: "b,b,a"}, Arbitrary: []string{"b", "b", "a"}}},
		{"SLURM_JOB_ID=6 SLURM_NTASKS=8 SLURM_CPUS_PER_TASK=4", "--jobid=7 x", step{}},
	} {
		s := newSrun(&console.Console{Env: strings.Fields(c.env), Err: io.Discard})
		argv, err := s.parse(strings.Fields(c.args))
		if err != nil {
			t.Fatal(err)
		}
		got, err := s.needWithin(&launch{job: api.Job{ID: 7, Shares: make([]api.Share, 2)}}, argv[0])
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s srun %s:\n got %+v, %v\nwant %+v", c.env, c.args, got, err, c.want)
		}
	}
}
