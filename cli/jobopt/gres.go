package jobopt

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

// gpuCount is some GPUs, of one type if kind is set.
type gpuCount struct {
	kind  string
	count int
}

// parseGPUs reads N, TYPE or TYPE:N.
func parseGPUs(text string) (gpuCount, error) {
	if text == "" { // as a template leaves it
		return gpuCount{}, nil
	}
	kind, digits, both := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	if !both {
		kind, digits = "", text
		if strings.Trim(text, "+-.0123456789") != "" {
			kind, digits = text, "1"
		}
	}
	count, err := strconv.ParseUint(digits, 10, 20)
	if err != nil || strings.Contains(text, ",") {
		return gpuCount{}, fmt.Errorf("%.40q is not N or TYPE:N; a job's GPUs are all of one type, or of any", text)
	}
	return gpuCount{kind, int(count)}, nil
}

// gres is what --gres asks of each node.
type gres struct {
	gpus gpuCount
	// memory is that of gpumem, which may name a type of GPU too.
	memory     api.MiB
	memoryKind string
	// counted holds the rest, as NAME:COUNT.
	counted []string
}

// parseGres reads a list of gpu[:TYPE][:N], gpumem[:TYPE]:SIZE and NAME[:N].
// Each may start with gres/ or gres:, as Slurm prints it.
func parseGres(list string) (g gres, err error) {
	if strings.EqualFold(list, "none") {
		return g, nil
	}
	seen := map[string]bool{}
	for _, entry := range getopt.Split(list) {
		entry = strings.TrimPrefix(strings.TrimPrefix(entry, "gres/"), "gres:")
		name, rest, valued := strings.Cut(strings.ReplaceAll(entry, "=", ":"), ":")
		switch {
		case name == "" || valued && rest == "":
			err = fmt.Errorf("%.40q is not gpu[:TYPE][:N], gpumem:SIZE or NAME[:N]", entry)
		case seen[name]:
			err = fmt.Errorf("%.40s comes twice; a job's GPUs are all of one type, or of any", name)
		case name == "gpu":
			g.gpus, err = parseGPUs(cmp.Or(rest, "1"))
		case name == "gpumem":
			err = g.setMemory(rest)
		default:
			err = g.addCounted(name, cmp.Or(rest, "1"))
		}
		if err != nil {
			return gres{}, err
		}
		seen[name] = true
	}
	return g, nil
}

func (g *gres) setMemory(text string) (err error) {
	if kind, size, typed := strings.Cut(text, ":"); typed {
		g.memoryKind, text = kind, size
	}
	if g.memory, err = units.ParseMemory(text); err != nil {
		return fmt.Errorf("gpumem needs a size, as in gpumem:8G: %w", err)
	}
	return nil
}

func (g *gres) addCounted(name, digits string) error {
	count, err := strconv.ParseUint(digits, 10, 20)
	if err != nil {
		return fmt.Errorf("%.40q is not a count of %.40s", digits, name)
	}
	if count > 0 {
		g.counted = append(g.counted, fmt.Sprintf("%s:%d", name, count))
	}
	return nil
}

// SetGres changes what a job has on each node to what --gres would ask for.
func SetGres(need *api.Need, text string) error {
	g, err := parseGres(text)
	if err != nil {
		return invalidGres(err)
	}
	need.GPUsPerNode, need.GresSpelling = g.gpus.count, g.gpus.count > 0
	need.GPUMemory, need.Resources = g.memory, strings.Join(g.counted, ",")
	if kind := cmp.Or(g.gpus.kind, g.memoryKind); kind != "" || need.GPUs+need.GPUsPerTask == 0 {
		need.GPUType = kind
	}
	return nil
}

func invalidGres(cause error) error {
	return console.Hinted("Invalid generic resource (gres) specification", "%v", cause)
}
