package sched

import (
	"testing"

	"sitebox/internal/api"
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
