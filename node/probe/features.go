package probe

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// Features returns the words for the machine's architecture, its processors' maker and their vector units.
func Features() []string {
	arch, _ := System()
	return append([]string{arch}, processorFeatures()...)
}

// processorFeatures is read once: /proc/cpuinfo is slow on a large machine.
var processorFeatures = sync.OnceValue(func() []string {
	cpuinfo, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return nil
	}
	defer cpuinfo.Close()
	return featuresIn(cpuinfo)
})

// featuresIn names the maker and the vector units of the first processor in cpuinfo, as --constraint asks for them.
func featuresIn(cpuinfo io.Reader) (features []string) {
	var words []string
	for lines := bufio.NewScanner(cpuinfo); lines.Scan() && lines.Text() != ""; {
		key, value, _ := strings.Cut(lines.Text(), ":")
		if slices.Contains([]string{"vendor_id", "flags", "Features"}, strings.TrimSpace(key)) {
			words = append(words, strings.Fields(value)...)
		}
	}
	for _, known := range []struct{ word, feature string }{
		{"GenuineIntel", "intel"}, {"AuthenticAMD", "amd"},
		{"avx", "avx"}, {"avx2", "avx2"}, {"avx512f", "avx512"}, {"amx_tile", "amx"},
		{"asimd", "neon"}, {"sve", "sve"}, {"sve2", "sve2"},
	} {
		if slices.Contains(words, known.word) {
			features = append(features, known.feature)
		}
	}
	return features
}
