//go:build cluster

package pbs

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sitebox/test/site"
)

// The site keeps its default dialect, so it is the directives that choose Grid Engine's.
func TestDask(t *testing.T) {
	python := site.Client(t, "python")
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	check := func(dialect string) func(site.Shell) {
		return func(sh site.Shell) {
			said := sh.Run(fmt.Sprintf("XDG_CACHE_HOME=$PWD/cache DASK_TEMPORARY_DIRECTORY=$PWD PYTHONDONTWRITEBYTECODE=1 PYTHONPATH='%s/../clients/checks' '%s' '%[1]s/checks/check_dask.py' %[3]s",
				here, python, dialect))
			if !strings.Contains(said, "ok dask "+dialect) {
				sh.T.Error(said)
			}
		}
	}
	each(t, map[string]func(site.Shell){"PBSCluster": check("pbs"), "SGECluster": check("sge")})
}

func TestCheckIsLintClean(t *testing.T) {
	for _, verb := range []string{"check", "format --check"} {
		args := append(strings.Fields(verb), "--no-cache", "--config", "../clients/ruff.toml", "checks")
		if said, err := exec.Command(site.Client(t, "ruff"), args...).CombinedOutput(); err != nil {
			t.Errorf("ruff %s: %v\n%s", verb, err, said)
		}
	}
}
