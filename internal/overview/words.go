package overview

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/units"
)

// Size puts a job's size in words: "2 × a100, 16 CPUs, 64 GB".
func Size(gpus int, gpuType string, cpus int, memory api.MiB) string {
	parts := []string{units.Count(cpus, "CPU")}
	if gpus > 0 && gpuType != "" {
		parts = append([]string{fmt.Sprintf("%d × %s", gpus, gpuType)}, parts...)
	} else if gpus > 0 {
		parts = append([]string{units.Count(gpus, "GPU")}, parts...)
	}
	if memory > 0 {
		parts = append(parts, Memory(float64(memory)))
	}
	return strings.Join(parts, ", ")
}

// Size puts the room in words.
func (r Room) Size() string { return Size(r.GPUs, r.GPUType, r.CPUs, r.Memory) }

// Terms are what else a job must ask for to get the room, as a phrase that follows the node's name.
func (r Room) Terms() (terms string) {
	if !r.usual {
		terms += ", in the partition " + r.Partition
	}
	if r.Seconds > 0 {
		terms += ", for up to " + Span(r.Seconds)
	}
	return terms
}

// Number has one decimal if it is small and needs one, and commas if it is large.
func Number(n float64) string {
	if n < 9.95 {
		return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0")
	}
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// MemoryUnit returns the unit that suits an amount in MiB, and its size.
func MemoryUnit(amount float64) (name string, size float64) {
	switch {
	case amount >= 10<<20:
		return "TB", 1 << 20
	case amount >= 1000 || amount == 0:
		return "GB", 1 << 10
	}
	return "MB", 1
}

// Memory words an amount in MiB.
func Memory(amount float64) string {
	unit, size := MemoryUnit(amount)
	return Number(amount/size) + " " + unit
}

// Span words a length of time to its two largest units: "3d 4h", "2h 5m", "12m", "40s".
func Span(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	two := func(large, small int64, largeUnit, smallUnit string) string {
		if rest := seconds % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", seconds/large, largeUnit, rest, smallUnit)
		}
		return fmt.Sprintf("%d%s", seconds/large, largeUnit)
	}
	switch {
	case seconds >= day:
		return two(day, hour, "d", "h")
	case seconds >= hour:
		return two(hour, minute, "h", "m")
	case seconds >= minute:
		return fmt.Sprintf("%dm", seconds/minute)
	}
	return fmt.Sprintf("%ds", max(0, seconds))
}

// Roughly words a moment to come, so as to claim no more than is known: "in about 3d".
func Roughly(moment, now time.Time) string {
	wait, unit := max(time.Minute, moment.Sub(now)), time.Minute
	if wait >= 48*time.Hour {
		unit = 24 * time.Hour
	} else if wait >= 90*time.Minute {
		unit = time.Hour
	}
	return "in about " + Span(int64(wait.Round(unit).Seconds()))
}

// Relative words a moment as seen from now: "in 2h 5m", "12m ago".
func Relative(moment, now time.Time) string {
	switch seconds := int64(moment.Sub(now).Seconds()); {
	case seconds >= 60:
		return "in " + Span(seconds)
	case seconds > 0:
		return "in a moment"
	case seconds > -60:
		return "just now"
	default:
		return Span(-seconds) + " ago"
	}
}

// rounded keeps two decimals, which is all that a measurement is good for.
func rounded(n float64) float64 { return math.Round(n*100) / 100 }
