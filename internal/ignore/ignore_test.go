package ignore

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"
)

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ rules, ignored, kept string }{
		{"*.log", "a.log deep/er/b.log c.log/", "a.log.1 log"},
		{"data/", "data/ sub/data/", "data database/"},
		{"/data", "data data/", "sub/data"},
		{"./data", "data", "sub/data"},
		{"runs/*/big", "runs/1/big", "runs/big runs/1/2/big old/runs/1/big"},
		{"runs/**/big", "runs/big runs/1/2/big", "big runs/1/bigger"},
		{"runs/**", "runs/1", "runs/"},
		{"*.pt\n!best.pt", "last.pt", "best.pt sub/best.pt"},
		{"# note\n\\#file\n\\!bang", "#file !bang", "note"},
		{"[!a]?", "bc", "ac b"},
	} {
		rules, err := Parse([]byte(c.rules))
		if err != nil {
			t.Fatalf("%q: %v", c.rules, err)
		}
		for names, want := range map[string]bool{c.ignored: true, c.kept: false} {
			for name := range strings.FieldsSeq(names) {
				if path, isDir := strings.CutSuffix(name, "/"); rules.Ignores(path, isDir) != want {
					t.Errorf("by %q, ignoring %s should be %v", c.rules, name, want)
				}
			}
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("données/\r\n*.log\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{"\ufeffdonnées/\r\n*.log\r\n", "données/\r*.log", "\n  données/ \t\n\n*.log\u00a0\n\x1a", string(wide)} {
		if rules, err := Parse([]byte(text)); err != nil || len(rules) != 2 || !rules.Ignores("données", true) || !rules.Ignores("a.log", false) {
			t.Errorf("%q gives %v, %v", text, rules, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, says := range map[string]string{
		"ok\na[": "line 2", `data\big`: "write /", "../up": "leads out", "a\x00b\x00": "UTF-8", strings.Repeat("x\n", maxSize): "limit",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.20q gives %v; want %q", text, err, says)
		}
	}
}

func TestMatchingAgreesWithTryingEveryWay(t *testing.T) {
	var naive func(parts, names []string) bool
	naive = func(parts, names []string) bool {
		if len(parts) == 0 || len(names) == 0 {
			return len(parts)+len(names) == 0
		}
		if parts[0] == "**" {
			return naive(parts[1:], names) || naive(parts, names[1:])
		}
		return matchesName(parts[0], names[0]) && naive(parts[1:], names[1:])
	}
	dice := rand.New(rand.NewPCG(7, 7))
	some := func(choices ...string) (picked []string) {
		for range dice.IntN(5) {
			picked = append(picked, choices[dice.IntN(len(choices))])
		}
		return append(picked, choices[dice.IntN(2)])
	}
	for range 20_000 {
		if parts, names := some("a", "b", "*", "**"), some("a", "b"); matches(parts, names) != naive(parts, names) {
			t.Fatalf("%v against %v should be %v", parts, names, naive(parts, names))
		}
	}
}
