package scontrol

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
)

func TestAdjust(t *testing.T) {
	for _, c := range [][3]string{
		{"a,b", "c", "c"}, {"a,b", "+c,d", "a,b,c,d"}, {"a,b", "-a", "b"}, {"a,b", "+c,-a", "b,c"}, {"a", "+a", "a"}, {"a", "", ""},
		{"", "-a,-b", "-a,-b"}, {"-a", "-b", "-a,-b"}, {"-a,-b", "+a", "-b"}, {"-a", "b", "b"}, {"", "+a", "a"},
	} {
		had := strings.FieldsFunc(c[0], func(r rune) bool { return r == ',' })
		if got := strings.Join(adjust(had, c[1]), ","); got != c[2] {
			t.Errorf("%q with %q is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestCreateReservation(t *testing.T) {
	const common = "create res StartTime=uts1900003600 Duration=90 Accounts=lab "
	flags := func(f ...api.ReservationFlag) []api.ReservationFlag { return f }
	for line, want := range map[string]api.Reservation{
		"nodes=n[1-2] flags=maint,daily,Weekly":    {Extent: api.Extent{Nodes: "n[1-2]"}, Flags: flags(api.Maint, api.Weekly)},
		"Nodes=n1,n2 CoreCnt=3,1":                  {Extent: api.Extent{Nodes: "n[1-2]", Cores: []int{3, 1}}},
		"TRES=gres/gpu:a100=2,cpu=4,license/tex=1": {Extent: api.Extent{GPUs: 2, GPUType: "a100", CPUs: 4}, Licenses: "tex:1"},
		"Licenses=matlab":                          {Licenses: "matlab", Flags: flags(api.AnyNodes)},
		"PartitionName=gpu":                        {Partition: "gpu", Extent: api.Extent{Nodes: "ALL"}},
	} {
		site := clitest.Sample()
		clitest.Answer(site, api.Reserve, struct{}{})
		got := scontrol.Run(site, clitest.Words(common+line)...)
		sent := clitest.Sent(t, site, api.Reserve)
		if len(sent) != 1 || got.Out != "Reservation created: lab_1\n" {
			t.Fatalf("%s: %+v", line, got)
		}
		want.Name, want.Start, want.Duration, want.Accounts, want.Zone = "lab_1", 1_900_003_600_000, 90*time.Minute, []string{"lab"}, sent[0].Reservation.Zone
		if !reflect.DeepEqual(sent[0].Reservation, want) {
			t.Errorf("%s sent %+v, want %+v", line, sent[0].Reservation, want)
		}
	}
	scontrol.Refuses(t, clitest.Sample(), map[string]string{
		common: "must be specified", common + "Nodes=n99": "there is no node n99", common + "NodeCnt=0": "Invalid NodeCnt",
		common + "Nodes=n1 Flags=magnetic": "MAGNETIC is not supported", common + "Nodes=n1 EndTime=tomorrow": "not both",
		common + "Nodes=n1 Users=no-such-user": "Error creating the reservation: Invalid user id", common + "TRES=mem=4G": "memory comes with the cores",
		common + "Nodes=n1 Duration=0": "more than 0", "update ReservationName=none Duration=5": "Requested reservation is invalid",
	})
}
