package scancel

import (
	"fmt"
	"strings"
	"testing"

	"sitebox/cli/clitest"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

var scancel = clitest.Command{Name: "scancel", Program: Run}

func requests(t *testing.T, site *clitest.Site) string {
	var all []string
	for _, r := range clitest.Sent(t, site, api.Control) {
		text := fmt.Sprint(r.Action, " ", r.Filter.Jobs, r.Filter.Names, r.Signal.Number, r.Signal.Batch)
		if len(r.Filter.Reservations) > 0 {
			text += fmt.Sprint(" in ", r.Filter.Reservations)
		}
		if r.Signal.Step != nil {
			text += fmt.Sprint(" step ", *r.Signal.Step)
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestRequests(t *testing.T) {
	for line, want := range map[string]string{
		"7,8_[1,3] 9":        "cancel [7 8_[1,3] 9] [] 0 false",
		"7 --signal usr2 -b": "signal [7] [] 12 true",
		"7.0 9":              "signal [7] [] 0 false step 0; cancel [9] [] 0 false",
		"-n a,b":             "cancel [] [a,b] 0 false",
		"-R course":          "cancel [] [] 0 false in [course]",
	} {
		site := clitest.Sample()
		if got := scancel.Run(site, clitest.Words(line)...); got != (clitest.Result{}) || requests(t, site) != want {
			t.Errorf("scancel %s gave %+v and sent %s, want %s", line, got, requests(t, site), want)
		}
	}
}

// An unset shell variable must never widen a request to every job.
func TestNothingNamedCancelsNothing(t *testing.T) {
	scancel.Refuses(t, clitest.Sample(), map[string]string{
		"": "No job identification provided", "-s TERM": "No job", "--me ,": "No job", "--user=": "it is empty", "--name=": "it is empty",
		"-w ,": "it is empty", "twelve": "Invalid job id twelve", "7 8.x": "Invalid job id 8.x", "-u no-such-person": "Invalid user name",
		"-M other 7": "No cluster 'other'",
	})
}

func TestInteractive(t *testing.T) {
	for input, want := range map[string]string{"n\nYes\n": "cancel [8_[1-3]] [] 0 false", "y\n": "cancel [7] [] 0 false", "n\nn\n": "", "": ""} {
		site := clitest.Sample()
		site.Input = input
		if got := scancel.Run(site, "-i", "--me"); !strings.HasPrefix(got.Out, "Cancel job_id=7 name=train") || requests(t, site) != want {
			t.Errorf("the answers %q gave %+v and sent %q, want %q", input, got, requests(t, site), want)
		}
	}
}

func TestStepThatNeverWas(t *testing.T) {
	want := clitest.Result{Err: "scancel: error: Kill job error on job step id 7.9: Invalid job id specified\n", Status: 1}
	if got := scancel.Run(clitest.Sample(), "7.9"); got != want {
		t.Errorf("got %+v", got)
	}
	scancel.Prints(t, clitest.Sample(), map[string]string{"-Q 7.9": "", "7.0 7.batch": ""})
}

func TestFailures(t *testing.T) {
	gone, denied := wire.Errorf(wire.NotFound, "Invalid job id specified"), api.Denied("it is ada's")
	for _, c := range []struct {
		line    string
		failure *wire.Error
		want    clitest.Result
	}{
		{"7", gone, clitest.Result{}},
		{"-s USR1 7", gone, clitest.Result{Err: "scancel: error: Kill job error on job id 7: Invalid job id specified\n", Status: 1}},
		{"-Q -s USR1 7", gone, clitest.Result{}},
		{"7", denied, clitest.Result{Err: "scancel: error: Kill job error on job id 7: Access/permission denied\n", Status: 1}},
	} {
		site := clitest.Sample()
		clitest.Answer(site, api.Control, api.Failures{{Job: api.Ref{ID: 7}, Error: c.failure}})
		if got := scancel.Run(site, clitest.Words(c.line)...); got != c.want {
			t.Errorf("scancel %s, with %v, gave %+v", c.line, c.failure, got)
		}
	}
}
