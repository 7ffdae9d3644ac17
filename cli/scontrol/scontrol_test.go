package scontrol

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

var scontrol = clitest.Command{Name: "scontrol", Program: Run}

func TestShow(t *testing.T) {
	for line, parts := range map[string][]string{
		"show jobid -dd 7": {
			"JobId=7 JobName=train\n   UserId=ada(1001) GroupId=lab(100)", "RunTime=00:01:30 TimeLimit=01:00:00",
			"\n     Nodes=n[1-2] CPU_IDs=0-1 Mem=1024 GRES=\n", "StdOut=/w/slurm-7.out\n\n",
			"JobId=8 ArrayJobId=8 ArrayTaskId=1-3%2 ArrayTaskThrottle=2 JobName=sweep", "GRES=gpu:a100:1(IDX:1)", "ExitCode=3:0",
		},
		"sho step 7.0":    {"StepId=7.0 UserId=1001", "Nodes=2 CPUs=4 Tasks=2 Name=python"},
		"show node=n2":    {"State=MIXED+DRAIN", "Reason=new disk [root@2030-03-17T17:46:40]", "NodeAddr=10.0.0.1 NodeHostName=n2 Port=7000"},
		"show part -o":    {"Default=YES", "MaxTime=UNLIMITED", "Nodes=n[1-2,10] ", "TRES=cpu=8,mem=8000M,node=1,billing=8,gres/gpu=2\n"},
		"SHOW lic":        {"LicenseName=matlab\n    Total=2 Used=0 Free=2"},
		"show config":     {"\nMinJobAge               = 300 sec\n", "at n1 is UP"},
		"show res":        {"No reservations in the system"},
		"show hostname a": {"a\n"},
	} {
		got := scontrol.Run(clitest.Sample(), clitest.Words(line)...)
		for _, part := range parts {
			if got.Status != 0 || !strings.Contains(got.Out, part) {
				t.Errorf("scontrol %s lacks %q: %+v", line, part, got)
			}
		}
	}
}

func TestShowJSON(t *testing.T) {
	for entity, count := range map[string]int{"jobs": 3, "steps": 2, "nodes": 3, "partitions": 2, "licenses": 1, "reservations": 0} {
		var document map[string]any
		if err := json.Unmarshal([]byte(scontrol.Run(clitest.Sample(), "show", entity, "--json").Out), &document); err != nil {
			t.Fatalf("%s: %v", entity, err)
		}
		if entries, ok := document[entity].([]any); !ok || len(entries) != count {
			t.Errorf("%s are %v, want %d", entity, document[entity], count)
		}
	}
}

func TestMistakes(t *testing.T) {
	scontrol.Refuses(t, clitest.Sample(), map[string]string{
		"relase 7": "did you mean release?", "hold": "no job was named", "hold ,": "no job was named", "hold 7.0": "whole jobs",
		"notify 7": "notify is not supported", "top 99": "no longer pending", "update StepId=7.0 TimeLimit=5": "StepId is not supported",
		"show": "too few arguments", "show job abc": "Invalid job id specified",
		"update JobId= Comment=x": "no job was named", "update JobId=7": "No changes specified", "update JobId=7 TimeLimit=soon": "Invalid TimeLimit value",
		"update JobId=7 Comment=x TimLimit=5": "did you mean TimeLimit?", "update JobId=7 Comment=two words": "not supported: words",
		"update JobId=7 Comment": "Comment has no value", "update JobId=7 Gres=fpga:x": "Invalid generic resource",
		"update NodeName=n1 State=drain": "must specify a reason", "update NodeName= State=resume": "no node was named",
		"update PartitionName=gpu Nodes=n99": "there is no node n99", "update PartitionName=gpu Hidden=YES": "only NO",
		"create PartitionName=gpu": "Invalid partition name", "delete PartitionName=none": "Invalid partition name",
		"create reservation Nodes=n1": "A start time must be given", "update colour=red": "No valid entity",
	})
}

func TestUpdateJob(t *testing.T) {
	for line, want := range map[string]api.JobChange{
		"JobId=7 TimeLimit+=15":                   {TimeDelta: 15 * time.Minute},
		"JobId=7 EndTime=uts1900000600":           {TimeLimit: new(690 * time.Second)},
		"jobid=7 timelimit=-1:00:00":              {TimeDelta: -time.Hour},
		"job 7 Partition=gpu Dependency= Nice=-5": {Partitions: &[]string{"gpu"}, Dependency: new(""), Nice: new(-5)},
		"job=7 minmemorycpu=1G gres=gpu:2": {Need: &api.Need{
			MinNodes: 2, MaxNodes: 2, CPUsPerTask: 2, Memory: 1024, MemoryPer: api.PerCPU, GPUsPerNode: 2, GresSpelling: true,
		}},
	} {
		site := clitest.Sample()
		site.Jobs = site.Jobs[:1]
		got := scontrol.Run(site, clitest.Words("update "+line)...)
		if sent := clitest.Sent(t, site, api.Control); len(sent) != 1 || !reflect.DeepEqual(sent[0].Change, want) || sent[0].Filter.Jobs[0].ID != 7 {
			t.Errorf("update %s gave %+v and sent %+v", line, got, sent)
		}
	}
}

