package web

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/findings"
	"sitebox/internal/overview"
	"sitebox/internal/units"
)

// helpers word and measure things for the templates. None returns markup.
func helpers() template.FuncMap {
	return template.FuncMap{
		"number":   func(n any) string { return overview.Number(float(n)) },
		"memory":   func(n any) string { return overview.Memory(float(n)) },
		"inUnitOf": inUnitOf,
		"unitOf":   func(whole any) string { unit, _ := overview.MemoryUnit(float(whole)); return unit },
		"count":    units.Count[int],
		"span":     overview.Span,
		"relative": overview.Relative, "roughly": overview.Roughly,
		"list":    findings.List,
		"percent": func(part any) string { return strconv.FormatFloat(100*float(part), 'f', 0, 64) + "%" },
		"below":   func(n any, limit float64) bool { return float(n) < limit },
		"bar":     newBar,
		"pips":    pips,
		"words":   func(state string) string { return strings.ToLower(strings.ReplaceAll(state, "_", " ")) },
		// Text and commands take turns in the pieces.
		"pieces": func(text string) []string { return strings.Split(text, "`") },
		"odd":    func(i int) bool { return i%2 == 1 },
		"both":   func(view, item any) any { return struct{ View, Item any }{view, item} },
	}
}

// float takes any of the kinds of number that the overview has. An unknown one is zero.
func float(number any) float64 {
	switch n := number.(type) {
	case int:
		return float64(n)
	case int64:
		return float64(n)
	case float64:
		return n
	case *int:
		return float64(*n)
	case *float64:
		return *cmp.Or(n, new(0.0))
	}
	panic(fmt.Sprintf("%T is not a number", number))
}

// inUnitOf words an amount of memory without a unit, for a phrase that ends with the whole.
func inUnitOf(whole, amount any) string {
	_, size := overview.MemoryUnit(float(whole))
	return overview.Number(float(amount) / size)
}

// bar has the widths of what is held and of what is used.
type bar struct{ Held, Used string }

func newBar(held, used, total any) bar {
	width := func(n any) string {
		if float(n) <= 0 || float(total) <= 0 {
			return ""
		}
		return strconv.FormatFloat(min(100, max(1, 100*float(n)/float(total))), 'f', 0, 64) + "%"
	}
	return bar{width(held), width(used)}
}

// maxPips is how many GPUs can be counted at a glance.
const maxPips = 16

// pips returns a mark for each GPU of a model, or none if there are too many.
func pips(a overview.Amount) []overview.DeviceState {
	if a.Total > maxPips {
		return nil
	}
	some := func(state overview.DeviceState, n int64) []overview.DeviceState {
		return slices.Repeat([]overview.DeviceState{state}, int(n))
	}
	return slices.Concat(some(overview.Held, a.Allocated), some(overview.Free, a.Free), some(overview.Closed, a.Total-a.Allocated-a.Free))
}

// chart is a series over time, drawn in a box that is Width wide and 100 high.
type chart struct {
	Title string
	Width int
	// Line is an SVG path along the values.
	Line string
	// Top is the value at the top of the box: the limit, unless the peak is higher.
	Top, Mean, Peak string
	Ticks           []string
}

func newChart(title string, values []float64, limit float64, word func(float64) string, ticks []string) chart {
	peak, sum := slices.Max(values), 0.0
	top := cmp.Or(max(limit, peak), 1)
	var line strings.Builder
	for i, value := range values {
		sum += value
		y := 100 - 100*value/top
		if i == 0 {
			fmt.Fprintf(&line, "M0 %.1f", y)
		}
		fmt.Fprintf(&line, "L%d.5 %.1f", i, y)
	}
	fmt.Fprintf(&line, "H%d", len(values))
	return chart{title, len(values), line.String(), word(top), word(sum / float64(len(values))), word(peak), ticks}
}
