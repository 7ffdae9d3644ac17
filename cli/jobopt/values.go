package jobopt

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/textfile"
	"sitebox/internal/units"
)

// ParseRange reads N or MIN-MAX, where a count may end in k for 1024.
func ParseRange(text string) (least, most int, err error) {
	count := func(text string) int {
		digits, kilo := strings.CutSuffix(strings.ToLower(strings.TrimSpace(text)), "k")
		n, err := strconv.ParseUint(digits, 10, 20)
		if err != nil {
			return 0
		}
		if kilo {
			n *= 1024
		}
		return int(n)
	}
	low, high, ranged := strings.Cut(text, "-")
	if !ranged {
		high = low
	}
	if least, most = count(low), count(high); least < 1 || most < least {
		return 0, 0, fmt.Errorf("%.40q is neither a count from 1 up nor a rising range", text)
	}
	return least, most, nil
}

// ParseNice reads an adjustment of priority, which is 100 if text is empty.
func ParseNice(text string) (nice int, err error) {
	if text == "" {
		return 100, nil
	}
	err = getopt.Int(&nice, -math.MaxInt32)(text)
	return nice, err
}

func (o *Options) setPriority(text string) error {
	priority := math.MaxInt32
	if !strings.EqualFold(text, "TOP") {
		if err := getopt.Int(&priority, 0)(text); err != nil {
			return err
		}
	}
	if priority > 0 {
		o.Spec.Nice, o.Spec.Pinned = api.BasePriority-priority, true
	}
	return nil
}

