//go:build cluster

package life

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/node/home"
	"sitebox/sched"
	"sitebox/sched/state"
	"sitebox/sched/store"
	"sitebox/test/site"
)

func homeOf(s *site.Site, node string) home.Home {
	return home.Home{Dir: sitedir.Dir(filepath.Join(s.Dir, node))}
}

func TestANewKindOfCommandWaitsForEveryReplica(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	s.On("n3").Run("sitebox stop")

	// This stands in for n3, as gossip would have it under a release that knows no audits.
	h := homeOf(s, "n3")
	local, errLocal := h.ReadLocal()
	membership, errMembership := home.MembershipFile.Read(h)
	charter, err := home.CharterFile.Read(h)
	if err := errors.Join(errLocal, errMembership, err); err != nil {
		t.Fatal(err)
	}
	replica := charter.Voters[slices.IndexFunc(charter.Voters, func(id string) bool { return sched.NodeOf(id) == "n3" })]
	older := api.Beacon{Version: "0.0.9", Replica: replica, Kinds: state.Known()}
	older.Kinds[1] &^= (&state.Command{Audit: true}).Kinds()[1]
	mesh, err := gossip.Open(gossip.Config{Identity: membership.Identity, Roster: charter.Roster, Address: local.Address, Port: local.Port, Meta: wire.Marshal(older)})
	if err != nil {
		t.Fatal(err)
	}
	defer mesh.Close()
	s.Await("sitebox verify 2>&1 | grep -c 'until n3 has been upgraded: its sitebox 0.0.9'", "1")
	s.Run("sbatch -Q --wait -w n1 -o /dev/null --wrap true")

	mesh.Close()
	s.Restart()
	awaitAgreement(s.Shell, 3)
}

func TestDataThatIsTooNewIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	n3 := s.On("n3")
	n3.Run("sitebox stop")
	log, err := store.OpenLog(filepath.Join(homeOf(s, "n3").Replica(), "log.db"))
	if err != nil {
		t.Fatal(err)
	}
	last, err := log.LastIndex()
	later := &raft.Log{Index: last + 1, Term: 2, Data: wire.Marshal(map[int]any{1: state.Version, 127: true})}
	if err := errors.Join(err, log.StoreLog(later), log.Close()); err != nil {
		t.Fatal(err)
	}
	n3.Refuse("sitebox start", "a kind of command that this sitebox does not know", "install the newer release")

	// SQLite keeps a file's format in the four bytes from 60.
	n3.Run("printf '\\2' | dd of=$SITEBOX_DIR/private/replica/log.db bs=1 seek=63 conv=notrunc status=none")
	n3.Refuse("sitebox start", "it is in format 2", "install the newer release")
	n3.Expect("ls $SITEBOX_DIR/private | grep replica", "replica")
}

func TestAnUpgradeGoesANodeAtATimeWithJobsRunning(t *testing.T) {
	t.Parallel()
	s := site.Start(t)
	job := s.Submit("-N3 -o out --wrap \"srun sh -c 'echo began; " + s.Gate("go") + "; echo ended'\"")
	s.Await("grep -c began out", "3")
	s.Run("mkdir new; cp " + site.Binary() + " new; echo a later release >>new/sitebox")
	for _, node := range []string{"n2", "n1", "n3"} {
		s.On(node).Run("new/sitebox restart; cmp new/sitebox /proc/$(cat $SITEBOX_DIR/agent.pid)/exe")
		s.Run("sbatch -Q --wait -o /dev/null --wrap true")
	}
	s.Write("go", "")
	s.Await("sacct -nPXD -o State -j "+job+"; grep -c ended out", "COMPLETED\n3")
	awaitAgreement(s.Shell, 3)
}
