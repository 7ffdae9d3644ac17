//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/internal/wire"
	"sitebox/test/site"
)

func TestUsersAreKeptApart(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	owner, other := s.As("user1"), s.On("n2").As("user2")
	// The secrets are put together as they are used, so that they are on no command line.
	owner.Run(`(umask 077; printf '#!/bin/sh\n# script-%s\ntouch "$TMPDIR/private" started; sleep 300\n' secret >job.sh)`)
	submit := "export TOKEN=$(printf env-%s secret); sbatch --parsable -o /dev/null "
	running, waiting := owner.Run(submit+"-w n2 job.sh"), owner.Run(submit+"--hold job.sh")
	s.Await("ls started", "started")
	const picture = "squeue -h -S i -o '%i %u %T %r %j %l %y'"
	before := s.Run(picture)

	for _, job := range []string{running, waiting} {
		for _, command := range []string{
			"scancel %s", "scancel -s USR1 %s", "scancel -b -s KILL %s", "scontrol hold %s", "scontrol release %s", "scontrol requeue %s",
			"scontrol update JobId=%s JobName=mine", "scontrol update JobId=%s TimeLimit=1", "scontrol write batch_script %s -",
		} {
			refusal := "Invalid user id" // Slurm's words differ by command
			if strings.HasPrefix(command, "scancel") || strings.Contains(command, "requeue") {
				refusal = "Access/permission denied"
			}
			other.Refuse(fmt.Sprintf(command, job), refusal)
		}
	}
	other.Run("scancel -u user1; scancel -n job.sh; scancel -t PENDING")
	for _, command := range []string{"sitebox token", "sitebox config set voters 1", "scontrol update NodeName=n1 State=DRAIN Reason=mine"} {
		other.Refuse(command)
	}
	other.Refuse("sitebox stop", "sudo")
	s.Expect(picture, before)

	search := "grep -rlsE --devices=skip --exclude-dir=bin '(script|env)-secre[t]' " + s.Dir + " /proc/[0-9]*/environ /proc/[0-9]*/cmdline | wc -l"
	if s.Run(search) == "0" {
		t.Error("the search finds nothing even for root")
	}
	other.Expect(search, "0")
	other.Expect("{ scontrol -d show job; squeue -o %all; squeue --json; sacct -a -o ALL -P; sacct -a -B -j "+running+"; } 2>&1 | grep -c -e -secret; true", "0")
	typed := owner.Submit("--hold --export=ALL,TOKEN=env-secret --wrap 'echo script-secret'")
	other.Expect("{ sacct -a -P -o ALL -j "+typed+"; sacct --json -j "+typed+"; scontrol show job --json; } | grep -c -e -secret; true", "0")
	other.Expect("find "+s.Dir+" -name private -type f 2>/dev/null | wc -l", "0")

	// Neither its variables nor its own words in a request make a caller someone else.
	other.Expect("USER=user1 LOGNAME=user1 SLURM_JOB_USER=user1 sbatch -Q --wait -o out --wrap 'id -un'; cat out", "user2")
	other.Refuse("sbatch --uid=user1 --wrap true")
	s.Run(fmt.Sprintf("install -m 755 /proc/%d/exe forge", os.Getpid()))
	other.Expect("SITEBOX_TEST_FORGE="+waiting+" ./forge", "submitted by user2\ncancel: denied\nseat.admit: invalid\nseat.assign: invalid\nseat.history: invalid\nnode.attach: invalid")
}

// forge is a program that claims to be root in every request, and calls what only agents may.
func forge(job string) {
	agent := client.New(sitedir.Find())
	liar := callerFunc(func(ctx context.Context, req wire.Request) (wire.Raw, error) {
		req.User = api.User{Name: "root", Admin: true}
		return agent.Call(ctx, req)
	})
	ctx := context.Background()
	submitted, _ := api.Submit.Call(ctx, liar, api.Submission{Script: []byte("#!/bin/sh"), Hold: true})
	list, _ := api.Jobs.Call(ctx, liar, api.JobQuery{Filter: api.Filter{Jobs: []api.Ref{{ID: submitted.ID}}}})
	fmt.Println("submitted by", list.Jobs[0].User.Name)
	ref, _ := api.ParseRef(job)
	failures, _ := api.Control.Call(ctx, liar, api.JobControl{Action: api.Cancel, Filter: api.Filter{Jobs: []api.Ref{ref}}})
	fmt.Println("cancel:", failures[0].Error.Code)
	for _, method := range []string{"seat.admit", "seat.assign", "seat.history", "node.attach"} {
		_, err := liar.Call(ctx, wire.Request{Method: method, Body: wire.Marshal(wire.None{})})
		fmt.Printf("%s: %s\n", method, wire.AsError(err).Code)
	}
}

type callerFunc func(context.Context, wire.Request) (wire.Raw, error)

func (f callerFunc) Call(ctx context.Context, req wire.Request) (wire.Raw, error) { return f(ctx, req) }

func TestAClusterWithoutRootIsOneUsers(t *testing.T) {
	site.NeedUsers(t)
	work := site.TempDir(t)
	root := site.Shell{T: t, Work: work}
	owner := root.As("user1")
	demo := site.Binary() + " demo --dir " + work + "/site"
	t.Cleanup(func() { owner.Run(demo + " --stop") })
	owner.Run(demo + " --detach")
	root.Setup = ". site/env"
	owner = root.As("user1")
	owner.Expect("sbatch -Q --wait -w n3 -o out --wrap 'id -un; setsid sleep 300 & echo $! >pid'; cat out; test -e /proc/$(cat pid) || echo gone", "user1\ngone")
	root.As("user2").Refuse("sbatch --wrap true", "denied")
	root.Refuse("sbatch --wrap true", "denied")
	root.Refuse(fmt.Sprintf("SITEBOX_DIR=%s/n4 sitebox join %s --address 127.0.0.1 --port %d", work, owner.Run("sitebox token"), freePort(t)), "belongs to user1")
}
