package getopt

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

// sample returns a command whose setters append to a log.
func sample() (*Command, *[]string) {
	log := new([]string)
	note := func(name string) Setter {
		return func(value string) error { *log = append(*log, name+"="+value); return nil }
	}
	return &Command{Usage: "try [OPTION...] FILE", Options: []Option{
		New("-a --all", "everything", note("all")).Env("TRY_ALL"),
		New("-p --partition --queue=NAME", "where", note("partition")).Env("TRY_PARTITION"),
		New("--mem=SIZE", "memory", note("mem")),
		New("--mem-per-cpu=SIZE", "memory for each CPU", note("mem-per-cpu")),
		New("-k --nice[=N]", "be nice", note("nice")),
		New("-n=N", "count", Int(new(int), 1)),
		Ignore("--reboot", "nothing reboots"),
		Refuse("--bb=SPEC", "there are no burst buffers"),
	}}, log
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"-ap x y":                   "all= partition=x | y",
		"y -apx - --reboot":         "all= partition=x | y -",
		"--part x --queue=a=b":      "partition=x partition=a=b | ",
		"--mem 1 --mem-=2":          "mem=1 mem-per-cpu=2 | ",
		"--nice 5 --nice=6 -k7":     "nice= nice=6 nice=7 | 5",
		"-p -a -- -a":               "partition=-a | -a",
		"–mem=1 —all –p x −pps ––a": "mem=1 all= partition=x partition=ps all= | ",
		"--mem‐per‐cpu=–":           "mem-per-cpu=– | ",
		"--partiton=x":              "unrecognized option '--partiton': did you mean --partition?",
		"–partiton=x":               "unrecognized option '--partiton': did you mean --partition?",
		"--frobnicate":              "unrecognized option '--frobnicate': see --help",
		"--me=1":                    "option '--me' is ambiguous; possibilities: --mem --mem-per-cpu",
		"-az":                       "invalid option -- 'z': see --help",
		"--all=1":                   "option '--all' doesn't allow an argument",
		"-p":                        "option '--partition' requires an argument",
		"-n0":                       `invalid -n: "0" is not a whole number from 1 up`,
		"--bb":                      "--bb is not supported: there are no burst buffers",
	} {
		c, log := sample()
		operands, err := c.Parse(strings.Fields(line))
		got := strings.Join(*log, " ") + " | " + strings.Join(operands, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestStopAtOperand(t *testing.T) {
	c, log := sample()
	c.StopAtOperand = true
	operands, err := c.Parse([]string{"-a", "run", "–p", "--", "-a"})
	if err != nil || len(*log) != 1 || strings.Join(operands, " ") != "run –p -- -a" {
		t.Errorf("set %q and left %q, %v", *log, operands, err)
	}
}

func TestParseEnv(t *testing.T) {
	for value, want := range map[string]string{"x": "all= partition=x", "": "all=", "no": "partition=no"} {
		c, log := sample()
		if err := c.ParseEnv(func(string) (string, bool) { return value, true }); err != nil || strings.Join(*log, " ") != want {
			t.Errorf("%q set %q, %v; want %s", value, *log, err, want)
		}
	}
}

func TestHelp(t *testing.T) {
	c, _ := sample()
	for _, arg := range []string{"-h", "--help"} {
		if _, err := c.Parse([]string{arg}); !errors.Is(err, ErrHelp) {
			t.Errorf("%s gave %v", arg, err)
		}
	}
	for _, want := range []string{"Usage: try", "-k, --nice[=N]", "-n N", "no meaning here:\n  --reboot ", "Refused:\n  --bb=SPEC "} {
		if !strings.Contains(c.Help(), want) {
			t.Errorf("help lacks %q:\n%s", want, c.Help())
		}
	}
}

func TestRandomLinesLoseNoOperand(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"-", "--", "–", "=", "a", "p", "mem", "k", "\xff", " ", " "}
	for range 5000 {
		var line string
		for range dice.IntN(8) {
			line += pieces[dice.IntN(len(pieces))]
		}
		c, _ := sample()
		operands, err := c.Parse(append([]string{"first"}, strings.Fields(line)...))
		if err == nil && operands[0] != "first" {
			t.Fatalf("%q left %q", line, operands)
		}
	}
}

func TestNearest(t *testing.T) {
	candidates := []string{"-t", "--time", "--time-min", "--mem", "--nice", "--job-name", "--qos", "--nodes", "--ntasks-per-node"}
	for word, want := range map[string]string{
		"--tiem": "--time", "--memory": "--mem", "--walltime": "--time", "--name": "--job-name", "--ntask-per-nodes": "--ntasks-per-node", "--foo": "",
	} {
		if got := Nearest(word, candidates); got != want {
			t.Errorf("%s is taken for %q, want %q", word, got, want)
		}
	}
}
