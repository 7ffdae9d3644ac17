package console

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		`café 日本 \n`: `café 日本 \n`, "a\r\nb\t": `a\r\nb\t`, "\x1b]0;x\a": `\x1b]0;x\a`, "\x7f\u009b\x9b": `\x7f\u009b\x9b`, "a\u202eb": `a\u202eb`,
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestCleanLeavesNothingUnsafe(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := make([]byte, dice.IntN(12))
		for i := range text {
			text[i] = byte(dice.Uint32())
		}
		if got := Clean(string(text)); !utf8.ValidString(got) || strings.ContainsFunc(got, Unsafe) {
			t.Fatalf("Clean(%q) = %q", text, got)
		}
	}
}
