package binding

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Frequency is a value of --cpu-freq. A field that was not given is empty.
type Frequency struct {
	// Least and Most are kilohertz, or low, medium, highm1 or high.
	Least, Most string
	// Governor is in lower case, as the kernel has it.
	Governor string
}

// ParseFrequency reads a governor, a speed, or a range of speeds with or without a governor, as in low-high:ondemand.
func ParseFrequency(text string) (f Frequency, err error) {
	isGovernor := func(word string) bool {
		return slices.Contains([]string{"conservative", "ondemand", "performance", "powersave", "schedutil", "userspace"}, word)
	}
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "" || isGovernor(text) {
		return Frequency{Governor: text}, nil
	}
	speeds, governor, governed := strings.Cut(text, ":")
	least, most, isRange := strings.Cut(speeds, "-")
	if !isRange {
		most = least
	}
	var kilohertz [2]uint64
	for i, speed := range []string{least, most} {
		if kilohertz[i], err = strconv.ParseUint(speed, 10, 31); kilohertz[i] == 0 || err != nil {
			if !slices.Contains([]string{"low", "medium", "highm1", "high"}, speed) {
				return f, fmt.Errorf("%.40q is not kilohertz, low, medium, highm1, high or a governor", speed)
			}
		}
	}
	switch {
	case governed && !isGovernor(governor):
		return f, fmt.Errorf("%.40q is not Conservative, OnDemand, Performance, PowerSave, SchedUtil or UserSpace", governor)
	case kilohertz[1] != 0 && kilohertz[0] > kilohertz[1]:
		return f, errors.New("the lower speed comes first")
	}
	return Frequency{Least: least, Most: most, Governor: governor}, nil
}
