// Package clock is the agent's wall clock, which a test can set wrong for one agent alone.
//
// Read it wherever a time is stored, shown or compared with another machine's.
// Durations and deadlines are measured by package time, whose clock never jumps.
package clock

import (
	"os"
	"sync"
	"time"
)

// Variable names the environment variable that holds the offset, such as "3h" or "-90m".
const Variable = "SITEBOX_CLOCK_OFFSET"

// Tolerance is how far two machines' clocks may differ and still count as agreeing.
const Tolerance = time.Minute

var offset = sync.OnceValue(func() time.Duration {
	d, _ := time.ParseDuration(os.Getenv(Variable)) // without one, the clock is the machine's
	return d
})

// Now returns the time of day. It has no monotonic reading.
func Now() time.Time { return time.Now().Round(0).Add(offset()) }

// Until returns how long it is until a time of day.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
