package runner

import (
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Handle adds the runner's methods to the agent's.
func (r *Runner) Handle(local, cluster *wire.Mux) {}

func isHost(name string) bool         { return strings.HasPrefix(name, "step-") }
func (j *job) openSteps()             {}
func (j *job) signalSteps(api.Signal) {}
func (j *job) stopSteps()             {}
func (j *job) closeSteps() bool       { return true }
