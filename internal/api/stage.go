package api

import (
	"strings"

	"sitebox/internal/wire"
)

// The calls about files that are on their way. The local agent answers them, for all the nodes that it can reach.
const (
	// Parcels lists the caller's or, for an administrator, everyone's.
	Parcels wire.Method[ParcelQuery, ParcelList] = "stage.parcels"
	// DropParcels deletes those of a job that has ended, and lists them.
	DropParcels wire.Method[ParcelQuery, ParcelList] = "stage.drop"
)

// The variables of a staged job.
const (
	// StageDirVariable names the copy on the process's node.
	StageDirVariable = "SITEBOX_STAGE_DIR"
	// StageFromVariable names the original, as NODE:DIRECTORY.
	StageFromVariable = "SITEBOX_STAGE_FROM"
)

// Rebase returns the path that is to the directory to as path is to from, and whether path is from or lies within it.
func Rebase(path, from, to string) (string, bool) {
	rest, within := strings.CutPrefix(path, strings.TrimSuffix(from, "/"))
	if !within || from == "" || rest != "" && rest[0] != '/' {
		return path, false
	}
	return to + rest, true
}

// ParcelQuery picks the parcels of one job or array or, with zero, of all.
type ParcelQuery struct{ Job JobID }

// ParcelList is parcels in the order of their jobs.
type ParcelList struct {
	Parcels []Parcel
	// Silent names the nodes that did not answer.
	Silent []string
}

// Parcel is files of one job or array that have yet to get where they are going.
type Parcel struct {
	Job  JobID
	User string
	Kind ParcelKind
	// Node and Path are where the job has them, and Home and HomePath where its user does.
	Node, Path     string
	Home, HomePath string
	// Done counts the bytes that have arrived, of Total. Both are zero until they are known.
	Done, Total int64
	// Trouble says why the last try failed, and Stuck that waiting for Home will not cure that.
	Trouble string
	Stuck   bool
}

// ParcelKind says what a parcel holds, and so which way it goes.
type ParcelKind string

// The kinds.
const (
	InputParcel  ParcelKind = "inputs"
	ResultParcel ParcelKind = "results"
	OutputParcel ParcelKind = "output"
)
