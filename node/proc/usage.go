package proc

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/rawfile"
)

// Usage is what a process has used. The counts cover the children that it has waited for. Sizes are in bytes.
type Usage struct {
	User, System               time.Duration
	MajorFaults, Read, Written int64
	Resident, PeakResident     int64
	Virtual, PeakVirtual       int64
}

// Used reads a process's usage. What cannot be read, as of one that has gone, is zero.
func Used(pid int) (u Usage) {
	const faults, childFaults, user, system, childUser, childSystem = 9, 10, 11, 12, 13, 14
	const tick = 10 * time.Millisecond
	fields := stat(pid)
	if fields == nil {
		return u
	}
	both := func(own, children int) int64 { return number(fields[own]) + number(fields[children]) }
	u.User, u.System, u.MajorFaults = time.Duration(both(user, childUser))*tick, time.Duration(both(system, childSystem))*tick, both(faults, childFaults)
	readKeys(pid, "io", 1, map[string]*int64{"rchar": &u.Read, "wchar": &u.Written})
	readKeys(pid, "status", 1<<10, map[string]*int64{"VmRSS": &u.Resident, "VmHWM": &u.PeakResident, "VmSize": &u.Virtual, "VmPeak": &u.PeakVirtual})
	return u
}

func readKeys(pid int, file string, unit int64, into map[string]*int64) {
	text, _ := rawfile.Read(fmt.Sprintf("/proc/%d/%s", pid, file))
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); into[key] != nil {
			*into[key] = number(strings.Trim(value, " \t\nkB")) * unit
		}
	}
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
