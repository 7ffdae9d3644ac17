package pmi

import (
	"bufio"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

func text(dice *rand.Rand, alphabet string, least, most int) string {
	letters := make([]byte, least+dice.IntN(most-least+1))
	for i := range letters {
		letters[i] = alphabet[dice.IntN(len(alphabet))]
	}
	return string(letters)
}

func reader(text string) *bufio.Reader {
	return bufio.NewReaderSize(strings.NewReader(text), 256)
}

func TestMessagesSurviveTheWire(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		var first, second message
		for range 1 + dice.IntN(4) {
			first = append(first, text(dice, "abc-", 1, 5), text(dice, "ab=;\x00", 0, 6))
			second = append(second, text(dice, "abc-", 1, 5), text(dice, "a =;;\n\x00", 0, 6))
		}
		first = append(first, "value", text(dice, "a =;", 0, 8)+"z")
		in := reader(first.line() + second.frame() + first.line())
		for i, read := range []func(*bufio.Reader) (message, error){readLine, readFrame, readLine} {
			want := []message{first, second}[i%2]
			if got, err := read(in); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q was read as %q, %v", want, got, err)
			}
		}
	}
}

// Whatever is accepted must mean the same when it is written out and read again.
func TestNoiseIsRefusedOrUnderstood(t *testing.T) {
	dice := rand.New(rand.NewPCG(2, 2))
	accepted := 0
	for range 20000 {
		noise := strings.ReplaceAll(text(dice, "av=; ", 0, 12), "v", "value")
		if m, err := readLine(reader(noise + "\n")); err != nil {
			t.Fatalf("the line %q: %v", noise, err)
		} else if again, _ := readLine(reader(m.line())); !slices.Equal(m, again) {
			t.Fatalf("the line %q is %q, and then %q", noise, m, again)
		}
		head := strconv.Itoa(len(noise)+dice.IntN(3)-1) + "      "
		if m, err := readFrame(reader(head[:lengthWidth] + noise)); err == nil {
			accepted++
			if again, _ := readFrame(reader(m.frame())); !slices.Equal(m, again) {
				t.Fatalf("the frame %q is %q, and then %q", noise, m, again)
			}
		}
	}
	if accepted < 100 {
		t.Errorf("only %d frames were accepted", accepted)
	}
}

func layoutOf(nodeOfRank []int) api.Layout {
	layout := api.Layout{Parts: make([]api.Part, slices.Max(nodeOfRank)+1)}
	for rank, node := range nodeOfRank {
		layout.Parts[node].Ranks = layout.Parts[node].Ranks.Union(ranges.Of(rank))
	}
	return layout
}

// unmap reads a mapping as a rank does.
func unmap(text string, size int) (nodes []int) {
	blocks := regexp.MustCompile(`\((\d+),(\d+),(\d+)\)`).FindAllStringSubmatch(text, -1)
	for len(nodes) < size {
		for _, found := range blocks {
			var b [3]int
			for i := range b {
				b[i], _ = strconv.Atoi(found[i+1])
			}
			for i := range b[1] * b[2] {
				nodes = append(nodes, b[0]+i/b[2])
			}
		}
	}
	return nodes[:size]
}

func TestTheMappingGivesEveryRanksNode(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 3))
	random := func(size, nodes int) (list []int) {
		for range size {
			list = append(list, dice.IntN(nodes))
		}
		return list
	}
	cases := [][]int{slices.Repeat([]int{0, 1, 2}, 700)[:2000]}
	for range 300 {
		cases = append(cases, random(1+dice.IntN(30), 1+dice.IntN(4)))
	}
	for _, want := range cases {
		if text := mapping(layoutOf(want)); text == "" || !slices.Equal(unmap(text, len(want)), want) {
			t.Fatalf("%v is mapped as %q", want, text)
		}
	}
	if text := mapping(layoutOf([]int{0, 0, 1, 1, 2})); text != "(vector,(0,2,2),(2,1,1))" {
		t.Errorf("got %q", text)
	}
	if text := mapping(layoutOf(random(2000, 9))); text != "" {
		t.Errorf("a mapping of %d bytes does not fit a value", len(text))
	}
}
