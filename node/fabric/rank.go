package fabric

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"sitebox/internal/jobenv"
)

// RankVerb is the hidden verb through which mpirun starts each rank of Open MPI.
//
// Open MPI refuses to be told both which networks to use and which to shun, and mpirun's own
// options are the user's last word. So only a rank's environment shows whether ours must give way.
const RankVerb = "mpi-rank"

const (
	parameterPrefix = "OMPI_MCA_"
	includeNetworks = "btl_tcp_if_include"
	excludeNetworks = "btl_tcp_if_exclude"
	forkAgent       = parameterPrefix + "orte_fork_agent"
)

// steerOpenMPI returns the variables that hold the ranks of releases 4 and 5 to a network. Their
// launchers' daemons need none: they try each address in turn, and a bridge refuses them at once.
func steerOpenMPI(network string) []string {
	return []string{
		parameterPrefix + includeNetworks + "=" + network,
		forkAgent + "=sitebox " + RankVerb,
		"PRTE_MCA_odls_base_exec_agent=sitebox " + RankVerb,
	}
}

// Yield returns env without the network that Open MPI was steered to, if the user has chosen
// otherwise, there or in their parameter file. It must be called as that user.
func Yield(env []string) []string {
	const ours = parameterPrefix + includeNetworks
	if !jobenv.Supplied(env, ours) && !jobenv.Supplied(env, forkAgent) { // mpirun brings its own node's to one that offered none
		return env
	}
	_, excluded := jobenv.Lookup(env, parameterPrefix+excludeNetworks)
	_, changed := jobenv.Lookup(jobenv.Withdraw(env), ours)
	if home, _ := jobenv.Lookup(env, "HOME"); excluded || !changed && choosesNetworks(filepath.Join(home, ".openmpi", "mca-params.conf")) {
		return jobenv.Unset(env, ours)
	}
	return env
}

func choosesNetworks(parameterFile string) bool {
	text, _ := os.ReadFile(parameterFile) // most people have none
	for line := range strings.Lines(string(text)) {
		name, _, _ := strings.Cut(line, "=")
		if name = strings.TrimSpace(name); name == includeNetworks || name == excludeNetworks {
			return true
		}
	}
	return false
}

// Rank is the verb. It becomes the program in args, which it looks for where mpirun does:
// in the directories of --path, those of PATH, and then the working directory.
func Rank(args []string) int {
	if len(args) == 0 {
		fmt.Fprintln(os.Stderr, "sitebox: mpirun names the program for "+RankVerb)
		return 2
	}
	program := args[0]
	if !strings.Contains(program, "/") {
		for _, dir := range filepath.SplitList(os.Getenv("OMPI_exec_path") + ":" + os.Getenv("PATH") + ":.") {
			if found, err := exec.LookPath(dir + "/" + program); dir != "" && err == nil {
				program = found
				break
			}
		}
	}
	err := syscall.Exec(program, args, Yield(os.Environ()))
	fmt.Fprintf(os.Stderr, "sitebox: cannot run %q: %v\n", args[0], err)
	return 127
}
