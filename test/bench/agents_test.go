//go:build cluster

package bench

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sitebox/gossip/port"
	"sitebox/test/site"
)

// BenchmarkAgents forms a cluster of many agents on loopback, as an administrator would, and runs a step on them all.
func BenchmarkAgents(b *testing.B) {
	const count = 100
	dir, work := site.TempDir(b), site.TempDir(b)
	on := func(n int) site.Shell {
		return site.Shell{T: b, Work: work, Setup: fmt.Sprintf("export SITEBOX_DIR=%s/n%d PATH=%[1]s/n1/bin:%[3]s:$PATH", dir, n, filepath.Dir(site.Binary()))}
	}
	var pids []int
	began := time.Now()
	for n := 1; n <= count; n++ {
		verb := "init"
		if n > 1 {
			verb = "join " + on(1).Run("sitebox token")
		}
		// The agents share one copy of the program, as they would one machine's.
		on(n).Run(fmt.Sprintf(`mkdir -p "$SITEBOX_DIR/bin"; ln %s "$SITEBOX_DIR/bin/"; sitebox %s --node n%d --address 127.0.0.1 --port %d`,
			site.Binary(), verb, n, must(port.Free(netip.MustParseAddr("127.0.0.1")))))
		b.Cleanup(func() { on(n).Run("sitebox stop") })
		pids = append(pids, must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(fmt.Sprintf("%s/n%d/agent.pid", dir, n))))))))
	}
	on(count).Await("sinfo -h -t idle -o %D", fmt.Sprint(count))
	b.ReportMetric(time.Since(began).Seconds(), "forming-s")

	var times []time.Duration
	for range 5 {
		began := time.Now()
		on(count).Expect(fmt.Sprintf("srun -N%d printenv SLURMD_NODENAME | sort -u | wc -l", count), fmt.Sprint(count))
		times = append(times, time.Since(began))
		on(count).Await("squeue -h | wc -l", "0")
	}
	b.ReportMetric(times[0].Seconds(), "first-srun-s")
	b.ReportMetric(median(times).Seconds(), "srun-s")

	rest()
	const watched = 20 * time.Second
	first, all := cpuTime(pids[:1]), cpuTime(pids)
	time.Sleep(watched)
	b.ReportMetric(100*float64(cpuTime(pids[:1])-first)/float64(watched), "idle-founder-%-of-a-core")
	b.ReportMetric(100*float64(cpuTime(pids)-all)/float64(watched)/count, "idle-agent-%-of-a-core")
	b.ReportMetric(megabytes(pids...)/count, "agent-MB")
}
