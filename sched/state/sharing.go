package state

import (
	"reflect"
	"slices"
	"unique"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// The jobs of a sweep come one after another, and differ in little. This file keeps
// them from each bringing the same script and environment, and each holding the same options.

// ErrNotLike answers a Submission whose Like has lost its blobs meanwhile. It may be sent again, whole, under the same key.
var ErrNotLike = &wire.Error{Code: wire.Conflict, Text: "the job that had the same script has gone"}

const (
	// likeReach is how many of the latest jobs are looked at, since several people may be submitting.
	likeReach = 8
	// shortArgs is the size up to which a script's arguments are kept apart from its environment.
	shortArgs = 1 << 10
)

// splitArgs returns a context without its arguments, if they are short, and those.
func splitArgs(context api.Context) (api.Context, []string) {
	if len(wire.Marshal(context.Args)) > shortArgs {
		return context, nil
	}
	args := context.Args
	context.Args = nil
	return context, args
}

// Abridged returns a submission with Like in place of its blobs, or nil if no recent job has the same.
func (s *State) Abridged(sub *Submission) *Submission {
	script, context := HashOf(sub.Script), HashOf(sub.Context)
	for back := range api.JobID(likeReach) {
		if r := s.jobs[s.NextJob-1-back]; r != nil && r.Script == script && r.Context == context {
			return &Submission{Job: sub.Job, Args: sub.Args, Like: r.ID}
		}
	}
	return nil
}

// blobsOf returns the names of a submission's, and whether the replicas have them.
func (s *State) blobsOf(sub *Submission) (script, context Hash, held bool) {
	if sub.Like == 0 {
		return HashOf(sub.Script), HashOf(sub.Context), true
	}
	if like := s.jobs[sub.Like]; like != nil && like.Context != (Hash{}) {
		return like.Script, like.Context, true
	}
	return script, context, false
}

// shareWith has a record that has just been decoded use the memory of another, which may be nil, for what they have in common.
func (r *record) shareWith(other *record) {
	intern(&r.User.Name, &r.User.Group, &r.User.Node, &r.Partition)
	if other != nil && slices.Equal(r.Args, other.Args) {
		r.Args = other.Args
	}
	if other != nil && r.Command == other.Command && r.SubmitLine == other.SubmitLine {
		r.Command, r.SubmitLine = other.Command, other.SubmitLine
	}
	if other != nil && reflect.DeepEqual(r.Spec, other.Spec) {
		r.Spec = other.Spec
		return
	}
	s := r.Spec
	intern(&s.Name, &s.Account, &s.QOS, &s.SubmitHost, &s.SubmitDir, &s.WorkDir, &s.Stdout, &s.Stderr, &s.Origin.Node, &s.Sight.InSight)
	if other != nil && slices.Equal(s.Partitions, other.Spec.Partitions) {
		s.Partitions = other.Spec.Partitions
	}
}

func intern(texts ...*string) {
	for _, text := range texts {
		if *text != "" {
			*text = unique.Make(*text).Value()
		}
	}
}
