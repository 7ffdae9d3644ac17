package scontrol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/wire"
)

// shortestKey is how few letters may stand for a key.
const shortestKey = 3

// pair is a KEY=VALUE. The sign of KEY+=VALUE or KEY-=VALUE goes to the start of the value.
type pair struct {
	key, value string
	// bare marks a word with no equals sign.
	bare bool
}

type pairs []pair

// parsePairs reads the arguments of update, create and delete. The first may be two words, as in "job 7".
func parsePairs(args []string) pairs {
	if len(args) > 1 && !strings.Contains(args[0]+args[1], "=") {
		args = slices.Concat([]string{args[0] + "=" + args[1]}, args[2:])
	}
	var ps pairs
	for _, arg := range args {
		signed, value, equals := strings.Cut(arg, "=")
		key := strings.TrimRight(signed, "+-")
		ps = append(ps, pair{key, signed[len(key):] + value, !equals})
	}
	return ps
}

// take removes the first pair whose key spells or begins name, and returns its value.
func (ps *pairs) take(name string) (value string, found bool) {
	i := slices.IndexFunc(*ps, func(p pair) bool {
		return len(p.key) >= shortestKey && strings.HasPrefix(strings.ToLower(name), strings.ToLower(p.key))
	})
	if i < 0 {
		return "", false
	}
	value = (*ps)[i].value
	*ps = slices.Delete(*ps, i, i+1)
	return value, true
}

// key is something that update can change.
type key struct {
	// names has its spellings, with commas between them.
	names string
	// help says what it changes or, if set is nil, why it is refused.
	help string
	set  getopt.Setter
}

type keys []key

// apply calls the setter of each pair.
func (ks keys) apply(ps pairs) error {
	for _, p := range ps {
		i, err := pick(ks, func(k key) string { return k.names }, p.key, shortestKey)
		switch {
		case err != nil:
			return console.Baref("Update of this parameter is not supported: %w\nRequest aborted", err)
		case ks[i].set == nil:
			return console.Baref("Update of this parameter is not supported: %s (%s)\nRequest aborted", p.key, ks[i].help)
		case p.bare && ks[i].names != "Nice":
			return fmt.Errorf("%s has no value: write %[1]s=VALUE, with no spaces", p.key)
		}
		if err := ks[i].set(p.value); err != nil {
			return fmt.Errorf("Invalid %s value: %w", p.key, err)
		}
	}
	return nil
}

func (ks keys) section(title string) console.Section {
	s := console.Section{Title: title}
	for _, k := range ks {
		if k.set == nil {
			k.help = "refused: " + k.help
		}
		s.Add(strings.ReplaceAll(k.names, ",", ", "), k.help)
	}
	return s
}

// change makes a setter for a field in which nil means no change.
func change[T any](field **T, set func(*T) getopt.Setter) getopt.Setter {
	return func(value string) error {
		*field = new(T)
		return set(*field)(value)
	}
}

// changeBy is change for a function that parses.
func changeBy[T any](field **T, parse func(string) (T, error)) getopt.Setter {
	return change(field, func(p *T) getopt.Setter { return getopt.Parsed(p, parse) })
}

func count(p *int) getopt.Setter { return getopt.Int(p, 0) }

func noChanges() error { return console.Baref("No changes specified") }

func (s *control) update(args []string) error {
	ps := parsePairs(args)
	if list, ok := ps.take("JobId"); ok {
		return s.updateJobs(list, ps)
	}
	if _, ok := ps.take("StepId"); ok {
		return errors.New("update StepId is not supported: give srun its --time, or change the job's limit")
	}
	if name, ok := ps.takeReservation(); ok {
		return s.updateReservation(name, ps)
	}
	if list, ok := ps.take("NodeName"); ok {
		return s.updateNodes(list, ps)
	}
	if name, ok := ps.take("JobName"); ok {
		return s.changeJobs(api.Filter{Names: []string{name}}, ps)
	}
	name, err := ps.takePartition("update", "JobId, NodeName, PartitionName or ReservationName")
	if err != nil {
		return err
	}
	return s.updatePartition(name, ps)
}

