package api

// The values of Tasks.MPI, beside the empty one, which is the default.
const (
	MPINone = "none"
	MPIPMI2 = "pmi2"
	MPIPMIx = "pmix"
)
