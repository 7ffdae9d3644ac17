package script

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// FuzzDirectives checks that directives come in order from lines that exist, and that words survive being quoted and read again.
func FuzzDirectives(f *testing.F) {
	f.Add([]byte("#!/bin/sh\n#SBATCH -J 'a b' --time=1 # note\n # SBATCH -N2\r\necho\n#SBATCH --late \"x\\\"\n"))
	f.Add([]byte("\xff\xfe#\x00!\x00\n\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		last := 0
		for _, d := range Directives(text, "#SBATCH") {
			if d.Line <= last || d.Line > 1+bytes.Count(text, []byte("\n")) {
				t.Fatalf("line %d follows line %d", d.Line, last)
			}
			last = d.Line
			words, err := Words(d.Text)
			if err != nil || strings.ContainsAny(strings.Join(words, ""), `'\`) {
				continue
			}
			if again, err := Words("'" + strings.Join(words, "' '") + "'"); len(words) > 0 && (err != nil || !slices.Equal(words, again)) {
				t.Errorf("%q gives %q, and those give %q, %v", d.Text, words, again, err)
			}
		}
	})
}
