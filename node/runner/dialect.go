package runner

import "sitebox/internal/jobenv"

// speakDialect gives a job that was written for PBS or Grid Engine that system's variables, and its list of nodes.
// The variables are only offered, so that a job submitted from this one does not inherit them.
func (j *job) speakDialect(cluster string) error {
	if j.Job.Spec.Dialect == "" {
		return nil
	}
	const name = "nodes"
	j.Local.Offered = append(j.Local.Offered, jobenv.Dialect(&j.Job, cluster, j.r.cfg.Node, j.path(name))...)
	return j.publish(name, jobenv.HostFile(&j.Job))
}
