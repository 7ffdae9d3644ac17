package token

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
)

var key = []byte("the cluster's token key")

func sample() Token {
	return New(key, Fingerprint{1, 2, 3}, time.Unix(1800000000, 0), []netip.AddrPort{netip.MustParseAddrPort("10.0.0.1:7817")})
}

// Tokens outlive upgrades, so the spelling of version 1 is fixed.
func TestSpelling(t *testing.T) {
	const want = "sb1aebagaaaaaaaaaaaaaaaaaaaabvutuqaaqfaaaabd2exjx6esvkv3e56q4fy7afovib66"
	if got := sample().String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRandomTokensSurviveSpelling(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	dice := rand.New(source)
	word := regexp.MustCompile(`^[a-z0-9]+$`)
	for range 500 {
		var cluster Fingerprint
		_, _ = source.Read(cluster[:])
		addresses := make([]netip.AddrPort, dice.IntN(7))
		for i := range addresses {
			raw := make([]byte, []int{4, 16}[dice.IntN(2)])
			_, _ = source.Read(raw)
			ip, _ := netip.AddrFromSlice(raw)
			addresses[i] = netip.AddrPortFrom(ip, uint16(dice.Uint32()))
		}
		made := New(key, cluster, time.Unix(dice.Int64N(1<<33)-1000, 0), addresses)
		read, err := Parse(made.String())
		if err != nil || !reflect.DeepEqual(read, made) || !read.SignedBy(key) || !word.MatchString(made.String()) {
			t.Fatalf("%s: made %+v, read %+v, %v", made, made, read, err)
		}
		if len(read.Addresses) != min(len(addresses), MaxAddresses) {
			t.Fatalf("%v became %v", addresses, read.Addresses)
		}
	}
}

func TestPastingDoesNoHarm(t *testing.T) {
	s := sample().String()
	for _, pasted := range []string{
		" " + s + "\r\n", `"` + s + `"`, "'" + s + "'", "“" + s + "”", "`" + s + "`", "\ufeff" + s + "\u00a0",
		s[:30] + "\n  " + s[30:], s[:30] + "\\\n" + s[30:], s[:9] + "\u200b" + s[9:], strings.ToUpper(s),
	} {
		if got, err := Parse(pasted); err != nil || got.String() != s {
			t.Errorf("Parse(%q) = %v, %v", pasted, got, err)
		}
	}
}

func TestEverySlipIsCaught(t *testing.T) {
	s := sample().String()
	for i := 2; i < len(s); i++ {
		slips := []string{s[:i], s[:i] + s[i+1:], s[:i] + s[i:i+1] + s[i:]}
		for _, c := range "abcdefghijklmnopqrstuvwxyz0123456789-é" {
			slips = append(slips, s[:i]+string(c)+s[i+1:])
		}
		for _, slip := range slips {
			if _, err := Parse(slip); slip != s && !errors.Is(err, ErrDamaged) {
				t.Fatalf("Parse(%q): %v", slip, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]error{
		"":                                ErrNotToken,
		"TOKEN":                           ErrNotToken,
		wrap("sb2", []byte("anything")):   ErrTooNew,
		wrap(prefix, []byte("too short")): ErrDamaged,
		wrap(prefix, make([]byte, 40)):    ErrDamaged,
	} {
		if _, err := Parse(text); !errors.Is(err, want) {
			t.Errorf("Parse(%q): %v, want %v", text, err, want)
		}
	}
}

func TestSignatureCoversEveryField(t *testing.T) {
	later, elsewhere, other := sample(), sample(), sample()
	later.Expires = later.Expires.Add(time.Second)
	elsewhere.Addresses = nil
	other.Cluster[0]++
	for _, altered := range []Token{later, elsewhere, other} {
		if altered.SignedBy(key) {
			t.Errorf("%+v passes", altered)
		}
	}
	if sample().SignedBy([]byte("another key")) {
		t.Error("passes under another key")
	}
}

// The body is wrapped here, since the fuzzer would never find a checksum.
func FuzzParse(f *testing.F) {
	f.Add(append(sample().appendClaims(nil), make([]byte, macSize)...))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = Parse(string(body))
		text := wrap(prefix, body)
		if got, err := Parse(text); err == nil && got.String() != text {
			t.Errorf("%s was read as %s", text, got)
		}
	})
}
