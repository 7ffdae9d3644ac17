package modulefile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// virtual gives a name to a file, whose path may be relative to the .modulerc.
func (t *tclReader) virtual(args []string) error {
	file := args[1]
	if !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(t.File), file)
	}
	return t.do(Act(Virtual, t.inDirectory(args[0]), file))
}

// ruled takes from the arguments of a .modulerc's rule the options that say when and to whom it applies,
// and runs the rule if it does.
func ruled(run func(args []string) error) func([]string) error {
	return func(args []string) error {
		var rest []string
		given := map[string]string{}
		for i := 0; i < len(args); i++ {
			takesValue := slices.Contains([]string{"--after", "--before", "--user", "--group", "--not-user", "--not-group", "--message", "--nearly-message"}, args[i])
			if takesValue && i+1 < len(args) {
				given[args[i]] = args[i+1]
				i++
			} else {
				rest = append(rest, args[i])
			}
		}
		if now, err := appliesAt(time.Now(), given); err != nil || !now || !appliesToUser(given) {
			return err
		}
		return run(rest)
	}
}

func appliesAt(now time.Time, given map[string]string) (bool, error) {
	applies := given["--after"]+given["--before"] == ""
	for _, option := range []string{"--after", "--before"} {
		text := given[option]
		if text == "" {
			continue
		}
		const layout = "2006-01-02T15:04"
		when, err := time.ParseInLocation(layout[:min(max(len(text), len(time.DateOnly)), len(layout))], text, time.Local)
		if err != nil {
			return false, fmt.Errorf("%s takes YYYY-MM-DD or YYYY-MM-DDTHH:MM, not %q", option, text)
		}
		applies = applies || now.Before(when) == (option == "--before")
	}
	return applies, nil
}

func appliesToUser(given map[string]string) bool {
	named := func(users, groups string) bool {
		me, mine := identity()
		return slices.Contains(strings.Fields(users), me) || slices.ContainsFunc(strings.Fields(groups), func(group string) bool { return slices.Contains(mine, group) })
	}
	if given["--user"]+given["--group"] != "" {
		return named(given["--user"], given["--group"])
	}
	return given["--not-user"]+given["--not-group"] == "" || !named(given["--not-user"], given["--not-group"])
}
