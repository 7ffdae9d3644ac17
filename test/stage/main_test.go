//go:build cluster

// Package stage tests jobs on machines that share no disk and no account files.
package stage

import (
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }
