package runner

import (
	"slices"
	"strings"

	"sitebox/internal/api"
)

// sshPrefix begins the names of the crew's members that serve ssh.
const sshPrefix = "ssh-"

// dismiss forgets a visit if it has ended, and keeps what one by ssh has used.
func (j *job) dismiss(name string) {
	j.dismissing.Lock()
	defer j.dismissing.Unlock()
	if p := j.crew.find(name); p != nil && p.Gone() {
		if strings.HasPrefix(name, sshPrefix) {
			j.gauge.Retire(name, p)
		}
		j.crew.drop(name)
	}
}

// reportExtern reports this node's part of the step that stands for all that ssh started, if that is anything. The job has its End.
func (j *job) reportExtern() {
	for name := range j.crew.all() {
		if strings.HasPrefix(name, sshPrefix) {
			j.dismiss(name)
		}
	}
	node, share := j.r.cfg.Node, j.share()
	if used, visited := j.gauge.Retired(slices.Index(j.Job.Nodes(), node), node); visited {
		j.reportSteps(api.Step{
			ID: api.ExternStep, Name: "extern", State: api.Completed, Started: j.Started, Ended: j.End.At, Usage: used,
			Nodes: []string{node}, Tasks: 1, CPUs: share.CPUs.Len(), Memory: share.Memory, GPUs: share.GPUs.Len(),
		})
	}
}
