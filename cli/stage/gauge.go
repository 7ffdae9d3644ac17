package stage

import (
	"fmt"
	"slices"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
)

const (
	// Pause is the time between two looks at a copy.
	Pause = 200 * time.Millisecond
	// long is how long a copy takes before it is worth showing.
	long = 500 * time.Millisecond
)

// Gauge is one line of a terminal that says how far the files of a job have got, or with no Job those of all.
type Gauge struct {
	*console.Console
	Job api.JobID

	since time.Time
	drawn bool
}

// Show brings the line up to date, and reports whether anything is moving or waits only for a machine.
func (g *Gauge) Show() bool {
	list, _ := console.Call(g.Console, api.Parcels, api.ParcelQuery{Job: g.Job}) // with no agent, there is nothing to show
	parcels := slices.DeleteFunc(list.Parcels, func(p api.Parcel) bool { return p.Stuck })
	if len(parcels) == 0 {
		g.Clear()
		return false
	}
	if g.since.IsZero() {
		g.since = time.Now()
	}
	if g.ErrTerminal && time.Since(g.since) > long {
		fmt.Fprintf(g.Err, "\r%s: %s\x1b[K", g.Name, console.Clean(describe(parcels)))
		g.drawn = true
	}
	return true
}

// Clear takes the line away.
func (g *Gauge) Clear() {
	if g.drawn {
		fmt.Fprint(g.Err, "\r\x1b[K")
	}
	g.since, g.drawn = time.Time{}, false
}

// describe sums the parcels of the first one's kind.
func describe(parcels []api.Parcel) string {
	first := parcels[0]
	var done, total int64
	var nodes []string
	for _, p := range parcels {
		if p.Kind == first.Kind {
			if done, total = done+p.Done, total+p.Total; !slices.Contains(nodes, p.Node) {
				nodes = append(nodes, p.Node)
			}
		}
	}
	state := amount(done, total)
	if total == 0 && first.Trouble != "" {
		state = first.Trouble
	}
	if first.Kind == api.InputParcel {
		return fmt.Sprintf("copying to %s: %s", hostlist.Fold(nodes), state)
	}
	return fmt.Sprintf("bringing %s from %s: %s", first.Kind, hostlist.Fold(nodes), state)
}
