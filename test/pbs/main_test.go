//go:build cluster

// Package pbs tests the commands of PBS and Grid Engine on a real cluster: as people use them, as ReFrame parses them, and under dask.
package pbs

import (
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// each runs tests one after another on a site, each in a directory of its own and with an empty queue.
func each(t *testing.T, tests map[string]func(sh site.Shell)) {
	s := site.Start(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			sh := s.Shell
			sh.T, sh.Work = t, site.TempDir(t)
			t.Cleanup(func() { sh.Await("qdel -u '*' >/dev/null 2>&1; squeue -h", "") })
			test(sh)
		})
	}
}

// gridEngine returns the shell of someone who has chosen that dialect.
func gridEngine(sh site.Shell) site.Shell {
	sh.Setup += "; export SITEBOX_QSUB_DIALECT=sge"
	return sh
}
