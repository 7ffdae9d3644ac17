package table

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func sample() Fields[string] {
	return Fields[string]{
		New("%t Text", "TEXT", "", func(s string) string { return s }).Wide(5),
		Number("%l Length", "LENGTH", "", func(s string) int { return len(s) }).Wide(-3),
	}
}

func TestLayouts(t *testing.T) {
	for format, want := range map[string]string{
		"<%3t|%.7t>": "<TEX|   TEXT>\n<été|  étéxx>\n", "%%t%": "TEXT\nétéxx\n", "%#l|": "LENGTH|\n7     |\n", "%t %3z.": "TEXT %3z.\nétéxx %3z.\n",
		"%all": "LENGTH|TEXT\n7|étéxx\n",
	} {
		layout, err := sample().ParseLetters(format)
		var got strings.Builder
		layout.Print(&got, []string{"étéxx"}, true)
		if got.String() != want || (err != nil) != strings.Contains(format, "z") {
			t.Errorf("%s gives %q, %v; want %q", format, got.String(), err, want)
		}
	}
}

func TestSort(t *testing.T) {
	for keys, want := range map[string]string{"l": "b a cc aaaaaaaaaa", "-l,t": "aaaaaaaaaa cc a b", "+text": "a aaaaaaaaaa b cc", "z": "b aaaaaaaaaa cc a"} {
		rows := strings.Fields("b aaaaaaaaaa cc a")
		if err := sample().Sort(rows, keys); strings.Join(rows, " ") != want || (err != nil) != (keys == "z") {
			t.Errorf("%s gives %q, %v; want %s", keys, rows, err, want)
		}
	}
}

func TestAnyFormatGivesOneBoundedLineForARow(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"%", "%", ".", "#", "-", ":", ",", "0", "3", "99999999999999999999", "t", "text", "length", "all", "é", "\x00"}
	for range 3000 {
		var format string
		for range dice.IntN(7) {
			format += pieces[dice.IntN(len(pieces))]
		}
		var got strings.Builder
		letters, _ := sample().ParseLetters(format)
		names, _ := sample().ParseNames(format)
		report, _ := sample().ParseReport(format)
		rows := []string{"two\nlines"}
		letters.Print(&got, rows, false)
		names.Print(&got, rows, false)
		report.Print(&got, rows, Style{noHeads: true})
		if strings.Count(got.String(), "\n") != 3 || got.Len() > 8*MaxWidth {
			t.Fatalf("%q gives %.200q", format, got.String())
		}
	}
}
