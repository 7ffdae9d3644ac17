package state

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

var rewrite = flag.Bool("rewrite", false, "bring the files in testdata up to date, for review as a diff")

// Each file in testdata tells a story: what people do, a line of dashes, and what must follow.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			script, want, _ := strings.Cut(string(text), "----\n")
			story := story{simulation: simulate(t), told: map[string]string{}, reported: epoch}
			for line := range strings.Lines(script) {
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					story.do(words[0], words[1:])
				}
			}
			story.advance(0, story.tell)
			if got := story.log.String(); *rewrite {
				err = os.WriteFile(file, []byte(script+"----\n"+got), 0o644)
			} else if got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

type story struct {
	*simulation
	log  strings.Builder
	told map[string]string
	// ended counts the rows of history that have been told.
	ended int
	// kept is what each node had when it went away.
	kept []api.Report
	// quiet tells only of the jobs named "watch", for stories that last weeks.
	quiet bool
	// streams are the submissions that repeat, and reported is when the last report ended.
	streams  []*stream
	reported api.Time
}

func (s *story) sayf(format string, args ...any) {
	fmt.Fprintf(&s.log, "%s %s\n", s.clock(s.now), fmt.Sprintf(format, args...))
}

func clock(t api.Time) string {
	minutes := int(t.Sub(epoch).Minutes())
	return fmt.Sprintf("%02d:%02d", minutes/60, minutes%60)
}

// tell logs what has changed.
func (s *story) tell() {
	for _, j := range s.history[s.ended:] {
		if s.quiet && j.Spec.Name != watched {
			continue
		}
		s.sayf("job %s: %s", j.Ref(), strings.TrimSpace(j.State.String()+" "+j.SystemComment))
		delete(s.told, j.Ref().String())
	}
	s.ended = len(s.history)
	for _, j := range s.followed() {
		var news string
		switch j.State {
		case api.Pending:
			if news = "waits for " + j.Reason; s.quiet {
				news = "waits"
			} else if detail := s.waits.Reasons(s.now)(s.jobs[j.ID].class).Detail; detail != "" {
				news += " (" + detail + ")"
			} else if j.Forecast.Where != nil {
				news += fmt.Sprintf(", booked on %s at %s", hostlist.Fold(j.Forecast.Where), s.clock(j.Forecast.Start))
			}
		case api.Running:
			var parts []string
			for _, share := range j.Shares {
				parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s tasks=%d cpus=%s mem=%d gpus=%s", share.Node, share.Tasks, share.CPUs, share.Memory, share.GPUs), " gpus="))
			}
			news = "runs on " + strings.Join(parts, ", ")
		default:
			continue
		}
		if name := j.Ref().String(); s.told[name] != news {
			s.told[name] = news
			s.sayf("job %s %s", name, news)
		}
	}
}

// options are words such as cpus=4.
type options map[string]string

func (o options) number(key string) int {
	n, _ := strconv.Atoi(o[key])
	return n
}

func (o options) span(key string) time.Duration {
	var d settings.Span
	_ = d.UnmarshalText([]byte(o[key])) // none is zero
	return d.Std()
}

func (s *story) do(verb string, words []string) {
	o := options{}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		o[key] = value
	}
	if s.place(verb, words, o) || s.doPolicy(verb, words, o) {
		return
	}
	switch verb {
	case "node":
		threads := max(1, o.number("threads"))
		h := api.Hardware{Sockets: 1, CoresPerSocket: o.number("cpus") / threads, ThreadsPerCore: threads, Memory: api.MiB(o.number("mem"))}
		h.Features = strings.FieldsFunc(o["features"], func(c rune) bool { return c == ',' })
		for kind := range strings.FieldsFuncSeq(o["gpus"], func(c rune) bool { return c == ',' }) {
			h.GPUs = append(h.GPUs, api.GPU{Type: kind})
		}
		s.addMachine(words[0], h)
	case "set":
		s.set(words[0], words[1])
	case "submit":
		s.submit(o)
	case "advance":
		s.pass(options{"for": words[0]}.span("for"))
	case "unplug":
		s.away[words[0]], s.kept = true, nil
		for _, a := range s.Assigned(words[0]) {
			s.kept = append(s.kept, api.Report{Attempt: a.Job.Attempt()})
		}
	case "give-up":
		s.commit(Command{Lose: words[0]})
	case "replug":
		s.reattach(words[0], "", s.kept...)
	case "reboot":
		s.reattach(words[0], "another")
	case "drain":
		s.commit(Command{Nodes: &api.NodeChange{Nodes: words, State: api.DrainNode}})
	default:
		ref, err := api.ParseRef(words[0])
		if err != nil {
			s.t.Fatal(err)
		}
		for _, failure := range s.scontrol(root, api.Action(verb), ref) {
			s.sayf("refused: %v", failure.Error)
		}
	}
}

func (s *story) submit(o options) {
	user := root
	if o["user"] != "" {
		user = api.User{Name: o["user"]}
	}
	for range max(1, o.number("count")) {
		if _, err := s.sbatch(user, s.submission(o)); err != nil {
			s.sayf("refused: %s", cmp.Or(wire.AsError(err).Hint, wire.AsError(err).Lead))
		}
	}
}

func (s *story) submission(o options) api.Submission {
	spec := api.Spec{Name: o["name"], Comment: o.span("runs").String(), Account: o["account"], QOS: o["qos"], Partitions: getopt.Split(o["partition"]),
		TimeLimit: o.span("time"), TimeMin: o.span("time-min"), Nice: o.number("nice"), Need: api.Need{
			MinNodes: o.number("nodes"), MaxNodes: o.number("nodes"), Tasks: o.number("tasks"), CPUsPerTask: o.number("cpus"),
			GPUs: o.number("gpus"), GPUType: o["type"], Constraint: o["constraint"], Nodes: o["on"], Licenses: o["licenses"],
		}}
	if o["mem"] != "" {
		spec.Need.Memory, spec.Need.MemoryPer = api.MiB(o.number("mem")), api.PerNode
	}
	if o["begin"] != "" {
		spec.Begin = s.now.Add(o.span("begin"))
	}
	if o["deadline"] != "" {
		spec.Deadline = s.now.Add(o.span("deadline"))
	}
	_, spec.Need.Overcommit = o["overcommit"]
	_, spec.Interactive = o["interactive"]
	_, spec.NoRequeue = o["no-requeue"]
	return api.Submission{Spec: spec, Array: o["array"], Dependency: o["after"]}
}
