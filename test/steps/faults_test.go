//go:build cluster

package steps

import (
	"bytes"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"sitebox/test/site"
)

func TestAGigabyteSurvivesTheAgentsOnItsWay(t *testing.T) {
	const third = 1<<30/3 + 1
	s := site.Start(t)
	sent, received, said := crc32.NewIEEE(), crc32.NewIEEE(), new(bytes.Buffer)
	srun := s.Command("exec srun -w n2 cat")
	srun.Stdin, srun.Stderr = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 3*third), sent), said
	output, err := srun.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	background(t, srun)
	for _, node := range []string{"n2", "n1"} { // the task's, then srun's
		if _, err := io.CopyN(received, output, third); err != nil {
			t.Fatalf("before %s was killed: %v: %s", node, err, said)
		}
		s.Kill(node)
		s.Restart()
	}
	rest, _ := io.Copy(received, output)
	if err := srun.Wait(); err != nil || rest != third || sent.Sum32() != received.Sum32() {
		t.Fatalf("%v: the last third has %d bytes, and the sums are %x and %x: %s", err, rest, sent.Sum32(), received.Sum32(), said)
	}
	if kib := srun.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kib > 200<<10 {
		t.Errorf("srun took %d MiB", kib>>10)
	}
	s.Await("sacct -nP -j 100001 -o State", "COMPLETED\nCOMPLETED")
}

func TestStepsNeedNoScheduler(t *testing.T) {
	s := site.Start(t)
	s.Write("job", "#!/bin/sh\ntouch up; "+s.Gate("alone")+"; srun -J first echo one; srun -J second false; touch over; "+s.Gate("end"))
	job := s.Submit("-w n1 -n2 -o out job")
	s.Await("ls up", "up")
	s.Kill("n2", "n3")
	s.Write("alone", "")
	s.Await("ls over", "over")
	s.Kill("n1") // what it knows of the steps must be on its disk
	s.Restart()
	s.Write("end", "")
	s.Await("sacct -nP -j "+job+" -o JobName,State", "job|COMPLETED\nbatch|COMPLETED\nfirst|COMPLETED\nsecond|FAILED")
	s.Expect("grep -c one out", "2")
}

func TestAScriptsStepsOutliveEveryAgent(t *testing.T) {
	s := site.Start(t)
	s.Write("task", "#!/bin/sh\necho before; touch up.$SLURM_PROCID; "+s.Gate("go")+"; seq 20000; touch over.$SLURM_PROCID; exit $SLURM_PROCID")
	s.Write("job", "#!/bin/sh\nsrun -J long ./task >lines; echo $?; srun -J next -n1 -w n3 printenv SLURM_STEP_ID")
	job := s.Submit("-N3 -o out -e /dev/null job")
	s.Await("ls up.* | wc -l", "3")
	s.Kill(site.Nodes()...)
	s.Write("go", "")
	s.Await("ls over.* | wc -l", "3")
	s.Restart()
	s.Await("sacct -nP -j "+job+" -o JobName,ExitCode,State", "job|0:0|COMPLETED\nbatch|0:0|COMPLETED\nlong|2:0|FAILED\nnext|0:0|COMPLETED")
	s.Expect("cat out; sort lines | uniq -c | awk '{ print $1 }' | uniq -c | xargs", "2\n1\n20001 3")
}

func TestADeadCommandFreesWhatItHeld(t *testing.T) {
	shared := site.Start(t)
	const task = "sh -c 'echo $$ >pid.$SLURM_PROCID; exec sleep 600'"
	const tasksLeft = "for file in pid.*; do kill -0 $(cat $file) 2>/dev/null && echo $file; done"

	t.Run("srun", func(t *testing.T) {
		s := within(shared, t)
		srun := background(t, s.Command("exec srun -J running -N3 "+task))
		s.Await("cat pid.* | wc -l", "3")
		kill(srun)
		s.Await("squeue -h -t all -n running -o %T; "+tasksLeft, "CANCELLED")
	})
	t.Run("in the queue", func(t *testing.T) {
		s := within(shared, t)
		for _, command := range []string{"srun", "salloc"} {
			waiting := background(t, s.Command("exec "+command+" --hold -J "+command+" true"))
			s.Await("squeue -h -n "+command+" -o %T", "PENDING")
			kill(waiting)
			s.Await("squeue -h -t all -n "+command+" -o %T", "CANCELLED")
		}
	})
	t.Run("a step", func(t *testing.T) {
		s := within(shared, t)
		job := s.Submit("-w n2,n3 -N2 --wrap 'sleep 600'")
		s.Await("squeue -h -j "+job+" -o %T", "RUNNING")
		srun := background(t, s.Command("exec srun --jobid "+job+" "+task))
		s.Await("cat pid.* | wc -l", "2")
		kill(srun)
		s.Expect("srun -Q --jobid "+job+" echo free; "+tasksLeft+"; scancel "+job, "free\nfree")
	})
	t.Run("while its agent is away", func(t *testing.T) {
		s := within(shared, t)
		dying := background(t, s.Command("exec srun -J dying -w n2 "+task))
		living := background(t, s.Command("exec srun -J living -w n3 sh -c 'touch up; "+s.Gate("go")+"'"))
		s.Await("ls pid.0 up | wc -l", "2")
		s.Kill("n1")
		kill(dying)
		s.Restart()
		s.Await("squeue -h -t all -n dying -o %T; "+tasksLeft, "CANCELLED")
		if s.Write("go", ""); living.Wait() != nil {
			t.Errorf("the other srun ended with %v", living.ProcessState)
		}
	})
	t.Run("its reader", func(t *testing.T) {
		s := within(shared, t)
		s.Expect("srun -Q -N2 -J piped yes | head -1; echo ${PIPESTATUS[0]}", "y\n141")
		s.Await("squeue -h -n piped", "")
	})
}

func TestALostHostEndsTheStep(t *testing.T) {
	s := site.Start(t)
	// A task's parent is its supervisor, whose parent is the host.
	said, err := s.Try(`srun -N2 sh -c '[ $SLURM_PROCID = 0 ] || kill -9 $(cut -d" " -f4 /proc/$PPID/stat); sleep 600'`)
	if err == nil || !strings.Contains(said, "task 1: Killed") {
		t.Errorf("got %v: %s", err, said)
	}
	s.Await("squeue -h", "")
}
