package pmi

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/mpi/world"
)

// peers stands for a second node, whose one rank has published the key "far".
type peers struct {
	world.Peers
	said []string
}

func (p *peers) Gather(_ context.Context, _ string, _ []int, own []byte) ([][]byte, error) {
	return [][]byte{own, wire.Marshal(map[string]string{"far": "away"})}, nil
}

func (p *peers) Abort(status int, message string) { p.Say(fmt.Sprint(status, " ", message)) }
func (p *peers) Say(message string)               { p.said = append(p.said, message) }

func TestConversations(t *testing.T) {
	const hello, welcome = "cmd=init pmi_version=1 pmi_subversion=1\n", "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n"
	const hello2, welcome2 = "cmd=init pmi_version=2 pmi_subversion=0\n", "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n"
	spawn := func(nth string) string {
		return "mcmd=spawn\nexecname=a\ntotspawns=2\nspawnssofar=" + nth + "\nendcmd\n"
	}
	for _, c := range []struct{ name, rank, replies, said string }{
		{"a value comes with the barrier", hello + "cmd=get kvsname=x key=far\ncmd=barrier_in\ncmd=get kvsname=x key=far\n",
			welcome + "cmd=get_result rc=-1 msg=key_not_found\ncmd=barrier_out rc=0\ncmd=get_result rc=0 value=away\n", ""},
		{"threads, refusals and a second program", hello2 + "25    cmd=name-lookup;thrid=17;13    cmd=finalize;" + hello,
			welcome2 + "71    cmd=name-lookup-response;thrid=17;rc=1;errmsg=not_supported_under_srun;27    cmd=finalize-response;rc=0;" + welcome, ""},
		{"spawn", spawn("1") + spawn("2"), "cmd=spawn_result rc=-1 msg=not_supported_under_srun\n", "mpirun"},
		{"abort", "cmd=abort exitcode=7 message=it is over\n", "", "7 MPI rank 0 called MPI_Abort"},
		{"abort with success", "cmd=abort exitcode=256\n", "", "1 MPI rank 0 called MPI_Abort"},
		{"nonsense", "hello there\n", "", "not PMI"},
		{"an endless line", strings.Repeat("x", 2*maxMessage), "", "longer than"},
		{"an endless frame", hello2 + "999999", welcome2, "not a length"},
		{"a rank that dies in mid-word", "cmd=ini", "", ""},
	} {
		p, replies := new(peers), new(strings.Builder)
		New(&world.World{Job: new(api.Job), Layout: layoutOf([]int{0, 1}), Peers: p}).Serve(t.Context(), 0, struct {
			io.Reader
			io.Writer
		}{strings.NewReader(c.rank), replies})
		if said := strings.Join(p.said, "\n"); replies.String() != c.replies || !strings.Contains(said, c.said) || c.said == "" && said != "" {
			t.Errorf("%s: replied %q, and said %q", c.name, replies, said)
		}
	}
}
