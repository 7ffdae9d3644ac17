package sinfo

import (
	"encoding/json"
	"slices"
	"testing"

	"sitebox/cli/clitest"
)

var sinfo = clitest.Command{Name: "sinfo", Program: Run}

func TestListings(t *testing.T) {
	sinfo.Prints(t, clitest.Sample(), map[string]string{
		"": "" +
			"PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n" +
			"main*        up   infinite      1   drng n2\n" +
			"main*        up   infinite      1    mix n1\n" +
			"main*        up   infinite      1   idle n10\n" +
			"gpu          up 1-00:00:00      1   idle n10\n",
		"-hs":                          "main*        up   infinite          2/1/0/3 n[1-2,10]\ngpu          up 1-00:00:00          0/1/0/1 n10\n",
		"-ho %F/%C":                    "2/1/0/3/4/10/2/16\n",
		"-ho %N␣%c␣%z␣%O":              "n[1-2,10] 4+ 1:4+:1 0.00-1.50\n",
		"-he -Sc -o %N␣%c":             "n[1-2] 4\nn10 8\n",
		"-hN -o %N␣%R":                 "n1 main\nn2 main\nn10 main\nn10 gpu\n",
		"-hR":                          "new disk             root      2030-03-17T17:46:40 n2\n",
		"-h -t alloc -o %N":            "n[1-2]\n",
		"-h -t mix&~drain -o %N":       "n1\n",
		"-h -t down,resv -o %R␣%D␣%t":  "main 0 n/a\ngpu 0 n/a\n",
		"-h -pgpu -O Gres:|,GresUsed:": "gpu:a100:2|gpu:a100:0(IDX:N/A)\n",
	})
}

func TestNodeOutOfReach(t *testing.T) {
	site := clitest.Sample()
	site.Info.Nodes[2].Responding = false
	sinfo.Prints(t, site, map[string]string{"-hd -o %N␣%T␣%C␣%e": "n10 idle* 0/0/8/8 N/A\n", "-hR -o %N␣%E": "n10 Not responding\nn2 new disk\n", "-hr -o %N": "n[1-2]\n"})
}

func TestClosedPartitionIsHidden(t *testing.T) {
	site := clitest.Sample()
	site.Info.Settings.Partitions[1].AllowGroups = []string{"others"}
	sinfo.Prints(t, site, map[string]string{"-ho %R": "main\n", "-aho %R": "main\ngpu\n", "-p gpu -ho %g": "others\n"})
}

func TestMistakes(t *testing.T) {
	sinfo.Refuses(t, clitest.Sample(), map[string]string{"-t sleepy": `"sleepy" is not one of`, "gpu": "put -p before", "-n n[": "brackets"})
}

func TestJSON(t *testing.T) {
	var document struct {
		Sinfo []struct {
			Partition struct{ Name string }
			Node      struct{ State []string }
			CPUs      struct{ Allocated, Other, Total int }
		}
	}
	if err := json.Unmarshal([]byte(sinfo.Run(clitest.Sample(), "--json", "-n", "n2").Out), &document); err != nil || len(document.Sinfo) != 1 {
		t.Fatalf("got %+v, %v", document, err)
	}
	if g := document.Sinfo[0]; g.Partition.Name != "main" || !slices.Equal(g.Node.State, []string{"MIXED", "DRAIN"}) || g.CPUs.Other != 2 {
		t.Errorf("got %+v", g)
	}
}
