package table

import (
	"strings"
	"testing"
)

// FuzzFormats checks that no format lets a value break its line, or makes a line longer than its columns allow.
func FuzzFormats(f *testing.F) {
	for _, seed := range []string{"%.7t|%#l %all", "text:.9|,length:", "Text%-20,len%5,all"} {
		f.Add(seed, "two\nlines\x1b")
	}
	f.Fuzz(func(t *testing.T, format, value string) {
		if len(format)+len(value) > 200 || strings.ContainsAny(format, "\n\x1b") {
			return
		}
		var got strings.Builder
		letters, _ := sample().ParseLetters(format)
		names, _ := sample().ParseNames(format)
		report, _ := sample().ParseReport(format)
		letters.Print(&got, []string{value}, false)
		names.Print(&got, []string{value}, false)
		report.Print(&got, []string{value}, Style{noHeads: true})
		if text := got.String(); strings.Count(text, "\n") != 3 || strings.Contains(text, "\x1b") || len(text) > 3*(1+len(format))*MaxWidth {
			t.Errorf("%q gives %.200q", format, text)
		}
	})
}
