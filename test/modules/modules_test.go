//go:build cluster

// Package modules tests the module command and the catalogue on a whole cluster.
package modules

import (
	"fmt"
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// output returns a script that runs a job to its end, and prints what it wrote.
func output(args string) string { return "sbatch -Q --wait -o out " + args + "; cat out" }

func TestModules(t *testing.T) {
	site.Need(t, "tcsh", "zsh", "fish")
	s := site.Start(t)
	s.Run(`mkdir -p app/bin; printf '#!/bin/sh\necho solved\n' >app/bin/solve; chmod 755 app/bin/solve`)
	on := func(t *testing.T, node string) site.Shell {
		sh := s.On(node)
		sh.T = t
		return sh
	}

	t.Run("a node that was down gets the module", func(t *testing.T) {
		sh := on(t, "n1")
		s.Kill("n3")
		on(t, "n2").Run("sitebox module add solver/1.0 --prefix app")
		sh.Run("test ! -e " + s.Dir + "/n3/modules/catalogue/solver")
		s.Restart()
		sh.Write("job.csh", "#!/bin/tcsh\nmodule load solver\necho $SLURMD_NODENAME `solve` $_LMFILES_\n")
		sh.Expect(output("-w n3 job.csh"), "n3 solved "+s.Dir+"/n3/modules/catalogue/solver/1.0")
	})

	t.Run("every shell has module", func(t *testing.T) {
		sh := on(t, "n1")
		for _, export := range []string{"ALL", "NONE"} {
			for _, shell := range []string{"/bin/sh", "/bin/bash -l", "/bin/zsh -f", "/bin/tcsh -f", "/usr/bin/env fish"} {
				sh.Write("job", "#!"+shell+"\nmodule load solver\nsolve\n")
				sh.Expect(output("-w n2 --export="+export+" job"), "solved")
			}
			sh.Expect(output("--export="+export+" --wrap 'module load solver; solve'"), "solved")
		}
	})

	t.Run("a tcsh job outlives an error in a file that it sources", func(t *testing.T) {
		sh := on(t, "n1").As("user1")
		sh.Write("faulty.csh", "echo $undefined\n")
		sh.Write("user.csh", "#!/bin/csh -f\nsource faulty.csh\nmodule load solver\nsolve\nhead -1 $0\n")
		sh.Expect("sbatch -Q --wait -o csh-out user.csh; cat csh-out", "undefined: Undefined variable.\nsolved\n#!/bin/csh -f")
	})

	t.Run("a script that srun starts has module", func(t *testing.T) {
		sh := on(t, "n1")
		sh.Write("task", "#!/bin/sh\nmodule load solver\nsolve\n")
		sh.Expect("chmod 755 task; srun -Q -N2 --export=NONE ./task", "solved\nsolved")
	})

	t.Run("a job unloads what its submitter loaded", func(t *testing.T) {
		on(t, "n1").Expect("module load solver; "+output(`-w n2 --wrap 'solve; module purge; command -v solve || echo gone'`), "solved\ngone")
	})

	t.Run("a constraint finds the node that has the software", func(t *testing.T) {
		sh := on(t, "n1")
		// The nodes share a disk, but each agent has a /proc/self of its own.
		sh.Run("sitebox module add cuda/12.4 --prefix app --needs " + fmt.Sprintf("/proc/self/task/%d", s.PID("n2")))
		sh.Expect("module avail cuda 2>&1 | grep -c 'cuda/12.4 <missing>'", "1")
		for _, constraint := range []string{"module:cuda/12.4", "module:cuda", "'intel&module:cuda'"} {
			sh.Await(output("--constraint="+constraint+" --wrap 'echo $SLURMD_NODENAME'"), "n2")
		}
		sh.Refuse("sbatch --constraint=module:cuda/99 --wrap true")
	})

	t.Run("only administrators edit", func(t *testing.T) {
		user := on(t, "n1").As("user1")
		user.Refuse("sitebox module remove solver/1.0", "only an administrator")
		user.Expect("sbatch -Q --wait -o user-out --wrap 'module load solver; solve'; cat user-out", "solved")
	})

	t.Run("removal reaches every node", func(t *testing.T) {
		on(t, "n3").Run("sitebox module remove solver/1.0")
		on(t, "n1").Await("ls "+s.Dir+"/n?/modules/catalogue/ | grep -c solver", "0")
	})
}
