//go:build cluster

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sitebox/node/proc"
	"sitebox/test/site"
)

// own lists a node's agent and those of its helpers that are sitebox's, and not a job's.
func (s *subject) own(node string) []int {
	return slices.DeleteFunc(append(proc.Descendants(s.PID(node)), s.PID(node)), func(pid int) bool {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return filepath.Base(program) != "sitebox"
	})
}

func cpuTime(pids []int) (sum time.Duration) {
	for _, pid := range pids {
		for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
			var ran time.Duration
			text, _ := os.ReadFile(path) // a thread that has gone did little
			_, _ = fmt.Sscan(string(text), &ran)
			sum += ran
		}
	}
	return sum
}

// BenchmarkFootprint measures the agents at rest after some work, and then what running jobs add.
func BenchmarkFootprint(b *testing.B) {
	s := start(b)
	s.Run("sbatch --wait -o /dev/null --array=1-200 --wrap true; srun -N3 true; squeue; sacct")
	rest()
	const watched = time.Minute
	scheduler, before := s.Status().Scheduler, map[string]time.Duration{}
	for _, node := range site.Nodes() {
		before[node] = cpuTime(s.own(node))
	}
	most := map[string]float64{}
	for began := time.Now(); time.Since(began) < watched; time.Sleep(250 * time.Millisecond) {
		for _, node := range site.Nodes() {
			most[node] = max(most[node], megabytes(s.own(node)...))
		}
	}
	var voterCPU, voterMemory float64
	for _, node := range site.Nodes() {
		cpu, memory := 100*float64(cpuTime(s.own(node))-before[node])/float64(watched), most[node]
		if node == scheduler {
			b.ReportMetric(cpu, "scheduler-%-of-a-core")
			b.ReportMetric(memory, "scheduler-MB")
		} else {
			voterCPU, voterMemory = max(voterCPU, cpu), max(voterMemory, memory)
		}
	}
	b.ReportMetric(voterCPU, "voter-%-of-a-core")
	b.ReportMetric(voterMemory, "voter-MB")

	const jobs = 12
	idle := s.growing()
	s.Run(strings.Repeat("sbatch -o /dev/null --wrap 'echo >>up; exec sleep 600'\n", jobs))
	s.Await("wc -l <up", fmt.Sprint(jobs))
	rest()
	b.ReportMetric((s.growing()-idle)/jobs, "MB-per-running-job")
	var helpers float64
	for _, node := range site.Nodes() {
		helpers += megabytes(s.own(node)...) - megabytes(s.PID(node))
	}
	b.ReportMetric(helpers/jobs, "helpers-MB-per-running-job")
}

// growing is the site's memory that can grow with its jobs: all but the agents' pages of the program, which come and go by megabytes with what they did last.
func (s *subject) growing() (sum float64) {
	for _, node := range site.Nodes() {
		sum += megabytes(s.own(node)...) - kernelFigure(s.PID(node), "smaps_rollup", "Pss_File:")*1024/1e6
	}
	return sum
}

// BenchmarkChurn runs jobs in a row, and measures the scheduler's node after each quarter of them.
func BenchmarkChurn(b *testing.B) {
	const jobs, batch = 200_000, 1000
	s := start(b)
	node := s.Status().Scheduler
	for done := batch; done <= jobs; done += batch {
		if done/batch%2 == 0 {
			s.sweep(batch, "ps")
		} else {
			s.command("sbatch", "-o", "/dev/null", "-t", "60", fmt.Sprint("--array=1-", batch), "--wrap", "echo >>marks")
		}
		for s.queued() > batch/2 {
			time.Sleep(100 * time.Millisecond)
		}
		if done%(jobs/4) == 0 {
			s.Await("squeue -h | wc -l", "0") // running jobs hold descriptors
			var log int64
			for _, path := range must(filepath.Glob(filepath.Join(s.Dir, node, "private/replica/log.db*"))) {
				log += must(os.Stat(path)).Size()
			}
			b.ReportMetric(megabytes(s.PID(node)), fmt.Sprintf("%03dk-MB", done/1000))
			b.ReportMetric(float64(len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.PID(node)))))), fmt.Sprintf("%03dk-descriptors", done/1000))
			b.ReportMetric(float64(log)/1e6, fmt.Sprintf("%03dk-log-MB", done/1000))
		}
	}
	s.Expect("wc -l <marks", fmt.Sprint(jobs))
}
