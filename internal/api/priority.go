package api

// BasePriority is the priority of a job before its Nice is taken from it, and its Points are added.
const BasePriority = 1_000_000

// Points are what a site's policy adds to a job's priority.
type Points struct {
	_                                     struct{} `cbor:",toarray"`
	FairShare, QOS, Partition, Age, Short int
}

// Sum adds the points up.
func (p Points) Sum() int { return p.FairShare + p.QOS + p.Partition + p.Age + p.Short }

// Preemption is a running job's notice to make way.
type Preemption struct {
	// For is the job that needs the room.
	For JobID `cbor:"1,keyasint"`
	// At is when the grace time ends.
	At Time `cbor:"2,keyasint"`
	// Cancel ends the job for good, where otherwise it goes back to the queue if it may.
	Cancel bool `cbor:"3,keyasint,omitempty"`
}
