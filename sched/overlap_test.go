package sched

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestNoAnswerCountsForAnEntryThatTheLeaderFailedToStore(t *testing.T) {
	listen := func() *raft.NetworkTransport {
		transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 1, time.Minute, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { transport.Close() })
		return transport
	}
	leader, follower := heldTransport{listen(), new(overlap)}, listen()
	go func() {
		for {
			select {
			case call := <-follower.Consumer():
				call.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	pipeline, err := leader.AppendEntriesPipeline("", follower.LocalAddr())
	if err != nil {
		t.Fatal(err)
	}
	defer pipeline.Close()
	expect := func(counted bool, entries ...*raft.Log) {
		t.Helper()
		sent := &raft.AppendEntriesRequest{Entries: entries}
		if err := leader.AppendEntries("", follower.LocalAddr(), sent, new(raft.AppendEntriesResponse)); (err == nil) != counted {
			t.Errorf("sent alone, %v gives %v", entries, err)
		}
		if _, err := pipeline.AppendEntries(sent, new(raft.AppendEntriesResponse)); err != nil || (<-pipeline.Consumer()).Response().Success != counted {
			t.Errorf("in a pipeline, %v does not give %v: %v", entries, counted, err)
		}
	}

	disk := make(chan error)
	if err := leader.overlap.begin(8, func() error { return <-disk }); err != nil {
		t.Fatal(err)
	}
	expect(true) // a heartbeat
	expect(true, &raft.Log{Index: 7})
	full := errors.New("the disk is full")
	go func() { disk <- full }()
	expect(false, &raft.Log{Index: 7}, &raft.Log{Index: 8})
	if err := leader.overlap.begin(9, func() error { return nil }); !errors.Is(err, full) {
		t.Errorf("the next write gives %v", err)
	}
}