func TestTop(t *testing.T) {
	site := clitest.Sample()
	site.Jobs[0].Priority, site.Jobs[2].Priority, site.Jobs[2].User.Name = 20, 30, "another"
	got := scontrol.Run(site, "top", "8")
	if sent := clitest.Sent(t, site, api.Control); len(sent) != 1 || *sent[0].Change.Nice != site.Jobs[1].Priority-20-topMargin || sent[0].Filter.Jobs[0].ID != 8 {
		t.Errorf("got %+v, having sent %+v", got, sent)
	}
	site.Jobs[1].Hold = api.HeldByUser
	scontrol.Refuses(t, site, map[string]string{"top 8": "held state"})
}

// The members are those of Slurm's data parser v0.0.40.
func TestJSONMembers(t *testing.T) {
	site := clitest.Sample()
	site.Jobs[0].Spec.MailType = []string{"INVALID_DEPEND", "TIME_LIMIT", "TIME_LIMIT_90"}
	for entity, members := range map[string][]string{
		"jobs": {
			`"mail_type":["INVALID_DEPENDENCY","TIME=100%","TIME=90%"]`, `"job_state":["RUNNING"]`,
			`"allocated_nodes":[{"cpus_used":2,"memory_allocated":1024,"memory_used":1024,"nodename":"n1"}`,
			`"exit_code":{"return_code":{"set":true,"infinite":false,"number":3}`,
		},
		"steps": {`"id":"7.0"`, `"user":"ada"`, `"running":{"set":true,"infinite":false,"number":60}`},
	} {
		got := strings.Join(strings.Fields(scontrol.Run(site, "show", entity, "--json").Out), "")
		for _, member := range members {
			if !strings.Contains(got, member) {
				t.Errorf("%s lack %s: %s", entity, member, got)
			}
		}
	}
}

func TestUpdatePartitionTriesAgain(t *testing.T) {
	site := clitest.Sample()
	clitest.Answer(site, api.Configure, wire.Errorf(wire.Conflict, "the settings have changed"))
	got := scontrol.Run(site, clitest.Words("update PartitionName=gpu Nodes+=n[1-2] Default=yes MaxTime=UNLIMITED DefaultTime=15")...)
	sent := clitest.Sent(t, site, api.Configure)
	want := []settings.Partition{
		{Name: "main", Nodes: settings.AllNodes, State: settings.Up},
		{Name: "gpu", Default: true, Nodes: "n[1-2,10]", State: settings.Up, DefaultTime: settings.Span(15 * time.Minute)},
	}
	if got.Status != 0 || len(sent) != 2 || sent[1].Revision != 5 || !reflect.DeepEqual(sent[1].Settings.Partitions, want) {
		t.Errorf("got %+v, having sent %+v", got, sent)
	}
}

func TestVerbsFromInput(t *testing.T) {
	site := clitest.Sample()
	site.Input = "update NodeName=all State=DOWN Reason='\"power cut\"'\r\n\nupdate job 7 NumTasks=2\nnonsense\nping\nquit\nversion\n"
	got := scontrol.Run(site)
	change := clitest.Sent(t, site, api.UpdateNodes)[0]
	if got.Out != "Slurmctld(primary) at n1 is UP\n" || got.Status != 1 || len(change.Nodes) != 3 || *change.Reason != "power cut" {
		t.Errorf("got %+v, having sent %+v", got, change)
	}
}

func TestScriptIsExactExceptOnATerminal(t *testing.T) {
	const script = "#!/bin/sh\n\techo \x1b[2J\r\n"
	for terminal, want := range map[bool]string{false: script, true: "#!/bin/sh\n\techo \\x1b[2J\\r\n"} {
		site := clitest.Sample()
		site.Terminal = terminal
		clitest.Answer(site, api.Script, []byte(script))
		scontrol.Prints(t, site, map[string]string{"write batch_script 7 -": want})
	}
}

func TestCreatePartition(t *testing.T) {
	site := clitest.Sample()
	got := scontrol.Run(site, clitest.Words("create PartitionName=own Features=intel AllowAccounts=lab Priority=5 PreemptMode=CANCEL GraceTime=90 QOS=q")...)
	want := settings.Partition{
		Name: "own", State: settings.Up, Nodes: settings.AllNodes, Features: []string{"intel"}, AllowAccounts: []string{"lab"}, QOS: "q",
		PriorityTier: new(5), PriorityFactor: new(5), PreemptMode: settings.PreemptCancel, GraceTime: settings.Span(90 * time.Second),
	}
	if sent := clitest.Sent(t, site, api.Configure); len(sent) != 1 || !reflect.DeepEqual(*sent[0].Settings.Partition("own"), want) {
		t.Errorf("got %+v, having sent %+v", got, sent)
	}
}