// ParseMailTypes reads a list of events, and returns them in the order in which Slurm shows them.
func ParseMailTypes(text string) ([]string, error) {
	const inAll = 6
	known := []string{"INVALID_DEPEND", "BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT",
		"TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_80", "TIME_LIMIT_50", "ARRAY_TASKS"}
	asked := getopt.Split(strings.ToUpper(text))
	for _, event := range asked {
		if event == "ALL" {
			asked = append(asked, known[:inAll]...)
		} else if event != "NONE" && !slices.Contains(known, event) {
			return nil, fmt.Errorf("%.40q is not one of NONE, ALL, %s", event, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(known, func(event string) bool { return !slices.Contains(asked, event) }), nil
}

// setMailTypes passes over an unknown event beside a known one. Slurm does, so scripts in use have such lists as START,END.
func (o *Options) setMailTypes(list string) (err error) {
	var refusal error
	known := slices.DeleteFunc(getopt.Split(list), func(event string) bool {
		_, err := ParseMailTypes(event)
		if err != nil {
			refusal = err
			o.Notice(fmt.Sprintf("in --mail-type, %v", err))
		}
		return err != nil
	})
	if len(known) == 0 && refusal != nil {
		return refusal
	}
	o.Spec.MailType, err = ParseMailTypes(strings.Join(known, ","))
	return err
}

// parseWarning reads [R][B][:]SIGNAL[@SECONDS]. R changes nothing, since no job overlaps a reservation that it is not in.
func parseWarning(text string) (api.Warning, error) {
	w := api.Warning{Before: time.Minute}
	if flags, rest, ok := strings.Cut(strings.ToUpper(text), ":"); ok && strings.Trim(flags, "RB") == "" {
		w.Batch, text = strings.Contains(flags, "B"), rest
	}
	name, lead, timed := strings.Cut(text, "@")
	if timed {
		seconds, err := strconv.ParseUint(lead, 10, 16)
		if err != nil {
			return w, fmt.Errorf("%.40q is not a number of seconds up to 65535", lead)
		}
		w.Before = time.Duration(seconds) * time.Second
	}
	signal, err := units.ParseSignal(name)
	w.Signal = int32(signal)
	return w, err
}

// memory is option for one of the three kinds of request. A variable gives way to another kind, and takes its place.
func (o *Options) memory(spec, help string, per api.Per, variable string) getopt.Option {
	option := o.strict(spec, help, getopt.Parsed(&o.Spec.Need.Memory, units.ParseMemory), variable)
	set := option.Set
	option.Set = func(value string) error {
		switch {
		case o.readingEnv:
			o.typedMemory = 0
		case o.typedMemory == 0 || o.typedMemory == per:
			o.typedMemory = per
		default:
			return getopt.Verbatim(console.WithStatus(1, errors.New("--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.")))
		}
		o.Spec.Need.MemoryPer = per
		return set(value)
	}
	return option
}

func (o *Options) setDistribution(value string) error {
	method := strings.ToLower(value[:strings.IndexAny(value+":", ":,")])
	size, plane := strings.CutPrefix(method, "plane=")
	if plane {
		if err := getopt.Int(new(int), 1)(size); err != nil {
			return err
		}
		o.pass("SLURM_DIST_PLANESIZE", size)
	} else if !slices.Contains([]string{"*", "block", "cyclic", "arbitrary", "plane", "pack", "nopack"}, method) {
		return fmt.Errorf("%.40q is not block, cyclic, plane=N or arbitrary", method)
	}
	o.Distribution = value
	o.pass("SLURM_DISTRIBUTION", value)
	return nil
}

// Hosts reads a host list or, if text has a slash, the file that it names. The list keeps its order and repeats.
func Hosts(text string) (string, error) {
	if strings.Contains(text, "/") {
		return hostFile(text)
	}
	names, err := hostlist.Expand(text)
	return hostlist.Fold(names), err
}

const maxHostFile = 1 << 20

// hostFile reads host lists from a file, which may have comments, and NAME*N for a repeat.
func hostFile(path string) (string, error) {
	text, err := ReadFile(path, maxHostFile)
	if err != nil {
		return "", err
	}
	var names []string
	for line := range strings.Lines(strings.ReplaceAll(string(textfile.Decode(text)), "\r", "\n")) {
		line, _, _ = strings.Cut(line, "#")
		entries, err := hostlist.Expand(line)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
		for _, entry := range entries {
			name, times, repeated := strings.Cut(entry, "*")
			count := 1
			if repeated && getopt.Int(&count, 1)(times) != nil || len(names)+count > hostlist.MaxNames {
				return "", fmt.Errorf("%s: %q is not NAME*N, or makes more than %d names", path, entry, hostlist.MaxNames)
			}
			names = append(names, slices.Repeat([]string{name}, count)...)
		}
	}
	if len(names) == 0 {
		return "", fmt.Errorf("%s names no node", path)
	}
	return hostlist.Fold(names), nil
}

// ReadFile reads a file that may be no longer than limit.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return text, err
}

// ParseYes reads yes or no, or the like.
func ParseYes(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "yes", "y", "true", "1":
		return true, nil
	case "no", "n", "false", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither yes nor no", text)
}

// ParseOpenMode reads append or truncate, or the start of either, and reports whether it is append.
func ParseOpenMode(text string) (bool, error) {
	for _, mode := range []string{"append", "truncate"} {
		if text != "" && strings.HasPrefix(mode, strings.ToLower(text)) {
			return mode == "append", nil
		}
	}
	return false, fmt.Errorf("%.40q is neither append nor truncate", text)
}

// Path makes a setter for a path. No shell has seen one that is in a directive or follows an equals sign,
// and a directory named ~ or $HOME would be made for it. So ~/ is expanded, and a variable earns advice.
func (o *Options) Path(p *string) getopt.Setter {
	return func(path string) error {
		if home := o.c.Getenv("HOME"); home != "" && strings.HasPrefix(path+"/", "~/") {
			path = home + path[1:]
		}
		if strings.Contains(path, "$") {
			o.Notice(fmt.Sprintf("variables are not expanded in %.60q: in a file's name, %%j is the job's id and %%u its user", path))
		}
		*p = path
		return nil
	}
}
