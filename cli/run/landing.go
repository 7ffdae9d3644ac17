package run

import (
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

// announceLanding says so if a job has nodes where the current directory is not what it is here.
func (cmd *command) announceLanding(job *api.Job) {
	spec := job.Spec
	if spec.DirChosen || spec.WorkDir != spec.SubmitDir {
		return
	}
	views, nodes := spec.Sight.Views(), map[api.View][]string{}
	for _, node := range job.Nodes() {
		nodes[views[node]] = append(nodes[views[node]], node)
	}
	if others := nodes[api.OtherDir]; len(others) > 0 {
		cmd.infof("job %d is on %s, where %s is not the directory that it is here: tasks there start in that machine's own",
			job.ID, hostlist.Fold(others), spec.WorkDir)
	}
	if without := nodes[api.NoDir]; len(without) > 0 {
		cmd.infof("job %d is on %s, where there is no %s: tasks there start in /tmp", job.ID, hostlist.Fold(without), spec.WorkDir)
	}
}

// isAway reports whether an interactive job has a node that does not see its directory, so that files written there would not be found.
func isAway(job *api.Job) bool {
	views := job.Spec.Sight.Views()
	return job.Spec.Interactive && slices.ContainsFunc(job.Nodes(), func(node string) bool { return views[node] == api.OtherDir || views[node] == api.NoDir })
}
