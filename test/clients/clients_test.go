//go:build cluster

// Package clients runs workflow tools against a real cluster: four of them
// whole, and for the rest each command line that they send, checked as they parse it.
package clients

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestWholeClients(t *testing.T) {
	python := site.Client(t, "python")
	checks, err := filepath.Abs("checks")
	if err != nil {
		t.Fatal(err)
	}
	for _, client := range []string{"submitit", "dask", "parsl", "snakemake"} {
		t.Run(client, func(t *testing.T) {
			if client == "snakemake" {
				site.Need(t, "snakemake")
			}
			s := site.Start(t)
			said := s.Run(fmt.Sprintf("XDG_CACHE_HOME=$PWD/cache DASK_TEMPORARY_DIRECTORY=$PWD PYTHONDONTWRITEBYTECODE=1 '%s' '%s/check_%s.py'", python, checks, client))
			verdict := said[strings.LastIndex(said, "\n")+1:]
			if !strings.HasPrefix(verdict, "ok "+client) {
				t.Fatal(said)
			}
			t.Log(verdict)
		})
	}
}

func TestChecksAreLintClean(t *testing.T) {
	for _, args := range [][]string{{"check"}, {"format", "--check"}} {
		if said, err := exec.Command(site.Client(t, "ruff"), append(args, "--no-cache", "checks")...).CombinedOutput(); err != nil {
			t.Errorf("ruff %s: %v\n%s", args[0], err, said)
		}
	}
}
