package api

// BasePriority is the priority of a job with no Nice, which is taken from it.
const BasePriority = 1_000_000
