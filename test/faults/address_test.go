//go:build cluster

package faults

import (
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

// No connection is closed when an address goes, and gossip soon finds the new one, so nothing else would end the old session.
func TestANodeThatMovesIsStillHeard(t *testing.T) {
	t.Parallel()
	_, ash, birch, _ := lab.Start(t)
	ash.Work = site.TempDir(t)
	birch.Work = ash.Work
	id := ash.Submit("-w birch --wrap '" + ash.Gate("moved") + "'")
	ash.Await("squeue -h -o %T", "RUNNING")
	birch.Run("PATH=$PATH:/usr/sbin; ip address flush dev eth0; ip address add 10.77.0.99/24 dev eth0; touch moved")
	ash.Await("sacct -nXP -o State -j "+id, "COMPLETED")
	birch.Expect("timeout 90 srun -Q -w cedar printenv SLURMD_NODENAME || { squeue; sinfo; }", "cedar")
}
