//go:build cluster

// Package scratch tests jobs' and users' scratch on real agents.
package scratch

import (
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }
