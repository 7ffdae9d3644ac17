package sched

import (
	"errors"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/sched/state"
)

func TestAnOlderReleaseHoldsBackOnlyWhatItDoesNotKnow(t *testing.T) {
	audit, lose := (&state.Command{Version: 1, Audit: true}).Kinds(), (&state.Command{Version: 1, Lose: "n1"}).Kinds()
	older := api.Beacon{Kinds: state.Known()}
	older.Kinds[1] &^= audit[1]
	if knows(older, audit) || knows(older, state.Known()) || !knows(older, lose) || !knows(api.Beacon{Kinds: Kinds()}, audit) {
		t.Errorf("a node that knows %x is misjudged", older.Kinds)
	}
}

func TestACommandFromALaterReleaseIsRefused(t *testing.T) {
	for _, later := range []map[int]any{{1: state.Version + 1}, {1: state.Version, 127: true}, {1: state.Version, 500: true}} {
		if _, err := state.Decode(wire.Marshal(later)); !errors.Is(err, state.ErrTooNew) {
			t.Errorf("%v: %v", later, err)
		}
	}
	c, err := state.Decode(wire.Marshal(state.Command{Version: state.Version, Audit: true}))
	if want := (state.Kinds{1 << 1, 1 << (84 - 64)}); err != nil || c.Kinds() != want {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestNoTwoMembersBeginTheSameEpoch(t *testing.T) {
	roster := api.Roster{Peers: []api.Peer{{Name: "a"}, {Name: "b"}, {Name: "c"}}}
	begunBy := map[uint64]string{}
	for earliest := uint64(100); earliest < 120; earliest++ {
		for _, node := range []string{"a", "b", "c", "newcomer"} {
			epoch := ownEpoch(earliest, roster, node)
			if other, taken := begunBy[epoch]; taken && other != node || epoch < earliest || epoch > earliest+3 {
				t.Fatalf("from %d, %s begins %d; so far: %v", earliest, node, epoch, begunBy)
			}
			begunBy[epoch] = node
		}
	}
}
