package packet

import (
	"bytes"
	"reflect"
	"testing"
)

func TestPlain(t *testing.T) {
	b := Plain(Found, Word{7})
	if kind, word, ok := ParsePlain(b); !ok || kind != Found || word != (Word{7}) {
		t.Errorf("got %v, %v, %v", kind, word, ok)
	}
	for _, bad := range [][]byte{nil, b[:len(b)-1], append(bytes.Clone(b), 0), append([]byte("sb\x02"), b[3:]...)} {
		if _, _, ok := ParsePlain(bad); ok {
			t.Errorf("%q passes", bad)
		}
	}
}

func TestSealed(t *testing.T) {
	ours, _ := NewCipher(bytes.Repeat([]byte{1}, KeySize))
	theirs, _ := NewCipher(bytes.Repeat([]byte{2}, KeySize))
	want := Sealed{Gossip, Sender{"node-one", 3, 1 << 60, 9}, []byte("some news")}
	b := ours.Seal(want)
	if got, ok := ours.Open(b); !ok || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, ok)
	}
	if bytes.Contains(b, want.Body) || bytes.Contains(b, []byte(want.From.Name)) || bytes.Equal(b, ours.Seal(want)) {
		t.Errorf("%q gives itself away", b)
	}
	if _, ok := theirs.Open(b); ok {
		t.Error("another cluster's key opens it")
	}
	for i := range b {
		altered := bytes.Clone(b)
		altered[i] ^= 1
		_, alteredOpens := ours.Open(altered)
		if _, cutOpens := ours.Open(b[:i]); alteredOpens || cutOpens {
			t.Errorf("damage at byte %d goes unnoticed", i)
		}
	}
}
