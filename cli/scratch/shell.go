package scratch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

// loginPatience is how long a login waits for an agent or a file server.
const loginPatience = time.Second

// printEnv prints shell code that sets SCRATCH, unless it is set. The value is marked as a node's, so that a job on another node gets its own.
func printEnv(agent wire.Caller) error {
	env := os.Environ()
	if _, set := jobenv.Lookup(env, "SCRATCH"); set {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginPatience)
	defer cancel()
	path, err := api.MakeScratch.Call(ctx, agent, wire.None{})
	if err != nil {
		return err
	}
	for _, variable := range jobenv.Supply(env, "SCRATCH="+path) {
		if name, value, _ := strings.Cut(variable, "="); !slices.Contains(env, variable) {
			fmt.Printf("export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
		}
	}
	return nil
}
