package api

import "time"

// Usage is what a step really used.
type Usage struct {
	UserCPU   time.Duration `cbor:"1,keyasint,omitempty"`
	SystemCPU time.Duration `cbor:"2,keyasint,omitempty"`
	// MaxRSS is the peak of the largest single process, in bytes.
	MaxRSS int64 `cbor:"3,keyasint,omitempty"`
}

// Plus returns the usage of two sets of processes together.
func (u Usage) Plus(other Usage) Usage {
	return Usage{UserCPU: u.UserCPU + other.UserCPU, SystemCPU: u.SystemCPU + other.SystemCPU, MaxRSS: max(u.MaxRSS, other.MaxRSS)}
}
