package sched

import (
	"errors"

	"github.com/hashicorp/raft"
)

// anchoredLog stands in for the entry at which the snapshot ends, once that has been deleted.
//
// A follower with entries beyond its snapshot looks for that one in the log, to check the
// leader's against it. Finding none, it would refuse them and be sent the snapshot for ever.
// The stand-in is never sent to anyone, since that would take the entry before it too.
type anchoredLog struct {
	raft.LogStore
	snapshots raft.SnapshotStore
}

func (l anchoredLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.LogStore.GetLog(index, entry)
	if !errors.Is(err, raft.ErrLogNotFound) || !errors.Is(l.LogStore.GetLog(index-1, new(raft.Log)), raft.ErrLogNotFound) {
		return err
	}
	if list, _ := l.snapshots.List(); len(list) > 0 && list[0].Index == index {
		*entry = raft.Log{Index: index, Term: list[0].Term, Type: raft.LogNoop}
		return nil
	}
	return err
}
