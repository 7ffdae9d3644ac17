// Package usage measures what a job's processes use.
//
// CPU time, I/O and the peak memory of any one process come from the kernel when a task ends, so they are
// exact however short it was. The rest is sampled, often at first and then seldom: the memory of several
// processes together, virtual size, GPUs and energy. Nothing is sampled but on a caller's word.
package usage

import (
	"time"

	"sitebox/internal/api"
	"sitebox/node/proc"
	"sitebox/node/supervisor"
)

const (
	shortestPause = 50 * time.Millisecond
	longestPause  = 5 * time.Second
)

// Pause returns how long to wait for the next sample of something of that age, if the last took cost.
func Pause(age, cost time.Duration) time.Duration {
	return min(max(age/3, 20*cost, shortestPause), longestPause)
}

// Meter follows one task: a supervised process, with all that it starts.
type Meter struct {
	Used api.Usage
	// Resident and PIDs are as of the last reading.
	Resident int64 `cbor:"-"`
	PIDs     []int `cbor:"-"`
}

// Read takes a sample or, if the task has ended, the final figures.
// Processes that share pages each count them, so their sum is cut down to what ceiling returns, if that is not zero.
func (m *Meter) Read(p *supervisor.Process, ceiling func() int64) {
	m.Resident, m.PIDs = 0, nil
	if p.Gone() {
		m.raise(p.Wait().Usage)
		return
	}
	var now api.Usage
	var virtual int64
	count := func(u proc.Usage) {
		now.UserCPU, now.SystemCPU = now.UserCPU+u.User, now.SystemCPU+u.System
		now.Total[api.MajorFaults] += u.MajorFaults
		now.Total[api.BytesRead] += u.Read
		now.Total[api.BytesWritten] += u.Written
	}
	var limit int64
	if m.PIDs = p.PIDs(); len(m.PIDs) > 1 { // a lone process shares with none
		limit = ceiling()
	}
	count(p.Reaped())
	for _, pid := range m.PIDs { // parents first, so that one that is waited for meanwhile is missed, and not counted twice
		u := proc.Used(pid)
		count(u)
		m.Resident, virtual = m.Resident+u.Resident, virtual+u.Virtual
		now.MaxRSS, now.Total[api.Virtual] = max(now.MaxRSS, u.PeakResident), max(now.Total[api.Virtual], u.PeakVirtual)
	}
	if limit > 0 {
		m.Resident = min(m.Resident, limit)
	}
	now.MaxRSS, now.Total[api.Virtual] = max(now.MaxRSS, m.Resident), max(now.Total[api.Virtual], virtual)
	m.raise(now)
}

// raise takes on a reading. No figure falls.
func (m *Meter) raise(now api.Usage) {
	u := &m.Used
	if now.CPU() >= u.CPU() { // the kernel may shift time between the two
		u.UserCPU, u.SystemCPU = now.UserCPU, now.SystemCPU
	}
	for measure, amount := range now.Total {
		u.Total[measure] = max(u.Total[measure], amount)
	}
	u.MaxRSS = max(u.MaxRSS, now.MaxRSS)
	u.Total[api.Virtual] = max(u.Total[api.Virtual], u.MaxRSS)
}
