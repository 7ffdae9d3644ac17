package scratch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

func runPurge(agent wire.Caller, purge api.ScratchPurge, operands []string) error {
	if len(operands) > 0 {
		if purge.Path = operands[0]; purge.Path == "" {
			return errors.New("the path is empty: write . for all of $SCRATCH")
		}
		if own := os.Getenv("SCRATCH"); own != "" && purge.User == "" {
			purge.Path = strings.TrimPrefix(purge.Path, own+"/")
		}
	}
	all, err := api.PurgeScratch.Call(context.Background(), agent, purge)
	if err != nil {
		return err
	}
	done := "Removed"
	if purge.DryRun {
		done = "Would remove"
	}
	var troubles []error
	var files int64
	for _, purged := range all {
		nodes := hostlist.Fold(purged.Nodes)
		if purged.Trouble != "" {
			troubles = append(troubles, fmt.Errorf("%s: %s", nodes, console.Clean(purged.Trouble)))
		}
		if files += purged.Files; purged.Files == 0 {
			continue
		}
		fmt.Printf("%s %s of %s on %s.\n", done, amount(purged.Tally), console.Clean(purged.User), nodes)
		if purge.DryRun {
			list(purged)
		}
	}
	if files == 0 {
		fmt.Println(done, "nothing.")
	}
	return errors.Join(troubles...)
}

func list(purged api.ScratchPurged) {
	for _, path := range purged.Paths {
		fmt.Println(" ", console.Clean(string(path)))
	}
	if more := purged.Files - int64(len(purged.Paths)); more > 0 {
		fmt.Printf("  and %d more\n", more)
	}
}
