package settings

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func sample() Settings {
	s := Default("lab")
	s.Licenses, s.PinnedVoters = map[string]int{"matlab": 2}, []string{"n1"}
	s.Partitions = append(s.Partitions, Partition{Name: "gpu", Nodes: "n[3-4]", MaxTime: Span(36 * time.Hour), State: Drain, AllowGroups: []string{"vision"}})
	return s
}

func TestDocumentReadsBackHoweverItIsSaved(t *testing.T) {
	want := sample()
	clean := string(want.Document())
	utf16 := []byte{0xff, 0xfe}
	for _, c := range []byte(clean) {
		utf16 = append(utf16, c, 0)
	}
	for name, document := range map[string]string{
		"clean": clean, "Windows": strings.ReplaceAll(clean, "\n", "\r\n"), "byte-order mark": "\ufeff" + clean, "UTF-16": string(utf16),
	} {
		if got, err := Parse([]byte(document), "other"); err != nil || fmt.Sprint(got) != fmt.Sprint(want) { // an empty list is as good as none
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWhatIsLeftOutHasItsDefault(t *testing.T) {
	want := Default("lab")
	want.KillWait, want.Partitions = Span(5*time.Second), []Partition{{Name: "all", Nodes: AllNodes, State: Up}}
	if got, err := Parse([]byte("kill_wait = '5s'\n[[partition]]\nname = 'all'"), "lab"); err != nil || fmt.Sprint(got) != fmt.Sprint(want) { // an empty list is as good as none
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadDocumentsSayWhatToMend(t *testing.T) {
	for document, want := range map[string]string{
		"\nkil_wait = '5s'":       `line 2: there is no setting "kil_wait": did you mean kill_wait?`,
		"kill_wait = 30":          `write it like "`,
		"kill_wait = 'soon'":      "not a length of time",
		"voters = '3'":            "whole number",
		"voters = 4":              "1, 3 or 5",
		"cluster = “lab”":         "curly quotes",
		"cluster = 'my lab'":      "cannot be the name of a cluster",
		"pinned_voters = 'n1'":    "must be a list",
		"[[partition]]\nvoters=3": "does not belong in this section",
		"[[partition]]\nname='a'\n[[partition]]\nname='a'":                             "two partitions named a",
		"[[partition]]\nname='a'\nnodes='n[1-'":                                        "partition a:",
		"[[partition]]\nname='a'\ndefault=true\n[[partition]]\nname='b'\ndefault=true": "only one partition",
	} {
		if _, err := Parse([]byte(document), "lab"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %q", document, err, want)
		}
	}
}

func TestGetAndSet(t *testing.T) {
	s := sample()
	for key, value := range map[string]string{
		"kill_wait": "1m30s", "voters": "5", "pinned_voters": "n1,n2", "licenses.ansys": "4",
		"partition.gpu.max_time": "7d", "partition.gpu.default": "true", "partition.main.state": "down",
	} {
		if err := s.Set(key, value); err != nil {
			t.Errorf("set %s: %v", key, err)
		}
		if got, err := s.Get(key); got != value || err != nil {
			t.Errorf("%s = %q, %v; want %q", key, got, err, value)
		}
	}
	if s.DefaultPartition().Name != "gpu" {
		t.Errorf("the default partition is %s", s.DefaultPartition().Name)
	}
	for key, value := range map[string]string{"voter": "3", "voters": "many", "kill_wait": "30", "partition.gpu.state": "asleep"} {
		if again := sample(); again.Set(key, value) == nil {
			t.Errorf("%s was set to %s", key, value)
		}
	}
}

func TestSpansReadBack(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		want := Span(dice.Int64N(1<<dice.IntN(36)+1) * int64(time.Millisecond))
		var got Span
		if err := got.UnmarshalText([]byte(want.String())); err != nil || got != want {
			t.Fatalf("%s reads back as %s, %v", want, got, err)
		}
	}
}
