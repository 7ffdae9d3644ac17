//go:build cluster

package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/test/site"
)

// compare times the everyday commands on an empty site and a grown one by turns, so that the machine's moods touch both alike.
func compare(b *testing.B, grown *subject, queued, past string) {
	empty := start(b)
	own, _ := empty.command("sbatch", "--parsable", "--hold", "stamp")
	ran, _ := empty.command("sbatch", "--parsable", "--wait", "-o", "/dev/null", "--wrap", "true")
	ids := map[*subject][2]string{empty: {own, ran}, grown: {queued, past}}
	listing := func(s *subject, want string, name string, args ...string) time.Duration {
		said, took := s.command(name, args...)
		if said != want {
			b.Fatalf("%s printed %q, not %q", name, said, want)
		}
		return took
	}
	for name, sample := range map[string]func(*subject) time.Duration{
		"submit":   func(s *subject) time.Duration { _, took := s.command("sbatch", "--hold", "stamp"); return took },
		"start":    (*subject).timeStart,
		"squeue-j": func(s *subject) time.Duration { return listing(s, "PD", "squeue", "-h", "-o%t", "-j", ids[s][0]) },
		"sacct-j": func(s *subject) time.Duration {
			return listing(s, "COMPLETED", "sacct", "-nPX", "-oState", "-j", ids[s][1])
		},
	} {
		var before, after []time.Duration
		for range 101 {
			before, after = append(before, sample(empty)), append(after, sample(grown))
		}
		b.ReportMetric(milliseconds(median(after)), name+"-ms")
		b.ReportMetric(float64(median(after))/float64(median(before)), name+"-times-empty")
	}
	empty.Stop()
}

// timeRestart kills every agent, and reports how long it is from starting them until a job has run.
func (s *subject) timeRestart() {
	s.Kill(site.Nodes()...)
	began := time.Now()
	s.Restart()
	s.timeStart()
	s.b.ReportMetric(time.Since(began).Seconds(), "restart-s")
}

func BenchmarkGrowthOfTheQueue(b *testing.B) {
	const jobs = 100_000
	s := start(b)
	past, _ := s.command("sbatch", "--parsable", "--wait", "-o", "/dev/null", "--wrap", "true")
	s.Run("sbatch -p pg -c 4 -o /dev/null --wrap 'touch full; exec sleep 3600'; until [ -e full ]; do sleep 0.1; done")
	scheduler := s.PID(s.Status().Scheduler)
	rest()
	before, began := megabytes(scheduler), time.Now()
	last := s.sweep(jobs, "pg")
	b.ReportMetric(jobs/time.Since(began).Seconds(), "submissions/s")
	rest()
	b.ReportMetric((megabytes(scheduler)-before)*1000/jobs, "KB-per-waiting-job")
	compare(b, s, fmt.Sprint(last-jobs/2), past)
	s.timeRestart()
	s.Expect("squeue -h -t PD -p pg | wc -l; scancel -t PD -p pg", fmt.Sprint(jobs))
}

// BenchmarkGrowthOfTheHistory copies the row of a real job into each replica's history, since to run so many would take an hour.
func BenchmarkGrowthOfTheHistory(b *testing.B) {
	const rows = 1_000_000
	work := site.Shell{T: b, Work: site.TempDir(b)}
	made := &site.Site{Shell: work, Dir: filepath.Join(site.TempDir(b), "site")}
	made.Shell = made.On("n1")
	must(exec.Command(site.Binary(), "demo", "--dir", made.Dir, "--detach", "--first-job-id", fmt.Sprint(rows+1)).Output())
	b.Cleanup(made.Stop)
	s := measure(b, made)
	s.timeStart()
	job := must(api.History.Call(b.Context(), s.agent, api.HistoryQuery{Steps: true})).Jobs[0]
	queued, _ := s.command("sbatch", "--parsable", "--hold", "stamp")
	s.Stop()
	for _, node := range site.Nodes() {
		db := must(sql.Open("sqlite3", filepath.Join(s.Dir, node, "private/replica/history.db")+"?_synchronous=OFF"))
		tx := must(db.Begin())
		insert := must(tx.Prepare("INSERT INTO jobs SELECT ?1, 0, seq, ?1, user, ?2, ?3, ?4, NULL FROM jobs WHERE rowid = 1"))
		for id := range api.JobID(rows) {
			past, age := job, -time.Duration(rows-id)*time.Second
			past.ID, past.Submitted, past.Started, past.Ended = id+1, job.Submitted.Add(age), job.Started.Add(age), job.Ended.Add(age)
			must(insert.Exec(past.ID, past.Submitted, past.Ended, []byte(wire.Marshal(&past))))
		}
		must(0, errors.Join(insert.Close(), tx.Commit(), db.Close()))
	}
	s.Restart()
	s.timeRestart()
	for was := time.Duration(0); cpuTime(s.own("n1"))-was > time.Second/10; time.Sleep(time.Second) { // each start begins a check of the whole file
		was = cpuTime(s.own("n1"))
	}
	compare(b, s, queued, fmt.Sprint(rows/2))
}

// BenchmarkGrowthOfQueries times starts with and without others asking for the queue, by turns.
func BenchmarkGrowthOfQueries(b *testing.B) {
	const askers, perSecond, waiting = 4, 200, 100
	s := start(b)
	s.Run(fmt.Sprintf("for _ in $(seq %d); do sbatch --hold stamp; done", waiting))
	var quiet, busy []time.Duration
	var asked atomic.Int64
	var askedFor time.Duration
	for range 5 {
		ctx, stop := context.WithCancel(b.Context())
		var asking sync.WaitGroup
		began := time.Now()
		for range askers {
			asking.Go(func() {
				for tick := time.Tick(askers * time.Second / perSecond); ctx.Err() == nil; <-tick {
					query := api.JobQuery{Filter: api.Filter{States: []api.State{api.Pending, api.Running}}}
					if list, err := api.Jobs.Call(ctx, s.agent, query); len(list.Jobs) >= waiting {
						asked.Add(1)
					} else if !errors.Is(err, context.Canceled) {
						b.Errorf("%d jobs: %v", len(list.Jobs), err)
					}
				}
			})
			time.Sleep(time.Second / perSecond)
		}
		for range 41 {
			busy = append(busy, s.timeStart())
		}
		stop()
		askedFor += time.Since(began)
		asking.Wait()
		for range 41 {
			quiet = append(quiet, s.timeStart())
		}
	}
	b.ReportMetric(float64(asked.Load())/askedFor.Seconds(), "queries/s")
	b.ReportMetric(float64(median(busy))/float64(median(quiet)), "start-times-quiet")
}
