package jobopt

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/jobenv"
)

func (o *Options) setExport(value string) error {
	entries := exportEntries(value)
	for _, entry := range entries {
		if strings.HasPrefix(entry, "=") {
			return fmt.Errorf("%.40q has no name before its =", entry)
		}
	}
	o.Export, o.exports = value, append(o.exports, value)
	return nil
}

// masked returns a command line without the values that --export gave, since it goes into the history, which no environment may.
func (o *Options) masked(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		list := arg
		if !slices.Contains(o.exports, list) {
			_, list, _ = strings.Cut(arg, "=")
		}
		if !strings.Contains(list, "=") || !slices.Contains(o.exports, list) {
			continue
		}
		entries := exportEntries(list)
		for n, entry := range entries {
			if name, _, valued := strings.Cut(entry, "="); valued {
				entries[n] = name + "=..."
			}
		}
		args[i] = strings.TrimSuffix(arg, list) + strings.Join(entries, ",")
	}
	return args
}

// exportEntries splits at the commas that are outside quotes. As in Slurm, the quotes stay in the value.
func exportEntries(list string) []string {
	var entries []string
	start := 0
	for i := 0; i <= len(list); i++ {
		switch {
		case i == len(list) || list[i] == ',':
			if entry := strings.TrimLeft(list[start:i], " "); entry != "" {
				entries = append(entries, entry)
			}
			start = i + 1
		case list[i] == '"' || list[i] == '\'':
			i += 1 + strings.IndexByte(list[i+1:], list[i])
		}
	}
	return entries
}

// Exported returns the part of env that --export lets through, with what it adds.
// Slurm's own variables always pass. Login says whether a login shell should supply the rest.
func (o *Options) Exported(env []string) (exported []string, login bool) {
	entries := exportEntries(o.Export)
	has := func(word string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(entry, word) })
	}
	all := len(entries) == 0 || has("ALL")
	exported = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		return !all && !strings.HasPrefix(variable, "SLURM_") && !slices.Contains(entries, jobenv.Name(variable))
	})
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			exported = jobenv.Set(exported, entry)
		}
	}
	return exported, o.LoginEnv || !all && !has("NIL")
}

// Passed returns the variables that hand options on to a job's steps.
func (o *Options) Passed() []string {
	var env []string
	for _, variable := range o.passed {
		env = jobenv.Set(env, variable)
	}
	return env
}

func limitNames() map[string]int {
	return map[string]int{
		"AS": unix.RLIMIT_AS, "CORE": unix.RLIMIT_CORE, "CPU": unix.RLIMIT_CPU, "DATA": unix.RLIMIT_DATA,
		"FSIZE": unix.RLIMIT_FSIZE, "MEMLOCK": unix.RLIMIT_MEMLOCK, "NOFILE": unix.RLIMIT_NOFILE,
		"NPROC": unix.RLIMIT_NPROC, "RSS": unix.RLIMIT_RSS, "STACK": unix.RLIMIT_STACK,
	}
}

func (o *Options) setPropagate(value string) error {
	names := getopt.Split(strings.ToUpper(value))
	for _, name := range names {
		if _, known := limitNames()[name]; !known && name != "ALL" && name != "NONE" {
			return fmt.Errorf("%.40q is not ALL, NONE, AS, CORE, CPU, DATA, FSIZE, MEMLOCK, NOFILE, NPROC, RSS or STACK", name)
		}
	}
	if o.propagate = names; slices.Contains(names, "ALL") {
		o.propagate = nil
	}
	return nil
}

// Limits returns those of the caller's soft limits that --propagate lets through.
func (o *Options) Limits() []api.Limit {
	return slices.DeleteFunc(jobenv.Limits(), func(limit api.Limit) bool {
		return o.propagate != nil && !slices.ContainsFunc(o.propagate, func(name string) bool {
			resource, known := limitNames()[name]
			return known && resource == limit.Resource
		})
	})
}
