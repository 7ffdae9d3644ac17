package pmi

import (
	"io"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/mpi/world"
)

// FuzzServe plays a rank that says anything. The server must return, having answered no more often than it was asked.
func FuzzServe(f *testing.F) {
	f.Add("cmd=init pmi_version=1 pmi_subversion=1\ncmd=put kvsname=x key=a value=b\ncmd=barrier_in\ncmd=get kvsname=x key=a\ncmd=finalize\n")
	f.Add("cmd=init pmi_version=2 pmi_subversion=0\n26    cmd=kvs-put;key=a;value=b;14    cmd=kvs-fence;13    cmd=finalize;")
	f.Add("mcmd=spawn\nexecname=a\ntotspawns=1\nspawnssofar=1\nendcmd\ncmd=abort exitcode=7\n")
	f.Fuzz(func(t *testing.T, said string) {
		if strings.Contains(said, "wait") { // a rank may ask to be kept waiting for another
			return
		}
		var replies counter
		New(&world.World{Job: new(api.Job), Layout: layoutOf([]int{0, 1}), Peers: new(peers)}).Serve(t.Context(), 0, struct {
			io.Reader
			io.Writer
		}{strings.NewReader(said), &replies})
		if asked := strings.Count(said, "cmd"); int(replies) > asked {
			t.Errorf("%d replies to %d requests", replies, asked)
		}
	})
}

type counter int

func (c *counter) Write(reply []byte) (int, error) {
	if len(reply) > 0 {
		*c++
	}
	return len(reply), nil
}
