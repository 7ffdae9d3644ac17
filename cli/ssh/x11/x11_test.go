package x11

import (
	"reflect"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for name, want := range map[string]*Display{
		":0": {}, "unix:1.2": {number: 1, screen: 2}, "box/unix:3": {number: 3},
		"localhost:10.0": {host: "localhost", number: 10}, "[::1]:4": {host: "::1", number: 4},
		"7": nil, ":": nil, ":-1": nil, "a:1.x": nil,
	} {
		if got, ok := parse(name); ok != (want != nil) || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %+v, %v", name, got, ok)
		}
	}
}

func TestFindCookie(t *testing.T) {
	entry := func(family string, fields ...string) string {
		for _, field := range fields {
			family += "\x00" + string(rune(len(field))) + field
		}
		return family
	}
	const local, internet, wild = "\x01\x00", "\x00\x00", "\xff\xff"
	file := entry(local, "other", "0", cookieProtocol, "no") + entry(local, "here", "0", "XDM-AUTHORIZATION-1", "no") +
		entry(internet, "\x0a\x00\x00\x01", "0", cookieProtocol, "far") + entry(local, "here", "0", cookieProtocol, "near") +
		entry(wild, "", "5", cookieProtocol, "any")
	for _, c := range []struct {
		local                  bool
		address, display, want string
	}{{true, "here", "0", "near"}, {false, "\x0a\x00\x00\x01", "0", "far"}, {true, "here", "5", "any"}, {true, "here", "1", ""}} {
		if got := findCookie([]byte(file), c.local, []byte(c.address), c.display); string(got) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	for cut := range len(file) {
		if got := findCookie([]byte(file[:cut]), true, []byte("here"), "5"); got != nil {
			t.Errorf("the first %d bytes gave %q", cut, got)
		}
	}
}

func TestSwapCookie(t *testing.T) {
	const head, name = "B\x00\x00\x0b\x00\x00", cookieProtocol + "\x00\x00"
	const greeting = head + "\x00\x12\x00\x04\x00\x00" + name + "fake"
	for put, want := range map[string]string{
		"true!": head + "\x00\x12\x00\x05\x00\x00" + name + "true!\x00\x00\x00",
		"":      head + "\x00\x00\x00\x00\x00\x00",
	} {
		if got, err := swapCookie(strings.NewReader(greeting), []byte("fake"), []byte(put)); err != nil || string(got) != want {
			t.Errorf("with %q: got %q, %v", put, got, err)
		}
	}
	if got, err := swapCookie(strings.NewReader(greeting), []byte("else"), []byte("true")); err == nil {
		t.Errorf("a wrong cookie gave %q", got)
	}
}
