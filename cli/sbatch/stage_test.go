package sbatch

import (
	"testing"

	"sitebox/cli/clitest"
)

func TestTheLastWordOnStagingCounts(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "job", "#!/bin/sh\n#SBATCH --stage\n")
	for line, want := range map[string][2]bool{
		"--wrap=true": {}, "job": {true, false}, "--no-stage job": {false, true}, "--stage=No job": {false, true}, "--no-stage --stage job": {true, false},
	} {
		if job := submit(t, clitest.Sample(), line); [2]bool{job.Spec.Stage, job.NoStage} != want {
			t.Errorf("sbatch %s has Stage %v and NoStage %v", line, job.Spec.Stage, job.NoStage)
		}
	}
}
