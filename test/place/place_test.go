//go:build cluster

// Package place tries shares of GPUs, reservations and `sitebox why` on real agents.
package place

import (
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestJobsShareAGPUByItsMemory(t *testing.T) {
	s := site.Start(t)
	share := func(size string) string {
		return s.Submit("-t 10 --gres=gpumem:" + size + " --wrap 'sleep 600'")
	}
	first, second := share("16G"), share("20G")
	whole := s.Submit("-t 10 --gpus=1 --wrap 'sleep 600'")
	late := share("8G")
	s.Await("squeue -h -S i -o '%T %b' | paste -sd,", "RUNNING gres/gpumem:16G,RUNNING gres/gpumem:20G,RUNNING N/A,PENDING gres/gpumem:8G")
	s.Expect("scontrol -d show job "+first+","+second+","+whole+" | grep -o ' GRES=.*' | paste -sd ''",
		" GRES=gpumem:16G(IDX:0) GRES=gpumem:20G(IDX:0) GRES=gpu:a100:1(IDX:1)")
	s.Expect("(scontrol show job "+whole+"; scontrol -d show node; sinfo -O gres,gresused; sacct -j "+whole+" -Po alloctres) | grep -c gpumem || true", "0")
	s.Refuse("sbatch -v --gpus=1 --gres=gpumem:48G --wrap true", "Requested node configuration is not available")

	follow(t, s, late, "It would start now on n3 with --gres=gpumem:4G:")
}

// follow does as `sitebox why` advises in the line that follows advice, and wants the job to start.
func follow(t *testing.T, s *site.Site, job, advice string) {
	t.Helper()
	said := s.Run("sitebox why " + job)
	_, rest, found := strings.Cut(said, advice+"\n")
	if !found {
		t.Fatalf("why lacks %q:\n%s", advice, said)
	}
	command, _, _ := strings.Cut(rest, "\n")
	s.Run(command)
	s.Await("squeue -h -o %T -j "+job, "RUNNING")
}

func TestWhyExplainsWaitsAndEnds(t *testing.T) {
	s := site.Start(t)
	says := func(job string, parts ...string) {
		t.Helper()
		said := s.Run("sitebox why " + job)
		for _, part := range parts {
			if !strings.Contains(said, part) {
				t.Errorf("why %s lacks %q:\n%s", job, part, said)
			}
		}
	}
	lost := s.Submit("--wrap no-such-command")
	s.Await("sacct -nXPo state -j "+lost, "FAILED")
	says(lost, "exit code 127", "a command was not found", "slurm-"+lost+".out")

	running := s.Submit("-t 60 --gpus=1 --wrap 'sleep 600'")
	s.Await("squeue -h -o %T -j "+running, "RUNNING")
	large := s.Submit("-J large -t 60 --gpus=2 --wrap 'sleep 600'")
	long := s.Submit("-t 3:00:00 --gpus=1 --wrap 'sleep 600'")
	held := s.Submit("-H --wrap true")
	after := s.Submit("-d afterok:" + held + " --wrap true")
	says(running, "does not wait: it has run on n3")
	says(large, "n[1-2]  too small", "room for only 1 of the job's 2 GPUs", "No waiting job is ahead", "It should start on n3 by")
	says(long, "a job that is ahead has it booked", "One job is ahead of it", large, "with --time=00:5")
	says(held, "scontrol release "+held, "It has no expected start while it is held.")
	says(s.Submit("-d afterok:"+running+" --wrap true"), "It should start in roughly")
	says(after, "It waits for job "+held+" (now PENDING) to succeed.")
	follow(t, s, large, "It would start now on n3 with --gpus=1:")

	s.Run("scancel " + held)
	says(held, "never started: it was cancelled by its owner")
	s.Refuse("sitebox why 99", "there is no job 99")
	s.Refuse("sitebox why soon", "is not a job id")
}

func TestSbatchWarnsOfAJobTooLongForTheGapsInAReservation(t *testing.T) {
	s := site.Start(t)
	s.Run("scontrol create reservation ReservationName=class StartTime=now+1hour Duration=2:00:00 Nodes=n1 Users=$(id -un) Flags=daily")
	notice := func(options string) string {
		return "sbatch -v " + options + " --wrap true 2>&1 | grep -o 'reservation class.*' || :"
	}
	s.Expect(notice("-w n1 -t 1-0"), "reservation class recurs on the nodes that the job needs: it cannot start until its time limit is under 22:00:00")
	s.Expect(notice("-w n1 -t 20:00:00"), "")
	s.Expect(notice("-t 1-0"), "") // other nodes will do
}

func TestAReservationOutlivesItsSchedulerAndEndsItsJobs(t *testing.T) {
	s := site.Start(t)
	s.Expect("TZ=America/New_York scontrol create reservation ReservationName=lab StartTime=2037-03-03T09:00 Duration=2:00:00 "+
		"TRES=gres/gpu=1,cpu=2 Users=$(id -un) Flags=weekly", "Reservation created: lab")
	// New York's clocks go forward on 8 March, and the class stays at nine by them.
	clash := func(start string) string {
		return "TZ=UTC scontrol create reservation Duration=30 Nodes=n3 Users=$(id -un) StartTime=" + start
	}
	s.Refuse(clash("2037-03-10T13:00"), "overlaps with another reservation")
	s.Run(clash("2037-03-10T15:00"))

	s.Kill(site.Nodes()...)
	s.Restart()
	s.Expect("scontrol show res lab | grep -o 'TRES=.*'", "TRES=cpu=2,gres/gpu=1")

	s.Run("scontrol create reservation ReservationName=brief StartTime=now Duration=10 Nodes=n2 Users=$(id -un)")
	inside := s.Submit("--reservation=brief -t 60 --wrap 'sleep 600'")
	outside := s.Submit("-w n2 -t 60 --wrap 'sleep 600'")
	s.Await("squeue -h -S i -o '%T %v' | paste -sd,", "RUNNING brief,PENDING (null)")
	s.Run("scontrol update ReservationName=brief EndTime=now+5seconds")
	s.Await("sacct -nXPo state -j "+inside, "TIMEOUT")
	s.Await("squeue -h -o %T -j "+outside, "RUNNING")
	s.Refuse("scontrol show res brief", "not found")
}
