//go:build cluster

// Package scripts tests the prolog, the epilog and the health check.
package scripts

import (
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }
