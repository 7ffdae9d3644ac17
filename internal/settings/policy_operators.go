package settings

import (
	"bytes"
	"slices"
	"strings"
)

// NamesOperator reports whether Operators has the user, or one of their groups.
func (s *Settings) NamesOperator(user string, groups []string) bool {
	return slices.ContainsFunc(s.Operators, func(name string) bool {
		if group, ok := strings.CutPrefix(name, "@"); ok {
			return slices.Contains(groups, group)
		}
		return name == user
	})
}

// OperatorMayMake reports whether next differs from s only in how the machines are shared. The other
// settings are root's, since they run scripts, send data away or say who is trusted.
func (s *Settings) OperatorMayMake(next Settings) bool {
	next.Partitions, next.Licenses, next.Priority, next.Rules = s.Partitions, s.Licenses, s.Priority, s.Rules
	next.MemoryPerCPU, next.MaxArraySize, next.MaxJobsPerUser = s.MemoryPerCPU, s.MaxArraySize, s.MaxJobsPerUser
	return bytes.Equal(s.Document(), next.Document())
}
