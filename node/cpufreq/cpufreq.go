// Package cpufreq sets the clock rates of some CPUs, and puts them back.
package cpufreq

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/binding"
	"sitebox/internal/ranges"
)

// Policy is how the kernel clocks one CPU, or several that must go together.
type Policy struct {
	Dir      string
	Governor string
	// Least and Most are in kilohertz.
	Least, Most int
}

// Read returns the policies of some CPUs, which go by the kernel's numbers. Sys is /sys.
// It leaves out any that also governs other CPUs, and says why it has left one out.
func Read(sys string, cpus ranges.Set) (policies []Policy, err error) {
	for cpu := range cpus.All() {
		p := Policy{Dir: fmt.Sprintf("%s/devices/system/cpu/cpu%d/cpufreq", sys, cpu)}
		p.Governor, p.Least, p.Most = strings.Join(p.words("scaling_governor"), ""), p.number("scaling_min_freq"), p.number("scaling_max_freq")
		switch {
		case p.Governor == "":
			err = errors.New("the kernel does not set this machine's clock rates")
		case len(ranges.Of(p.numbers("related_cpus")...).Minus(cpus)) > 0:
			err = fmt.Errorf("CPU %d shares its clock with others", cpu)
		default:
			policies = append(policies, p)
		}
	}
	return policies, err
}

// With returns the policy that a request comes to on this CPU. One rate pins it there.
func (p Policy) With(f binding.Frequency) (Policy, error) {
	if governors := p.words("scaling_available_governors"); f.Governor != "" && !slices.Contains(governors, f.Governor) {
		return p, fmt.Errorf("the governors here are %s", strings.Join(governors, ", "))
	}
	if p.Governor = cmp.Or(f.Governor, p.Governor); f.Least != "" {
		p.Least = p.rate(f.Least)
		p.Most = max(p.Least, p.rate(f.Most))
	}
	return p, nil
}

// rate returns the one that a word names, or the nearest to a number that the CPU has.
func (p Policy) rate(word string) int {
	steps := slices.Sorted(slices.Values(p.numbers("scaling_available_frequencies")))
	if len(steps) == 0 { // the driver takes any, so say one each 100 MHz
		lowest, highest := p.number("cpuinfo_min_freq"), p.number("cpuinfo_max_freq")
		for rate := lowest; rate < highest; rate += 100_000 {
			steps = append(steps, rate)
		}
		steps = append(steps, highest)
	}
	last := len(steps) - 1
	if i, named := map[string]int{"low": 0, "medium": last / 2, "highm1": max(0, last-1), "high": last}[word]; named {
		return steps[i]
	}
	wanted, _ := strconv.Atoi(word)
	return slices.MinFunc(steps, func(a, b int) int { return max(a-wanted, wanted-a) - max(b-wanted, wanted-b) })
}

// Set puts the policy in force.
func (p Policy) Set() error {
	write := func(name string, value any) error {
		return os.WriteFile(filepath.Join(p.Dir, name), fmt.Append(nil, value), 0)
	}
	_ = write("scaling_min_freq", p.Least) // older kernels refuse it while it is above the most
	return cmp.Or(write("scaling_governor", p.Governor), write("scaling_max_freq", p.Most), write("scaling_min_freq", p.Least))
}

func (p Policy) words(name string) []string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, name))
	return strings.Fields(string(text))
}

func (p Policy) numbers(name string) (numbers []int) {
	for _, word := range p.words(name) {
		if n, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (p Policy) number(name string) int { return cmp.Or(p.numbers(name)...) }