// takePartition removes the name of the partition, which is the last thing that a verb may be about.
func (ps *pairs) takePartition(verb, wanted string) (string, error) {
	if name, _ := ps.take("PartitionName"); name != "" {
		return name, nil
	}
	return "", console.Baref("No valid entity in %s command\nInput line must include %s", verb, wanted)
}

func nodeKeys(c *api.NodeChange) keys {
	return keys{
		{"State", "DRAIN (start no more jobs), DOWN (end them too), UNDRAIN or RESUME", getopt.Parsed(&c.State, parseNodeAction)},
		{"Reason", "why; DRAIN and DOWN need one", changeBy(&c.Reason, unquoted)},
		{"Comment", "a note", changeBy(&c.Comment, unquoted)},
		{"Features,AvailableFeatures,ActiveFeatures", "what --constraint can ask for", change(&c.Features, getopt.List)},
		{"Weight", "the lightest node is used first", change(&c.Weight, count)},
		{"Gres,CpuBind,NodeAddr,NodeHostName", "a node finds these for itself", nil},
		{"Extra", "use Comment", nil},
		{"ResumeAfter", "resume the node by hand", nil},
	}
}

// unquoted drops the quotes that scripts put round a node's text, for fear of a second shell.
func unquoted(text string) (string, error) {
	if len(text) > 1 && text[0] == '"' && strings.HasSuffix(text, `"`) {
		return text[1 : len(text)-1], nil
	}
	return text, nil
}

func parseNodeAction(text string) (api.NodeAction, error) {
	switch strings.ToLower(text) {
	case "drain", "drained", "draining", "fail":
		return api.DrainNode, nil
	case "down":
		return api.DownNode, nil
	case "undrain":
		return api.UndrainNode, nil
	case "resume", "idle":
		return api.ResumeNode, nil
	}
	return "", fmt.Errorf("%.40q is not DRAIN, DOWN, UNDRAIN or RESUME", text)
}

func (s *control) updateNodes(list string, ps pairs) error {
	if len(ps) == 0 {
		return noChanges()
	}
	var c api.NodeChange
	err := nodeKeys(&c).apply(ps)
	if err != nil {
		return err
	}
	if (c.State == api.DrainNode || c.State == api.DownNode) && (c.Reason == nil || strings.TrimSpace(*c.Reason) == "") {
		return console.Baref("You must specify a reason when DOWNING or DRAINING a node. Request denied")
	}
	if c.Nodes, err = s.nodesIn(list); err != nil {
		return err
	}
	if _, err := console.Call(s.c, api.UpdateNodes, c); err != nil {
		return siteUnchanged("slurm_update error", err)
	}
	return nil
}

// editSite reads the site and lets send ask for a change of it, starting again if someone else got in between.
func (s *control) editSite(failure string, send func(*api.SiteInfo) error) error {
	for {
		site, err := s.c.Site()
		if err == nil {
			err = send(&site)
		}
		if !wire.Answered(err) {
			return err
		}
		if !wire.Is(err, wire.Conflict) {
			return siteUnchanged(failure, err)
		}
	}
}

// siteUnchanged reports a failure to change a node, a partition or a reservation. Slurm has its own words for a refusal of those.
func siteUnchanged(prefix string, err error) error {
	if wire.Is(err, wire.Denied) {
		err = console.Hinted("Invalid user id", "%s", wire.AsError(err).Hint)
	}
	return console.Baref("%s: %w", prefix, err)
}

// nodesIn expands a host list that must not be empty, or ALL.
func (s *control) nodesIn(list string) ([]string, error) {
	if strings.EqualFold(list, "ALL") {
		site, err := s.c.Site()
		return view.Names(view.Nodes(site)), err
	}
	names, err := hostlist.Expand(list)
	if err == nil && len(names) == 0 {
		err = errors.New("no node was named: give NodeName a list, or ALL")
	}
	return names, err
}
