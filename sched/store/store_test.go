package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/sched/state"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryWriteToTheLogIsSynced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.db")
	log := must(OpenLog(path))
	defer log.Close()
	writes := []func() error{
		func() error { return log.StoreLog(&raft.Log{Index: 1}) },
		func() error { return log.DeleteRange(1, 1) },
		func() error { return log.SetUint64([]byte("term"), 1) },
	}
	for _, write := range writes {
		if err := errors.Join(write(), log.Verify(t.Context(), 1, nil)); err != nil || !os.SameFile(must(log.wal.Stat()), must(os.Stat(path+"-wal"))) {
			t.Errorf("the file that is synced is no longer SQLite's: %v", err)
		}
	}
	log.wal.Close()
	for i, write := range writes {
		if write() == nil {
			t.Errorf("write %d succeeds with no sync", i)
		}
	}
}

func TestLogKeepsWhatItIsGivenAndErasesWhatIsDeleted(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "odd name?#.db")
	log := must(OpenLog(path))
	entries := []*raft.Log{{Index: 1, Term: 1, Data: []byte("TOKEN=hunter2")}, {Index: 2, Term: 3, Type: raft.LogBarrier}}
	if err := errors.Join(log.StoreLogs(entries), log.SetUint64([]byte("term"), 3), log.Close()); err != nil {
		t.Fatal(err)
	}
	log = must(OpenLog(path))
	defer log.Close()
	var got raft.Log
	if err := log.GetLog(1, &got); err != nil || string(got.Data) != "TOKEN=hunter2" || must(log.GetUint64([]byte("term"))) != 3 {
		t.Errorf("after reopening: %+v, %v", got, err)
	}
	if err := log.DeleteRange(1, 1); err != nil {
		t.Fatal(err)
	}
	if err := log.GetLog(1, &got); !errors.Is(err, raft.ErrLogNotFound) || must(log.FirstIndex()) != 2 || must(log.LastIndex()) != 2 {
		t.Errorf("after deleting: %v", err)
	}
	for _, file := range must(os.ReadDir(dir)) {
		if bytes.Contains(must(os.ReadFile(filepath.Join(dir, file.Name()))), []byte("hunter2")) {
			t.Errorf("%s still holds the deleted entry", file.Name())
		}
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.db")
	log := must(OpenLog(path))
	must(log.db.Exec("PRAGMA user_version = 99"))
	log.Close()
	if _, err := OpenLog(path); err == nil || !strings.Contains(err.Error(), "format 99") {
		t.Errorf("got %v", err)
	}
}

func newHistory(t *testing.T) *History {
	h := must(OpenHistory(filepath.Join(t.TempDir(), "history.db")))
	t.Cleanup(func() { h.Close() })
	return h
}

// settle adds the entries from one index to another, each with three jobs.
func settle(h *History, from, to uint64) {
	for seq := from; seq <= to; seq++ {
		id := api.JobID(3 * seq)
		h.Add(seq, []api.Job{{ID: id, State: api.Completed}, {ID: id + 1, State: api.Completed}, {ID: id + 2, State: api.Failed}})
	}
}

func rows(t *testing.T, h *History) int {
	return len(find(t, h, api.HistoryQuery{}))
}

func TestAGapIsFilledFromAnotherReplicaWhileRowsGoOnArriving(t *testing.T) {
	whole, behind := newHistory(t), newHistory(t)
	settle(whole, 1, 2100)
	settle(behind, 1, 10)
	rows(t, behind)
	behind.Want(2000)
	settle(behind, 2001, 2100)
	if _, err := behind.Page(t.Context(), Gap{10, 2000}); err == nil {
		t.Error("a history gave out rows that it lacks")
	}
	pages := 0
	for gap, open := behind.Gap(); open; gap, open = behind.Gap() {
		if err := behind.Fill(must(whole.Page(t.Context(), gap))); err != nil {
			t.Fatal(err)
		}
		pages++
	}
	if gap, _ := behind.Gap(); rows(t, behind) != 6300 || gap.From != 2100 || pages != 3 {
		t.Errorf("%d rows up to %d in %d pages; want 6300 up to 2100 in 3", rows(t, behind), gap.From, pages)
	}
}

