package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	maxName         = 63
	largestArray    = 4_000_001
	shortestTimeout = Span(time.Second)
)

// CheckName refuses a name for a cluster, node, partition or licence that would not survive in a list or a host name.
func CheckName(kind, name string) error {
	plain := func(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' }
	odd := strings.ContainsFunc(name, func(c rune) bool { return !plain(c) && !strings.ContainsRune("-_.", c) })
	if name == "" || len(name) > maxName || odd || !plain(rune(name[0])) || kind == "node" && name == AllNodes {
		return fmt.Errorf("%q cannot be the name of a %s: use up to %d letters, digits, dots, hyphens and underscores", name, kind, maxName)
	}
	return nil
}

// Check finds the first thing that is wrong with the settings.
func (s *Settings) Check() error {
	errs := []error{
		CheckName("cluster", s.Cluster),
		unless(slices.Contains([]int{1, 3, 5}, s.Voters), "voters must be 1, 3 or 5, not %d", s.Voters),
		unless(s.VoterTimeout >= shortestTimeout, "voter_timeout must be at least %s", shortestTimeout),
		unless(s.NodeTimeout >= shortestTimeout, "node_timeout must be at least %s", shortestTimeout),
		unless(s.KeepEnded >= shortestTimeout, "keep_ended must be at least %s", shortestTimeout),
		unless(s.KillWait >= 0, "kill_wait cannot be negative"),
		unless(s.LogEntries >= 16, "log_entries must be at least 16"),
		unless(s.MemoryPerCPU >= 0 && s.MemoryPerCPU < 1<<30, "memory_per_cpu must be a number of megabytes, or 0"),
		unless(s.MaxArraySize >= 1 && s.MaxArraySize <= largestArray, "max_array_size must be from 1 to %d", largestArray),
		unless(s.MaxJobsPerUser >= 1, "max_jobs_per_user must be at least 1"),
		unless(s.QsubDialect == "pbs" || s.QsubDialect == "sge", "qsub_dialect must be pbs or sge, not %q", s.QsubDialect),
		s.Web.check(), s.Confine.check(),
		checkOperators(s.Operators), s.Priority.check(), s.Rules.check(),
		s.Scratch.check(), s.Scripts.check(),
		unless(len(s.Partitions) > 0, "there must be at least one [[partition]]"),
		s.Mail.check(),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Licenses)) {
		errs = append(errs, CheckName("licence", name), unless(s.Licenses[name] >= 0, "there cannot be %d of the licence %s", s.Licenses[name], name))
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		errs = append(errs, p.check(),
			unless(s.Partition(p.Name) == p, "there are two partitions named %s", p.Name),
			unless(!p.Default || s.DefaultPartition() == p, "only one partition can be the default, and %s is a second", p.Name))
	}
	return cmp.Or(errs...)
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
