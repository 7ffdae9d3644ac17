// Bench times sitebox's module command against that of Environment Modules, by turns on the same files.
//
//	go run ./test/modules/bench SITEBOX MODULECMD
//
// It fails unless sitebox is at least three times as fast, in both wall time and CPU time.
package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	programs, versions = 500, 4
	rounds             = 21
	leastRatio         = 3
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: bench SITEBOX MODULECMD")
		os.Exit(2)
	}
	if err := run([]string{os.Args[1], "modulecmd"}, os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ours, theirs []string) error {
	dir, err := os.MkdirTemp("", "modules-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeTree(dir); err != nil {
		return err
	}
	fmt.Printf("Medians of %d runs over %d modulefiles, in ms\n", rounds, programs*versions)
	fmt.Printf("%-24s %9s %9s %6s %9s %9s %6s\n", "", "our wall", "theirs", "ratio", "our CPU", "theirs", "ratio")
	slowest := float64(leastRatio)
	for _, task := range []task{
		{"load, one module", "load app0", "ROOT0=", 1},
		{"load, with 9 it needs", "load app9", "ROOT", 10},
		{"avail", "avail", "/1.", programs * versions},
		{"avail -t", "avail -t", "/1.", programs * versions},
	} {
		var wall, cpu [2][]time.Duration
		for range rounds {
			for side, program := range [][]string{ours, theirs} {
				elapsed, used, err := task.time(program, dir)
				if err != nil {
					return err
				}
				wall[side], cpu[side] = append(wall[side], elapsed), append(cpu[side], used)
			}
		}
		fmt.Printf("%-24s", task.title)
		for _, times := range [][2][]time.Duration{wall, cpu} {
			our, their := median(times[0]), median(times[1])
			fmt.Printf(" %9.1f %9.1f %6.1f", our, their, their/our)
			slowest = min(slowest, their/our)
		}
		fmt.Println()
	}
	if slowest < leastRatio {
		return fmt.Errorf("a ratio is %.1f, below %d", slowest, leastRatio)
	}
	return nil
}

// writeTree writes modulefiles in the manner of EasyBuild. Each of the first ten needs the one before.
func writeTree(dir string) error {
	for i := range programs * versions {
		n, version := i/versions, i%versions
		text := fmt.Sprintf(`#%%Module
proc ModulesHelp { } { puts stderr {Program number %d.} }
module-whatis {Description: program number %[1]d}
set root /software/app%[1]d/1.%d
conflict app%[1]d
`, n, version)
		if 0 < n && n < 10 {
			text += fmt.Sprintf("if { ![ is-loaded app%d ] } { module load app%[1]d }\n", n-1)
		}
		text += fmt.Sprintf("prepend-path PATH $root/bin\nprepend-path LD_LIBRARY_PATH $root/lib\nprepend-path CPATH $root/include\nsetenv ROOT%d $root\n", n)
		file := filepath.Join(dir, fmt.Sprintf("app%d/1.%d", n, version))
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// task is a command, whose output must have proof in it at least count times.
type task struct {
	title, args, proof string
	count              int
}

func (t task) time(program []string, dir string) (wall, cpu time.Duration, err error) {
	argv := slices.Concat(program, []string{"bash"}, strings.Fields(t.args))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "MODULEPATH=" + dir}
	start := time.Now()
	output, err := cmd.CombinedOutput()
	wall = time.Since(start)
	if err != nil {
		return 0, 0, fmt.Errorf("%q: %w\n%.500s", argv, err, output)
	}
	if bytes.Count(output, []byte(t.proof)) < t.count {
		return 0, 0, fmt.Errorf("%q did not do the work:\n%.500s", argv, output)
	}
	return wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

func median(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