func TestReplayedRowsChangeNothingAndALaterRowStands(t *testing.T) {
	h := newHistory(t)
	lost, finished := api.Job{ID: 7, State: api.NodeFail}, api.Job{ID: 7, State: api.Completed}
	for range 2 {
		h.Add(1, []api.Job{lost})
		rows(t, h)
		h.Add(2, []api.Job{finished})
	}
	jobs := find(t, h, api.HistoryQuery{Filter: api.Filter{Jobs: []api.Ref{{ID: 7}}}})
	if len(jobs) != 1 || jobs[0].State != api.Completed {
		t.Errorf("got %+v", jobs)
	}
}

func TestTheTallyCoversWhatRowsHoldAndNotTheirOrder(t *testing.T) {
	tally := func(jobs ...api.Job) string {
		h := newHistory(t)
		h.Add(1, jobs)
		h.Add(2, []api.Job{{ID: 9}})
		count, digest, err := h.Tally(t.Context(), 1)
		if count != len(jobs) || err != nil {
			t.Fatalf("%d rows: %v", count, err)
		}
		return digest
	}
	first, second := api.Job{ID: 7}, api.Job{ID: 8, Steps: []api.Step{{}}}
	want := tally(first, second)
	if second.Steps[0].Usage.GPUs = []api.GPUUse{}; tally(second, first) != want {
		t.Error("the same rows have two digests")
	}
	if second.Steps[0].Exit.Code = 1; tally(first, second) == want {
		t.Error("a step's exit code is not in the digest")
	}
}

func TestBlobsAreKeptOnceAndErased(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "blobs")
	b := must(OpenBlobs(dir))
	for _, blob := range []string{"script", "secret", "script"} {
		b.Put([]byte(blob))
	}
	needed := map[state.Hash]bool{state.HashOf([]byte("script")): true}
	if !b.Surplus(needed) || b.Keep(needed) != nil || b.Surplus(needed) || len(must(os.ReadDir(dir))) != 1 {
		t.Error("the secret was not erased")
	}
	if err := os.RemoveAll(dir); err != nil { // so that writing fails, as on a full disk
		t.Fatal(err)
	}
	b.Put([]byte("late"))
	if got := must(b.Get(state.HashOf([]byte("late")))); string(got) != "late" {
		t.Errorf("got %q", got)
	}
}

// find returns the jobs that a query may be about, but for those named "unwanted".
func find(t *testing.T, h *History, q api.HistoryQuery) (jobs []*api.Job) {
	err := h.Find(t.Context(), &q, api.User{}, func(j *api.Job) bool {
		if j.Spec != nil && j.Spec.Name == "unwanted" {
			return false
		}
		jobs = append(jobs, j)
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func TestRowsThatShareMemoryKeepTheirOwnValues(t *testing.T) {
	h := newHistory(t)
	var rows []api.Job
	for id, name := range []string{"a", "a", "unwanted", "a", "b", "unwanted", "unwanted", "b"} {
		rows = append(rows, api.Job{ID: api.JobID(id), Spec: &api.Spec{Name: name}, Steps: []api.Step{{Tasks: id}}, Trace: api.Trace{Every: 1}})
	}
	rows[2].Reason = "only this one's"
	h.Add(1, rows)
	for _, steps := range []bool{true, false} {
		found := find(t, h, api.HistoryQuery{Steps: steps})
		for _, got := range found {
			want := rows[got.ID]
			if !steps {
				want.Steps, want.Trace = nil, api.Trace{}
			}
			if len(found) != 5 || !reflect.DeepEqual(*got, want) {
				t.Errorf("among %d jobs, %+v; want %+v", len(found), got, want)
			}
		}
	}
}

func TestAPeriodHasEachOfManyRowsOnce(t *testing.T) {
	h := newHistory(t)
	var want []api.JobID
	for id := range api.JobID(1500) {
		if h.Add(uint64(id+1), []api.Job{{ID: id, Spec: new(api.Spec), Ended: api.Time(id%7) * 10 * oneSecond}}); id%7 >= 2 {
			want = append(want, id)
		}
	}
	var got []api.JobID
	for _, job := range find(t, h, api.HistoryQuery{From: 20 * oneSecond}) {
		got = append(got, job.ID)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("it has %d rows, and not these %d", len(got), len(want))
	}
}
