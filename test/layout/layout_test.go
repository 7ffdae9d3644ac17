// Package layout holds the imports to the directions that docs/architecture.md gives.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// imports returns, for each package of the product, what it imports itself and what it links in all.
func imports(t *testing.T) (direct, all map[string][]string) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "sitebox/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	direct, all = map[string][]string{}, map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		if parts := strings.Split(line, "|"); top(parts[0]) != "test" {
			direct[parts[0]], all[parts[0]] = strings.Fields(parts[1]), strings.Fields(parts[2])
		}
	}
	return direct, all
}

// top returns the top-level directory of one of our packages, and "" for any other.
func top(path string) string {
	if rest, ours := strings.CutPrefix(path, "sitebox/"); ours {
		return strings.Split(rest, "/")[0]
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	mayUse := map[string][]string{
		"internal": {}, "gossip": {}, "scratch": {}, "modules": {}, "mpi": {}, "cli": {}, "web": {},
		"sched": {"gossip"},
		"node":  {"gossip", "sched", "modules", "scratch", "mpi", "web"},
	}
	direct, _ := imports(t)
	for path, imported := range direct {
		allowed, known := mayUse[top(path)]
		if path == "sitebox" {
			continue
		} else if !known {
			t.Errorf("%s is in a new top-level directory", path)
		}
		for _, other := range imported {
			if dir := top(other); dir != "" && dir != "internal" && dir != top(path) && !slices.Contains(allowed, dir) {
				t.Errorf("%s imports %s", path, other)
			}
		}
	}
}

func TestTheCoreIsPure(t *testing.T) {
	direct, all := imports(t)
	for _, path := range []string{"sitebox/sched/state", "sitebox/sched/plan", "sitebox/sched/voters"} {
		if len(direct[path]) == 0 {
			t.Fatalf("there is no %s", path)
		}
		for _, other := range direct[path] {
			if slices.Contains([]string{"os", "net", "syscall", "database", "log"}, strings.Split(other, "/")[0]) || strings.Contains(other, "rand") {
				t.Errorf("%s imports %s", path, other)
			}
		}
		for _, other := range all[path] {
			if strings.Contains(other, "hashicorp") || strings.Contains(other, "sqlite") {
				t.Errorf("%s links %s", path, other)
			}
		}
		dir := "../../" + strings.TrimPrefix(path, "sitebox/")
		if found, err := exec.Command("grep", "-rnE", "--include=*.go", "--exclude=*_test.go", `time\.(Now|Since|Until|After|Sleep)`, dir).CombinedOutput(); err == nil || len(found) > 0 {
			t.Errorf("%s reads the clock:\n%s", path, found)
		}
	}
}
