package jobenv

import (
	"syscall"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
)

// Limits returns the soft limits that the calling process was started with, which a job
// inherits. That on locked memory is left out, since jobs may lock all that their node allows.
//
// Go raises the limit on open files before main, and puts it back only on the
// way into exec. So this makes an exec that fails, and the limit stays put back.
func Limits() []api.Limit {
	_ = syscall.Exec("", nil, nil)
	var limits []api.Limit
	for _, resource := range []int{
		unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_DATA, unix.RLIMIT_STACK, unix.RLIMIT_CORE,
		unix.RLIMIT_RSS, unix.RLIMIT_NPROC, unix.RLIMIT_NOFILE, unix.RLIMIT_AS,
	} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			limits = append(limits, api.Limit{Resource: resource, Soft: limit.Cur})
		}
	}
	return limits
}

// Umask returns that of the calling process, which must not be making files meanwhile.
func Umask() uint32 {
	mask := unix.Umask(0o077)
	unix.Umask(mask)
	return uint32(mask)
}
