package api

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"sitebox/internal/ranges"
)

// Ref names a job as people do. The id of an array stands for all of its tasks, unless Tasks picks some.
type Ref struct {
	ID    JobID      `cbor:"1,keyasint"`
	Tasks ranges.Set `cbor:"2,keyasint,omitempty"`
}

// ParseRef reads "7", "7_3", "7_[1-4,9]" or "7_*".
func ParseRef(text string) (Ref, error) {
	idText, tasks, hasTasks := strings.Cut(text, "_")
	id, err := strconv.ParseUint(idText, 10, 63)
	if err != nil || id == 0 {
		return Ref{}, fmt.Errorf("%q is not a job id", text)
	}
	ref := Ref{ID: JobID(id)}
	if !hasTasks || tasks == "*" {
		return ref, nil
	}
	if inner, ok := strings.CutPrefix(tasks, "["); ok && strings.HasSuffix(inner, "]") {
		tasks, _, _ = strings.Cut(strings.TrimSuffix(inner, "]"), "%") // squeue shows the throttle there
	}
	if ref.Tasks, err = ranges.Parse(tasks, math.MaxInt32); err != nil {
		return Ref{}, fmt.Errorf("%q is not a job id: %w", text, err)
	}
	return ref, nil
}

func (r Ref) String() string {
	switch r.Tasks.Len() {
	case 0:
		return strconv.FormatUint(uint64(r.ID), 10)
	case 1:
		return fmt.Sprintf("%d_%d", r.ID, r.Tasks.Min())
	}
	return fmt.Sprintf("%d_[%s]", r.ID, r.Tasks.Stepped())
}

// Ref returns the name by which people know the job.
func (j *Job) Ref() Ref {
	if j.Array.ID != 0 {
		return Ref{ID: j.Array.ID, Tasks: j.Array.Tasks}
	}
	return Ref{ID: j.ID}
}

// Matches reports whether r names the job, or some of the tasks that it stands for.
func (r Ref) Matches(j *Job) bool {
	if len(r.Tasks) > 0 {
		return j.Array.ID == r.ID && len(j.Array.Tasks.Intersect(r.Tasks)) > 0
	}
	return j.ID == r.ID || j.Array.ID == r.ID
}
