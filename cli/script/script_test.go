package script

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const clean = "#!/bin/sh\n#SBATCH -J é\necho a \\\n b\n"

func utf16With(order binary.AppendByteOrder, text string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return encoded
}

func TestReadGivesTheCleanScript(t *testing.T) {
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for _, saved := range []string{
		clean, windows, "\ufeff" + windows, strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", "\r\r\n"),
		string(utf16With(binary.LittleEndian, windows)), string(utf16With(binary.BigEndian, clean)),
	} {
		if got, err := Read(strings.NewReader(saved)); err != nil || string(got) != clean {
			t.Errorf("%q is read as %q, %v", saved, got, err)
		}
	}
}

func TestReadLeavesLaterCarriageReturns(t *testing.T) {
	const saved = "#!/bin/sh\ncat <<END\nHTTP/1.1\r\nEND\n"
	if got, err := Read(strings.NewReader(saved)); err != nil || string(got) != saved {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Read(strings.NewReader("#!/bin/sh\n\x00")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a NUL gave %v", err)
	}
}

func TestDirectives(t *testing.T) {
	got := Directives([]byte("#!/bin/sh\n#X a\n##X b\n \u00a0\n #X c\n#X\u00a0d\ntrue\n#X e\necho '#X f'"), "#X")
	want := []Directive{{2, " a ", ""}, {5, " c ", "it is indented"}, {6, " d ", ""}, {8, " e ", "it comes after the first command, on line 7"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestWords(t *testing.T) {
	for line, want := range map[string][]string{
		` -t 5	-J x ## it's "prose`: {"-t", "5", "-J", "x"},
		`a#b`:                       {"a"},
		`half" and "half '' $HOME`:  {"half and half", "", "$HOME"},
		`x\ y\#z "a\"b #c"`:         {"x y#z", `a"b #c`},
		`“two words” ‘and more’`:    {"two words", "and more"},
		`„German“ "mixed up”`:       {"German", "mixed up"},
		`"the “best” run" it’s`:     {"the “best” run", "it’s"},
		`ada’s # and bob’s`:         {"ada’s"},
		"a\u00a0b\u200b\r":          {"a", "b"},
		"caf\xe9":                   {"caf\xe9"},
	} {
		if got, err := Words(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s is %q, %v; want %q", line, got, err, want)
		}
	}
}

// Workflow tools quote their values as for a shell.
func TestWordsUndoesShellQuoting(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune(`ab '"#$“”’é-=`)
	for range 3000 {
		var value string
		for range dice.IntN(8) {
			value += string(alphabet[dice.IntN(len(alphabet))])
		}
		quoted := "'" + strings.ReplaceAll(value, "'", `'"'"'`) + "'"
		if got, err := Words("-J " + quoted + " # comment"); err != nil || !slices.Equal(got, []string{"-J", value}) {
			t.Fatalf("%s is %q, %v", quoted, got, err)
		}
	}
}
