package step

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// pumped returns the pieces that o sends of what is written to it. The writer stays open, as it does if it has leaked out of the job.
func pumped(t *testing.T, o output, writes ...string) (pieces []string) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	o.from, o.send = r, func(data []byte) { pieces = append(pieces, string(data)) }
	go func() {
		for _, text := range writes {
			_, _ = w.WriteString(text)
		}
		o.lastCall()
	}()
	o.pump()
	return pieces
}

func TestLinesStayWholeAndNothingIsLost(t *testing.T) {
	dice := rand.New(rand.NewPCG(5, 6))
	for range 30 {
		var writes []string
		for range dice.IntN(40) {
			writes = append(writes, strings.Repeat("x", dice.IntN(1<<dice.IntN(16))), "\n"[:dice.IntN(2)])
		}
		pieces := pumped(t, output{}, writes...)
		if strings.Join(pieces, "") != strings.Join(writes, "") {
			t.Fatal("the output differs")
		}
		for i, piece := range pieces {
			if i < len(pieces)-1 && !strings.HasSuffix(piece, "\n") {
				t.Fatalf("piece %d ends within a line", i)
			}
		}
	}
}

func TestAnEndlessLineIsNotHeld(t *testing.T) {
	for _, piece := range pumped(t, output{}, string(bytes.Repeat([]byte{0}, 10*longestLine))) {
		if len(piece) > 3*longestLine {
			t.Fatalf("%d bytes were held", len(piece))
		}
	}
}

func TestLabels(t *testing.T) {
	for _, eager := range []bool{false, true} {
		got := strings.Join(pumped(t, output{label: "7: ", eager: eager}, "a", "b\n\nc\n", "d"), "")
		if want := "7: ab\n7: \n7: c\n7: d\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
