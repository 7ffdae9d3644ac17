package driver

import (
	"cmp"
	"slices"
	"strings"
)

// typeOf shortens a model to what people would type: "NVIDIA A100-SXM4-40GB" to a100, "NVIDIA GeForce RTX 4070 Ti"
// to rtx4070ti, and "AMD Radeon RX 7900 XTX" to rx7900xtx.
func typeOf(model, otherwise string) string {
	brands := []string{"nvidia", "geforce", "tesla", "quadro", "grid", "amd", "radeon", "instinct", "tm", "graphics"}
	variants := []string{"ti", "super", "ada", "d", "xt", "xtx", "gre"}
	words := strings.FieldsFunc(strings.ToLower(model), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name, numbered := "", false
	for _, word := range words {
		if numbered && !slices.Contains(variants, word) {
			break
		}
		if !slices.Contains(brands, word) && (word != "pro" || name != "") { // "Radeon PRO W7900", but "RTX PRO 6000"
			name += word
			numbered = numbered || strings.ContainsAny(word, "0123456789")
		}
	}
	return cmp.Or(name, otherwise)
}

// CardType returns the type of an NVIDIA card, from its model or from that of one of its MIG instances.
func CardType(model string) string { return typeOf(model, "nvidia") }
