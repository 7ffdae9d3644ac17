//go:build cluster

package cluster

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"sitebox/test/site"
)

// The scheduler's disk is stalled by taking its log's lock.
func TestAJobIsSentAheadButNotConfirmedBeforeTheSchedulerHasStoredIt(t *testing.T) {
	s := site.Start(t)
	scheduler := s.Status().Scheduler
	s.Submit("--hold --wrap true") // by when the nodes have nothing more to commit
	logOf := func(node string) *sql.DB {
		db, err := sql.Open("sqlite3", filepath.Join(s.Dir, node, "private/replica/log.db")+"?_busy_timeout=30000&_txlock=immediate")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return db
	}
	// Only one write goes ahead, so a trial is void if some other command comes first.
	for trial := 0; ; trial++ {
		name := fmt.Sprint("stalled-", trial)
		stall, err := logOf(scheduler).Begin()
		if err != nil {
			t.Fatal(err)
		}
		var last int64
		if err := stall.QueryRow("SELECT max(idx) FROM log").Scan(&last); err != nil {
			t.Fatal(err)
		}
		s.Run(fmt.Sprintf("(sbatch --hold -J %s --wrap true >%[1]s 2>&1 &)", name))
		var ours bool
		for _, node := range site.Nodes() {
			if db := logOf(node); node != scheduler {
				site.Eventually(t, node+" has an entry that the scheduler has not stored", func() bool {
					return db.QueryRow("SELECT instr(data, CAST(? AS BLOB)) > 0 FROM log WHERE idx = ?", name, last+1).Scan(&ours) == nil
				})
			}
		}
		if ours { // a listing takes a round trip to the followers, by when their answers have come
			s.Expect(fmt.Sprintf("for _ in 1 2 3; do timeout 5 squeue -h -n %s; done; cat %[1]s", name), "")
		}
		if err := stall.Rollback(); err != nil {
			t.Fatal(err)
		}
		if s.Await("cut -c1-19 "+name, "Submitted batch job"); ours {
			return
		}
	}
}
