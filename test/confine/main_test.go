//go:build cluster

// Package confine checks that jobs are held to what they were given and that their usage is measured truly,
// on this machine's cgroups and on those of guests.
package confine

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// buildBurn builds testdata/burn.c in a directory of its own, and returns its path.
func buildBurn(t *testing.T) string {
	site.Need(t, "cc")
	path := filepath.Join(site.TempDir(t), "burn")
	if said, err := exec.Command("cc", "-O", "-static", "-o", path, "testdata/burn.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	return path
}

// withBurn returns a shell that has burn on its PATH.
func withBurn(t *testing.T, sh site.Shell) site.Shell {
	sh.Setup += "; PATH=$PATH:" + filepath.Dir(buildBurn(t))
	return sh
}

// shuffled returns three GPUs whose orders by bus and by device file differ: on the bus, they are nvidia2, nvidia0 and nvidia1.
func shuffled(t *testing.T) *standin.Driver {
	cards := standin.A100s(3)
	cards[2].Bus = 1
	return standin.New(t, standin.Machine{Cards: cards})
}

// job is a batch job that has ended.
type job struct {
	sh         site.Shell
	id, output string
}

// run runs a script as a job, and waits for it.
func run(sh site.Shell, options, script string) job {
	sh.T.Helper()
	said := sh.Run("id=$(sbatch --parsable --wait -o %j.out " + options + " <<'END'\n#!/bin/bash\n" + script + "\nEND\n); echo $id; cat $id.out")
	id, output, _ := strings.Cut(said, "\n")
	return job{sh, id, output}
}

func (j job) printed(want string) job {
	j.sh.T.Helper()
	if j.output != want {
		j.sh.T.Errorf("the job printed:\n%s\nwant:\n%s", j.output, want)
	}
	return j
}

func (j job) said(texts ...string) job {
	j.sh.T.Helper()
	for _, text := range texts {
		if !strings.Contains(j.output, strings.ReplaceAll(text, "JOB", j.id)) {
			j.sh.T.Errorf("the job did not say %q:\n%s", text, j.output)
		}
	}
	return j
}

// ended checks the state and exit of the job and of each step.
func (j job) ended(want ...string) {
	j.sh.T.Helper()
	j.sh.Await("sacct -nP -o State,ExitCode -j "+j.id, strings.Join(want, "\n"))
}

// between checks the number that a script prints.
func between(sh site.Shell, script string, least, most float64) {
	sh.T.Helper()
	said := sh.Run(script)
	if n, err := strconv.ParseFloat(strings.TrimSuffix(said, "M"), 64); err != nil || n < least || n > most {
		sh.T.Errorf("%s\nprinted %q, want %v to %v", script, said, least, most)
	}
}
