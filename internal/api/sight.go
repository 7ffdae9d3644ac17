package api

import (
	"cmp"
	"slices"

	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// Inspect asks a node's agent what the request's user finds there. Only agents may call it.
const Inspect wire.Method[Inspection, Inspected] = "sight.inspect"

// Origin is where a job's files are at home. The scheduler fills it in. It is zero for a job of an earlier release.
type Origin struct {
	// Node has SubmitDir. It is the one that the job was submitted on, unless that was done from a staged copy.
	Node string `cbor:"1,keyasint,omitempty"`
	// Print is SubmitDir's, for when Node cannot be asked.
	Print DirPrint `cbor:"2,keyasint,omitzero"`
	Umask uint32   `cbor:"3,keyasint,omitempty"`
	// Follows means that the job was submitted with a dependency, and so may need the results of another.
	Follows bool `cbor:"4,keyasint,omitempty"`
	// Paired means that each of an array's tasks follows its own task of another, and so cannot use a copy that was made before.
	Paired bool `cbor:"5,keyasint,omitempty"`
}

// DirPrint is how one machine's kernel knows a directory. It is zero for one that is not there.
type DirPrint struct {
	_ struct{} `cbor:",toarray"`
	// Kernel stands for one boot of one machine.
	Kernel, Inode uint64
	// Device has all the bits that Linux gives.
	Device uint32
	// Remote means that the file system may be another machine's.
	Remote bool
}

// Look is what a job needs to find on a node, beside its user's account. Either path may be empty.
type Look struct {
	// Same must be the very directory that it is on the node Home, and Exists any directory.
	Home   string `cbor:"1,keyasint,omitempty"`
	Same   string `cbor:"2,keyasint,omitempty"`
	Exists string `cbor:"3,keyasint,omitempty"`
}

// Look returns what the job needs to find.
func (s *Spec) Look() Look {
	look := Look{Home: s.Origin.Node}
	if s.Stage {
		return look
	}
	if !s.DirChosen {
		look.Same = s.SubmitDir
	}
	if s.WorkDir != look.Same {
		look.Exists = s.WorkDir
	}
	return look
}

// Inspection is a Look, with what is known of Same at home.
type Inspection struct {
	Look
	Print DirPrint
}

// Inspected is the answer, with the print of Same on that node.
type Inspected struct {
	View  View
	Print DirPrint
}

// View is what came of a Look on one node.
type View uint8

// The views.
const (
	Unseen    View = iota // the node has not been able to say
	InSight               // all is there
	OtherDir              // the name leads to another directory
	NoDir                 // a directory is missing, or closed to the user
	NoAccount             // the user has no account
)

// Sight sorts the nodes by their view, as host lists. A node that is in none is Unseen.
type Sight struct {
	InSight   string `cbor:"1,keyasint,omitempty"`
	OtherDir  string `cbor:"2,keyasint,omitempty"`
	NoDir     string `cbor:"3,keyasint,omitempty"`
	NoAccount string `cbor:"4,keyasint,omitempty"`
}

// SightOf sorts views, which are by node.
func SightOf(views map[string]View) Sight {
	nodes := map[View][]string{}
	for node, view := range views {
		nodes[view] = append(nodes[view], node)
	}
	list := func(view View) string {
		slices.SortFunc(nodes[view], func(a, b string) int { return cmp.Or(hostlist.Compare(a, b), cmp.Compare(a, b)) })
		return hostlist.Fold(nodes[view])
	}
	return Sight{InSight: list(InSight), OtherDir: list(OtherDir), NoDir: list(NoDir), NoAccount: list(NoAccount)}
}

// Views undoes SightOf.
func (s Sight) Views() map[string]View {
	views := map[string]View{}
	for view, list := range [...]string{InSight: s.InSight, OtherDir: s.OtherDir, NoDir: s.NoDir, NoAccount: s.NoAccount} {
		nodes, _ := hostlist.Expand(list) // Fold wrote it
		for _, node := range nodes {
			views[node] = View(view)
		}
	}
	return views
}
