//go:build cluster

package input

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/test/site"
)

var (
	seed     = flag.Uint64("seed", 1, "what the requests are drawn from")
	requests = flag.Int("requests", 3000, "how many to make")
)

// scrambler sets a few of a message's fields to values that no command would send.
type scrambler struct{ *rand.Rand }

func pick[T any](s scrambler, among ...T) T { return among[s.IntN(len(among))] }

func (s scrambler) scramble(v reflect.Value, depth int) {
	switch {
	case depth > 6:
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && s.IntN(2+v.NumField()/3) <= 1 {
				s.scramble(value, depth+1)
			}
		}
	case v.Kind() == reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		s.scramble(v.Elem(), depth+1)
	case v.Kind() == reflect.Slice:
		count := s.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		for i := range count {
			s.scramble(v.Index(i), depth+1)
		}
	case v.Kind() == reflect.String:
		v.SetString(pick(s, "", "ps", "pg", "n1", "n[1-3]", "root", "normal", "a100", "matlab:1", "1-3", "afterok:100001", "END", "[", "*", ":", "a\x00\n", "\xff",
			"cancel", "hold", "release", "requeue", "update", "signal", "suspend", "finish", strings.Repeat("(", 300)))
	case v.CanInt():
		v.SetInt(pick[int64](s, 1, 1, 2, 3, 0, -1, 64, 65, 1<<20, 1<<31, 1<<62, math.MaxInt64, math.MinInt64, time.Now().UnixMilli()))
	case v.CanUint():
		v.SetUint(pick[uint64](s, 0, 1, 2, 3, 255, math.MaxUint64, site.FirstJob, site.FirstJob+1, site.FirstJob+s.Uint64N(50)))
	case v.Kind() == reflect.Bool:
		v.SetBool(s.IntN(2) == 0)
	}
}

// caller returns a function that calls a method with a scrambled form of a sound request.
func caller[In, Out any](method wire.Method[In, Out], sound func() In) func(scrambler) wire.Request {
	return func(s scrambler) wire.Request {
		var in In
		if sound != nil {
			in = sound()
		}
		s.scramble(reflect.ValueOf(&in).Elem(), 0)
		return wire.Request{Method: string(method), Body: wire.Marshal(in)}
	}
}

// A request that is well formed and senseless is worse than noise: once in the log, it could stop every replica, each time that it started.
func TestSenselessRequests(t *testing.T) {
	t.Parallel()
	site.NeedUsers(t)
	s := site.Start(t)
	running := api.Target{Node: "n2", Attempt: api.Attempt{Job: site.FirstJob}}
	s.Submit("-w n2 -c2 -o /dev/null --wrap 'sleep 1000'")
	job := func() api.Submission { // wherever its scrambled paths lead, it is to the test's own directory
		return api.Submission{Script: []byte("#!/bin/true\n"), Spec: api.Spec{WorkDir: s.Work, SubmitDir: s.Work, Stdout: "/dev/null"}}
	}
	submit := func(dice scrambler) wire.Request {
		sub, sound := job(), job()
		dice.scramble(reflect.ValueOf(&sub).Elem(), 0)
		dice.scramble(reflect.ValueOf(&sub.Spec).Elem(), 1)
		sub.Script, sub.Spec.WorkDir, sub.Spec.SubmitDir = sound.Script, s.Work, s.Work
		return wire.Request{Method: string(api.Submit), Body: wire.Marshal(sub)}
	}
	control := caller(api.Control, func() api.JobControl {
		return api.JobControl{Action: api.Update, Filter: api.Filter{States: []api.State{api.Pending}}}
	})
	makers := []func(scrambler) wire.Request{
		submit, submit, submit, submit, control, control, control,
		caller(api.Jobs, nil), caller(api.History, nil), caller(api.Await, nil), caller(api.Script, nil), caller(api.Locate, nil), caller(api.JobKeys, nil),
		caller(api.ReadOverview, nil), caller(api.Parcels, nil), caller(api.UseReport, nil), caller(api.Reserve, nil), caller(api.Why, nil),
		caller(api.CreateStep, func() api.StepRequest { return api.StepRequest{StepKey: api.StepKey{Target: running}, NoWait: true} }),
	}
	agent, dice := client.New(sitedir.Dir(filepath.Join(s.Dir, "n1"))), scrambler{rand.New(rand.NewPCG(*seed, 0))}
	defer agent.Close()
	taken := 0
	for range *requests {
		req := pick(dice, makers...)(dice)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond) // some wait by design
		if _, err := agent.Call(ctx, req); err == nil {
			taken++
		}
		if cancel(); !site.Alive(s.PID("n1")) || !site.Alive(s.PID("n2")) || !site.Alive(s.PID("n3")) {
			s.T.Fatalf("an agent died at or before %s %x:\n%s", req.Method, req.Body, s.Run("cat "+s.Dir+"/n?/agent.log | grep -m1 -A30 -E '^(panic|fatal error)'"))
		}
	}
	if taken < *requests/10 {
		t.Errorf("only %d requests got past the checks, which shows little", taken)
	}
	s.Run("squeue -o %all; sacct -o all; scontrol show job; scontrol show reservation; sinfo -T; sitebox status")
	s.Await("scancel -u root; squeue -h; for name in $(scontrol show reservation | grep -o '^ReservationName=[^ ]*'); do scontrol delete $name; done", "")
	unharmed(s)
}
