package sinfo

import (
	"time"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/units"
)

func (o *options) showReservations(site api.SiteInfo) {
	all, width := view.Reservations(site), len("RESV_NAME")
	if len(all) == 0 {
		o.c.Printf("No reservations in the system\n")
		return
	}
	for _, r := range all {
		width = max(width, len(r.Name))
	}
	const line = "%-*s  %8s  %19s  %19s  %11s  %s\n"
	if !o.noHeads {
		o.c.Printf(line, width, "RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST")
	}
	clock := o.c.Clock()
	for _, r := range all {
		o.c.Printf(line, width, console.Clean(r.Name), r.State(), clock.Format(r.From, ""), clock.Format(r.Until, ""),
			units.FormatClock(r.Duration.Truncate(time.Second)), view.OrNull(r.NodeList()))
	}
}
