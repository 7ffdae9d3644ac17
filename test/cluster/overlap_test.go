//go:build cluster

package cluster

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"sitebox/test/site"
)

// The scheduler's disk is stalled by taking its log's lock.
func TestAJobIsSentAheadButNotConfirmedBeforeTheSchedulerHasStoredIt(t *testing.T) {
	s := site.Start(t)
	logOf := func(node string) *sql.DB {
		db, err := sql.Open("sqlite3", filepath.Join(s.Dir, node, "private/replica/log.db")+"?_busy_timeout=30000&_txlock=immediate")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return db
	}
	// trial is void if another command comes first, since only one write goes ahead, or if the log is scrubbed or there is an election.
	trial := func(name string) (valid bool) {
		scheduler := s.Status().Scheduler
		s.Submit("--hold --wrap true") // by when the nodes have nothing more to commit
		stall, err := logOf(scheduler).Begin()
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = stall.Rollback() }()
		var last, term int64
		if stall.QueryRow("SELECT idx, term FROM log ORDER BY idx DESC").Scan(&last, &term) != nil {
			return false
		}
		s.Run(fmt.Sprintf("(sbatch --hold -J %s --wrap true >%[1]s 2>&1 &)", name))
		for _, node := range slices.DeleteFunc(site.Nodes(), func(node string) bool { return node == scheduler }) {
			db := logOf(node)
			site.Eventually(t, node+" has an entry that the scheduler has not stored", func() bool {
				return db.QueryRow("SELECT term = ? AND instr(data, CAST(? AS BLOB)) > 0 FROM log WHERE idx > ? ORDER BY idx", term, name, last).Scan(&valid) == nil
			})
			if !valid {
				return false
			}
		}
		// A listing takes a round trip to the followers, by when their answers have come.
		said := s.Run(fmt.Sprintf("for _ in 1 2 3; do timeout 5 squeue -h -n %s || :; done; cat %[1]s", name))
		if s.Status().Scheduler != scheduler {
			return false
		} else if said != "" {
			t.Errorf("before the scheduler has stored the job:\n%s", said)
		}
		return true
	}
	trials := 0
	site.Eventually(t, "a trial is valid", func() bool {
		trials++
		return trial(fmt.Sprint("stalled-", trials))
	})
	s.Await(fmt.Sprint("cut -c1-19 stalled-", trials), "Submitted batch job")
}
