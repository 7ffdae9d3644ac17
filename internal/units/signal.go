package units

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const highestSignal = 64

// ParseSignal reads a signal's number, or its name in either case and with or without SIG.
func ParseSignal(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 && n <= highestSignal {
		return n, nil
	}
	if n := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")); n != 0 {
		return int(n), nil
	}
	return 0, fmt.Errorf("%.40q is not a signal: write a name such as USR1, or its number", text)
}
