package plan

// Bar is why one job may not run on one node.
type Bar struct {
	// Reason is a word for squeue. Why is a phrase that says, of the node, what is wrong and what would cure it.
	Reason, Why string
}
