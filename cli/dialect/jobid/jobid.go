// Package jobid reads the ways in which users of PBS and Grid Engine name jobs.
package jobid

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
)

// Parse reads an id of any dialect, so that the commands need not know which one printed it:
// 7, 7.lab, 7[].lab and 7[3].lab from PBS, 7.3 and 7.1-9:2 from Grid Engine, and 7_3 from Slurm.
// There is one server, so its name counts only in telling it from a task.
func Parse(text, cluster string) (api.Ref, error) {
	id, _, _ := strings.Cut(text, "@")
	id, suffix, _ := strings.Cut(id, ".")
	switch {
	case IsNumbered(suffix) && suffix != cluster:
		id += "_" + suffix
	case strings.HasSuffix(id, "[]"):
		id = strings.TrimSuffix(id, "[]")
	case !strings.Contains(id, "_"):
		id = strings.Replace(id, "[", "_[", 1)
	}
	ref, err := api.ParseRef(id)
	if err != nil {
		return ref, fmt.Errorf("%.60q is not a job id: write it like 7, 7.%s, 7[3] or 7.3", text, cluster)
	}
	return ref, nil
}

// IsNumbered reports whether text starts with a digit, as no name of a job or a queue is taken to.
func IsNumbered(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

// Any is the pattern that every name matches.
const Any = "*"

// Resolve is Parse for Grid Engine, where a name, or a pattern with * and ?, stands for
// all the jobs of that name that pass the filter and have not ended. There may be none.
func Resolve(c *console.Console, text, cluster string, filter api.Filter) ([]api.Ref, error) {
	ref, err := Parse(text, cluster)
	if err == nil {
		return []api.Ref{ref}, nil
	}
	if _, err := path.Match(text, ""); err != nil {
		return nil, fmt.Errorf("%.60q is neither a job id nor a pattern of names", text)
	}
	list, err := console.Call(c, api.Jobs, api.JobQuery{Filter: filter})
	var refs []api.Ref
	for _, j := range list.Jobs {
		if matches, _ := path.Match(text, j.Spec.Name); (matches || text == Any || text == j.Spec.Name) && !j.State.Ended() {
			refs = append(refs, api.Ref{ID: j.Ref().ID})
		}
	}
	return slices.CompactFunc(refs, func(a, b api.Ref) bool { return a.ID == b.ID }), err
}
