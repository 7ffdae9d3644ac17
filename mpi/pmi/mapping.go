package pmi

import (
	"fmt"
	"slices"

	"sitebox/internal/api"
)

// mappingKey is where a rank learns which others share its node.
const mappingKey = "PMI_process_mapping"

// block deals each ranks in a row to each of some nodes in a row.
type block struct{ first, nodes, each int }

// mapping writes the node of every rank as blocks, which the reader repeats until it has them all.
// It returns "" if that is too long for a value: the ranks then compare host names instead.
func mapping(layout api.Layout) string {
	nodes := make([]int, layout.Tasks())
	for node, part := range layout.Parts {
		for rank := range part.Ranks.All() {
			nodes[rank] = node
		}
	}
	text := vector(nodes)
	if len(text) >= maxValue {
		text = vector(nodes[:period(nodes)])
	}
	if len(text) >= maxValue {
		return ""
	}
	return text
}

func period(nodes []int) int {
	length := 1
	for !slices.Equal(nodes[length:], nodes[:len(nodes)-length]) {
		length++
	}
	return length
}

func vector(nodes []int) string {
	var blocks []block
	for len(nodes) > 0 {
		run := 1
		for run < len(nodes) && nodes[run] == nodes[0] {
			run++
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last].each == run && blocks[last].first+blocks[last].nodes == nodes[0] {
			blocks[last].nodes++
		} else {
			blocks = append(blocks, block{nodes[0], 1, run})
		}
		nodes = nodes[run:]
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", b.first, b.nodes, b.each)
	}
	return string(text) + ")"
}
