package run

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/ranges"
	"sitebox/internal/textfile"
)

const maxProgramsFile = 1 << 20

// programs is the lines of a --multi-prog file.
type programs []program

type program struct {
	// ranks are in the order written, and nil for all that have no other line.
	ranks []ranges.Set
	argv  []string
}

// readPrograms reads the file that argv names. The rest of argv is added to every command.
func readPrograms(argv []string) (programs, error) {
	text, err := jobopt.ReadFile(argv[0], maxProgramsFile)
	if err != nil {
		return nil, err
	}
	all, err := parsePrograms(string(textfile.Decode(text)), argv[1:])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", argv[0], err)
	}
	return all, nil
}

func parsePrograms(text string, extra []string) (all programs, err error) {
	var taken ranges.Set
	var joined string
	for number, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n")+"\n", "\n") {
		if start, continued := strings.CutSuffix(line, `\`); continued {
			joined += start
			continue
		}
		words, err := script.Words(joined + line)
		if joined = ""; err == nil && len(words) == 0 {
			continue
		}
		var p program
		if err == nil {
			p, err = parseProgram(words, &taken)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number+1, err)
		}
		p.argv = append(p.argv, extra...)
		all = append(all, p)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("it names no program")
	}
	return all, nil
}

func parseProgram(words []string, taken *ranges.Set) (program, error) {
	if len(words) < 2 {
		return program{}, fmt.Errorf("write some ranks and then a command, as in: 0-3 ./worker")
	}
	p := program{argv: words[1:]}
	if words[0] == "*" {
		return p, nil
	}
	for item := range strings.SplitSeq(words[0], ",") {
		ranks, err := ranges.Parse(item, math.MaxInt32)
		if err != nil {
			return p, fmt.Errorf("%.40q is not a list of ranks: %w", words[0], err)
		}
		if again := taken.Intersect(ranks); len(again) > 0 {
			return p, fmt.Errorf("rank %d has a command already", again.Min())
		}
		p.ranks, *taken = append(p.ranks, ranks), taken.Union(ranks)
	}
	return p, nil
}

// tasks returns the number that the file implies: one more than its highest rank.
func (all programs) tasks() (count int) {
	for _, p := range all {
		for _, ranks := range p.ranks {
			count = max(count, ranks.Max()+1)
		}
	}
	return count
}

// command returns that of one rank.
func (all programs) command(rank int) ([]string, error) {
	for _, p := range all {
		offset := 0
		for _, ranks := range p.ranks {
			if ranks.Has(rank) {
				return p.expand(rank, offset+ranks.Minus(ranges.Set{{First: rank, Last: math.MaxInt32}}).Len()), nil
			}
			offset += ranks.Len()
		}
	}
	if i := slices.IndexFunc(all, func(p program) bool { return p.ranks == nil }); i >= 0 {
		return all[i].expand(rank, rank), nil
	}
	return nil, fmt.Errorf("No executable program specified for task %d: add a line for it, or one that starts with *", rank)
}

func (p program) expand(rank, offset int) []string {
	symbols := strings.NewReplacer("%t", strconv.Itoa(rank), "%o", strconv.Itoa(offset))
	argv := make([]string, len(p.argv))
	for i, word := range p.argv {
		argv[i] = symbols.Replace(word)
	}
	return argv
}
