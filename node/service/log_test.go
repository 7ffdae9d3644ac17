package service

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLogKeepsItsLatestLinesWithinBounds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.log")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for n := 10; n < 100; n++ {
		fmt.Fprintln(boundedLog{file, path, 12}, n)
	}
	older, _ := os.ReadFile(path + ".1")
	newer, _ := os.ReadFile(path)
	if string(older) != "94\n95\n96\n97\n" || string(newer) != "98\n99\n" {
		t.Errorf("the files hold %q and %q", older, newer)
	}
}
