//go:build cluster

// Package people tests `sitebox user` on machines that have their own account files.
package people

import (
	"testing"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }
