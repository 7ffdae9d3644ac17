package api

// Order tells a node what should be true of one attempt of a job. It states the
// whole of it, so that one that comes twice, or after a restart, does no harm.
type Order struct {
	// Job comes without its steps. Running or Suspended say how it should be;
	// any other state tells the node to end it, and why.
	Job Job
	// Launch comes as long as the node has not said that it knows the attempt.
	Launch *Launch `cbor:",omitempty"`
}

// Launch is what a node needs to take a job on.
type Launch struct {
	Cluster string
	// Script and Context go to the job's first node only.
	Script  []byte  `cbor:",omitempty"`
	Context Context `cbor:",omitzero"`
}

// Report is what a node knows of one attempt.
type Report struct {
	Attempt Attempt
	// Steps come from the job's first node: those that have changed, or all of them.
	Steps []Step `cbor:",omitempty"`
	// End is set once no process of the attempt is left on the node.
	End *End `cbor:",omitempty"`
}

// End is how an attempt ended on one node.
type End struct {
	Cause Cause `cbor:",omitempty"`
	// Exit is the script's, on the first node.
	Exit Exit `cbor:",omitzero"`
	// At is by the node's clock. It matters when the report comes late.
	At Time `cbor:",omitempty"`
	// Detail is a sentence for the job's owner, such as the path and error that kept it from starting.
	Detail string `cbor:",omitempty"`
	Trace  Trace  `cbor:",omitzero"`
}

// Cause is what ended an attempt. The numbers are stored: add at the end.
type Cause uint8

// The causes.
const (
	Exited        Cause = iota // the script ended, by itself or as ordered
	TimedOut                   // the node enforced the time limit
	NeverStarted               // the user, directory, output or interpreter was at fault
	Lost                       // the node restarted or shut down, or the supervisor was killed
	OverMemory                 // the kernel killed it for using too much memory
	NodeFault                  // the node could not take it on, as with a full disk
	OverGPUMemory              // it used more than its share of a GPU
	OverScratch                // it outgrew its --tmp
	Evicted                    // the machine's owner took it back
	Misplaced                  // the node turned out not to see the job's directory
)
