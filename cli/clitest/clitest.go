// Package clitest runs a command against a stand-in for the scheduler, to check what it sends and prints.
package clitest

import (
	"bufio"
	"context"
	"strings"
	"testing"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// Site answers every call from what it holds, whatever the call asked for, and keeps the requests.
type Site struct {
	Info api.SiteInfo
	Jobs []api.Job
	// Answers overrides the reply to a method. Each entry is used once, and may be an error.
	Answers map[string][]any

	// Env, Input and Terminal are what the command finds around it.
	Env      []string
	Input    string
	Terminal bool

	requests []wire.Request
}

// Call implements wire.Caller.
func (s *Site) Call(_ context.Context, req wire.Request) (wire.Raw, error) {
	s.requests = append(s.requests, req)
	var reply any = wire.None{}
	switch req.Method {
	case string(api.Site):
		reply = s.Info
	case string(api.Jobs), string(api.History), string(api.Await):
		reply = api.JobList{Cluster: s.Info.Settings.Cluster, Now: Now, Jobs: s.Jobs}
	case string(api.Submit):
		reply = api.Submitted{ID: 42, Cluster: s.Info.Settings.Cluster}
	case string(api.Control):
		reply = api.Failures{}
	}
	if queue := s.Answers[req.Method]; len(queue) > 0 {
		reply, s.Answers[req.Method] = queue[0], queue[1:]
	}
	if err, failed := reply.(error); failed {
		return nil, err
	}
	return wire.Marshal(reply), nil
}

// Answer queues replies to a method.
func Answer[In, Out any](s *Site, method wire.Method[In, Out], replies ...any) {
	s.Answers[string(method)] = append(s.Answers[string(method)], replies...)
}

// Sent returns the requests of the last run for one method.
func Sent[In, Out any](t *testing.T, s *Site, method wire.Method[In, Out]) []In {
	t.Helper()
	var all []In
	for _, req := range s.requests {
		if req.Method == string(method) {
			var in In
			if err := wire.Unmarshal(req.Body, &in); err != nil {
				t.Fatal(err)
			}
			all = append(all, in)
		}
	}
	return all
}

// Result is how a command ended.
type Result struct {
	Out, Err string
	Status   int
}

// Command is a program, with the name that it reports under.
type Command struct {
	Name    string
	Program console.Program
}

// Run runs the command.
func (cmd Command) Run(s *Site, args ...string) Result {
	var out, errs strings.Builder
	s.requests = nil
	c := &console.Console{
		Name: cmd.Name, In: strings.NewReader(s.Input), Out: bufio.NewWriter(&out), Err: &errs,
		OutTerminal: s.Terminal, ErrTerminal: s.Terminal, Env: append([]string{"TZ=UTC"}, s.Env...), Agent: s,
		InAny: func(groups []string) bool { return len(groups) == 0 },
	}
	status := c.Run(cmd.Program, args)
	return Result{out.String(), errs.String(), status}
}

// Prints checks that each command line succeeds and prints exactly the text given.
func (cmd Command) Prints(t *testing.T, s *Site, cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		if got := cmd.Run(s, Words(line)...); got != (Result{Out: want}) {
			t.Errorf("%s %s: exit %d, %q, and\n%s\nwant\n%s", cmd.Name, line, got.Status, got.Err, got.Out, want)
		}
	}
}

// Refuses checks that each command line fails with a message that holds the text given, and changes nothing.
func (cmd Command) Refuses(t *testing.T, s *Site, cases map[string]string) {
	t.Helper()
	for line, want := range cases {
		if got := cmd.Run(s, Words(line)...); got.Status == 0 || !strings.Contains(got.Err, want) {
			t.Errorf("%s %s: exit %d and %q, want a failure with %q", cmd.Name, line, got.Status, got.Err, want)
		}
		if len(Sent(t, s, api.Submit))+len(Sent(t, s, api.Control))+len(Sent(t, s, api.Configure))+len(Sent(t, s, api.UpdateNodes)) > 0 {
			t.Errorf("%s %s asked for a change", cmd.Name, line)
		}
	}
}

// Words splits a command line at its spaces. A ␣ stands for a space within an argument.
func Words(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, "␣", " ")
	}
	return words
}
