//go:build cluster

package pbs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sitebox/test/netns"
	"sitebox/test/site"
)

// These launchers know Torque's and Grid Engine's variables too, and must not go looking for those systems' daemons.
func TestMpirun(t *testing.T) {
	source, err := filepath.Abs("../mpi/testdata/sum.c")
	if err != nil {
		t.Fatal(err)
	}
	// The site has a host of its own, since MPI libraries use every interface that they find.
	host, dir := netns.NewBridge(t).Host("laptop", "10.78.0.1/24"), filepath.Join(site.TempDir(t), "site")
	root := site.Shell{T: t, Work: site.TempDir(t), Wrap: host.Command}
	demo := fmt.Sprintf("%s demo --dir %s ", site.Binary(), dir)
	t.Cleanup(func() { root.Run(demo + "--stop") })
	root.Run(demo + "--detach")
	// The machine has fewer cores than the nodes claim.
	root.Setup = ". " + dir + "/env; export OMPI_CC=gcc MPICH_CC=gcc OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none" +
		" PRTE_MCA_hwloc_default_binding_policy=none"

	prefix := cmp.Or(os.Getenv("SITEBOX_TEST_PREFIX"), "/opt/sitebox-ci")
	for _, l := range []struct{ name, compiler, mpirun string }{
		{"openmpi4", "mpicc.openmpi", "mpirun.openmpi"},
		{"mpich4", "mpicc.mpich", "mpirun.mpich"},
		{"openmpi5", prefix + "/openmpi5/bin/mpicc", prefix + "/openmpi5/bin/mpirun"},
		{"mpich5", prefix + "/mpich5/bin/mpicc", prefix + "/mpich5/bin/mpirun"},
	} {
		t.Run(l.name, func(t *testing.T) {
			site.Need(t, "gcc", l.compiler, l.mpirun)
			sh := root
			sh.T, sh.Work = t, site.TempDir(t)
			sh.Run(fmt.Sprintf("%s -o sum '%s' -Wl,-rpath,%s/../lib", l.compiler, source, filepath.Dir(l.compiler)))
			const pbs, sge = "#PBS -V -j oe -o out -d . -W block=true -l walltime=120,", "#$ -V -j y -o out -cwd -sync y -l h_rt=120 "
			for _, c := range []struct{ directive, options, want string }{
				{pbs + "select=2:ncpus=4:mpiprocs=2", "", "4 ranks on 2 nodes sum to 6"},
				{pbs + "nodes=3:ppn=1", "-np $PBS_NP -machinefile $PBS_NODEFILE", "3 ranks on 3 nodes sum to 3"},
				{sge + "-pe mpi 5", "-np $NSLOTS", "5 ranks on 2 nodes sum to 10"},
			} {
				sh.Write("job", fmt.Sprintf("#!/bin/sh\n%s\n%s %s ./sum\n", c.directive, l.mpirun, c.options))
				sh.As("user1").Expect("rm -f out; qsub job >/dev/null; cat out", c.want)
			}
		})
	}
}
