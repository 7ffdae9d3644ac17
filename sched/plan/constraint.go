package plan

import (
	"slices"
	"strconv"
	"strings"
)

const (
	maxConstraint = 1024 // bytes, which also bounds the nesting
	modulePrefix  = "module:"
)

// expression is a feature, or two expressions joined by & or |. The nil one holds everywhere.
type expression struct {
	feature     string
	either      bool
	left, right *expression
}

func (e *expression) holds(n *Node) bool {
	switch {
	case e == nil:
		return true
	case e.feature != "":
		return n.has(e.feature)
	case e.either:
		return e.left.holds(n) || e.right.holds(n)
	}
	return e.left.holds(n) && e.right.holds(n)
}

func (e *expression) features() []string {
	switch {
	case e == nil:
		return nil
	case e.feature != "":
		return []string{e.feature}
	}
	return append(e.left.features(), e.right.features()...)
}

// has reports whether the node has a feature. "module:cuda" is met by any version of that module.
func (n *Node) has(feature string) bool {
	if module, ok := strings.CutPrefix(feature, modulePrefix); ok {
		return slices.ContainsFunc(n.Modules, func(m string) bool { return m == module || strings.HasPrefix(m, module+"/") })
	}
	return slices.Contains(n.Features, feature)
}

// cutCount takes the *N out of a constraint such as "intel*2", which asks for at least N nodes with the feature.
// All of a job's nodes meet one constraint, so a count may not depend on a choice, or go with another.
func cutCount(text string) (rest string, nodes int, err error) {
	before, after, counted := strings.Cut(text, "*")
	if !counted {
		return text, 0, nil
	}
	if strings.Contains(after, "*") || strings.Contains(text, "|") {
		return "", 0, badFeature("a constraint may have one count (FEATURE*N), and then no |: name unlike nodes with --nodelist")
	}
	end := strings.IndexAny(after+"&", "&,)]")
	count, err := strconv.ParseUint(after[:end], 10, 20)
	if err != nil || count == 0 || before == "" {
		return "", 0, badFeature("in %.60q, a * must come between a feature and a number of nodes", text)
	}
	return before + after[end:], int(count), nil
}

// parseConstraint returns a constraint's alternatives. There are several only
// with "[a|b]", which asks for nodes that all have a, or all have b.
func parseConstraint(text string) ([]*expression, error) {
	switch {
	case text == "":
		return []*expression{nil}, nil
	case len(text) > maxConstraint:
		return nil, badFeature("a constraint may have at most %d characters", maxConstraint)
	}
	texts := []string{text}
	if before, rest, ok := strings.Cut(text, "["); ok {
		inside, after, closed := strings.Cut(rest, "]")
		if !closed {
			return nil, badFeature("%q has a [ without its ]", text)
		}
		texts = nil
		for _, choice := range splitChoices(inside) {
			texts = append(texts, before+"("+choice+")"+after)
		}
	}
	alternatives := make([]*expression, len(texts))
	for i, rest := range texts {
		if alternatives[i] = parseExpression(&rest); alternatives[i] == nil || rest != "" {
			return nil, badFeature("%q is not features joined by & and |", text)
		}
	}
	return alternatives, nil
}

// splitChoices splits at each | that is outside brackets.
func splitChoices(text string) (choices []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|' && depth == 0:
			choices, start = append(choices, text[start:i]), i+1
		}
	}
	return append(choices, text[start:])
}

// parseExpression consumes the start of text, and returns nil if it is malformed.
// As in Slurm, & and | bind equally, from the left, and a comma is an &.
func parseExpression(text *string) *expression {
	left := parseOperand(text)
	for left != nil && strings.IndexAny(*text, "&|,") == 0 {
		either := (*text)[0] == '|'
		*text = (*text)[1:]
		right := parseOperand(text)
		if right == nil {
			return nil
		}
		left = &expression{either: either, left: left, right: right}
	}
	return left
}

func parseOperand(text *string) *expression {
	var closed bool
	if rest, ok := strings.CutPrefix(strings.TrimSpace(*text), "("); ok {
		inner := parseExpression(&rest)
		if rest, closed = strings.CutPrefix(rest, ")"); !closed {
			return nil
		}
		*text = strings.TrimSpace(rest)
		return inner
	}
	end := strings.IndexAny(*text+"&", "&|,()[]")
	feature := strings.TrimSpace((*text)[:end])
	if *text = (*text)[end:]; feature == "" {
		return nil
	}
	return &expression{feature: feature}
}
