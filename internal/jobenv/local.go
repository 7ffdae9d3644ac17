package jobenv

import (
	"path/filepath"
	"slices"
	"strings"
)

// Local is what a node adds to the environment of every process of one job.
type Local struct {
	// Fixed are always set, and Offered only where the user has not set them.
	Fixed, Offered []string
	TmpDir         string
	// Bin holds the cluster's commands.
	Bin string
	// Shims, if set, holds programs that go ahead of all others.
	Shims string
	// HasGPUs says that the node has real ones, which are hidden from a process that was given none.
	HasGPUs bool
}

// DefaultPath is the PATH of a process that was given none.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// Apply returns env as a process on the node gets it. A TMPDIR from outside the
// job is replaced; one that the job has chosen for itself is not.
func (l Local) Apply(env []string) []string {
	if !Supplied(env, "TMPDIR") {
		env = Unset(env, "TMPDIR")
	}
	env = StripStep(env)
	path, ok := Lookup(env, "PATH")
	if !ok {
		path = DefaultPath
	}
	if !slices.Contains(filepath.SplitList(path), l.Bin) {
		path = l.Bin + ":" + path
	}
	if l.Shims != "" && !slices.Contains(filepath.SplitList(path), l.Shims) {
		path = l.Shims + ":" + path
	}
	env = Set(l.WithoutGPUs(env), append([]string{"PATH=" + path}, l.Fixed...)...)
	offered := without(l.Offered, func(variable string) bool { // Open MPI refuses to both include and exclude
		stem, includes := strings.CutSuffix(Name(variable), "_include")
		_, excluded := Lookup(env, stem+"_exclude")
		return includes && excluded
	})
	return Supply(env, append(offered, "TMPDIR="+l.TmpDir)...)
}

// WithoutGPUs returns env as it is for a process that has no GPUs.
func (l Local) WithoutGPUs(env []string) []string {
	env = Unset(env, "CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE")
	if l.HasGPUs {
		return append(Unset(env, "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), "CUDA_VISIBLE_DEVICES=")
	}
	return env
}
