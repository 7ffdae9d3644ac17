package startup

import (
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// A program inherits the slack of the thread that starts it.
func TestNoThreadThatRunsGoHasTheMonitorsSlack(t *testing.T) {
	const threads = 32
	var started, ended sync.WaitGroup
	started.Add(threads)
	for range threads {
		ended.Go(func() {
			runtime.LockOSThread()
			if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err != nil || slack >= 1e6 {
				t.Errorf("a thread has a slack of %d ns: %v", slack, err)
			}
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 5e6}, nil) // which has the monitor start a thread in its place
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
}
