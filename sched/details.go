package sched

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"sitebox/internal/settings"
	"sitebox/sched/state"
)

// maxDetail bounds one value in the log.
const maxDetail = 200

// detailsOf says what a command is about to change, as keys and values for the log.
func (l *leader) detailsOf(c *state.Command) (details []any) {
	switch {
	case c.Configure != nil:
		l.read(func(s *state.State) { details = changedSettings(&s.Config.Settings, &c.Configure.Settings) })
	case c.Nodes != nil:
		if c.Nodes.State != "" {
			details = append(details, "state", c.Nodes.State)
		}
		if c.Nodes.Reason != nil {
			details = append(details, "reason", clip(*c.Nodes.Reason))
		}
	case c.Catalogue != nil:
		details = []any{"added", clip(slices.Sorted(maps.Keys(c.Catalogue.Put))), "removed", clip(c.Catalogue.Remove)}
	}
	return details
}

func clip(value any) string { return fmt.Sprintf("%.*s", maxDetail, fmt.Sprint(value)) }

// changedSettings lists each key that differs, with its old value and its new.
func changedSettings(old, now *settings.Settings) (details []any) {
	before, after := flatten(old), flatten(now)
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		switch {
		case before[key] == after[key]:
		case strings.Contains(key, "password") || strings.Contains(key, "secret"):
			details = append(details, key, "changed")
		default:
			details = append(details, key, clip(before[key])+" -> "+clip(after[key]))
		}
	}
	return details
}

// flatten spells settings as `sitebox config set` does: "partition.main.max_time", and its value.
func flatten(s *settings.Settings) map[string]string {
	var document map[string]any
	text, _ := toml.Marshal(s)          // they have been checked
	_ = toml.Unmarshal(text, &document) // and it reads what it writes
	flat := map[string]string{}
	var walk func(key string, value any)
	walk = func(key string, value any) {
		if table, ok := value.(map[string]any); ok {
			for name, inner := range table {
				walk(key+"."+name, inner)
			}
			return
		}
		list, _ := value.([]any)
		for _, entry := range list {
			if table, ok := entry.(map[string]any); ok {
				walk(fmt.Sprint(key, ".", table["name"]), table)
				value = nil
			}
		}
		if value != nil {
			flat[strings.TrimPrefix(key, ".")] = fmt.Sprint(value)
		}
	}
	walk("", document)
	return flat
}
