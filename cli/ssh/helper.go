package ssh

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"

	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/client"
	"sitebox/internal/jobenv"
	"sitebox/internal/sitedir"
	"sitebox/internal/sshconfig"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// HelperVerb is the first argument by which the binary knows to call Helper.
const HelperVerb = sshconfig.Verb

// Helper is what the settings of package sshconfig have ssh run. It returns the exit status.
func Helper(args []string) int {
	if err := help(args); err != nil {
		fmt.Fprintf(os.Stderr, "sitebox ssh: %s\n", verb.Explain(err))
		return 1
	}
	return 0
}

func help(args []string) error {
	if len(args) != 4 || args[0] != sshconfig.Keys && args[0] != sshconfig.Connect {
		return errors.New("this is for ssh to run: see `sitebox ssh --help`")
	}
	use, agent, operand := args[0], client.New(sitedir.Dir(args[1])), args[3]
	defer agent.Close()
	job, err := findJob(agent, args[2])
	if err != nil {
		return err
	}
	if use == sshconfig.Keys {
		return writeKeys(agent, job.ID, sshconfig.FilesIn(operand))
	}
	target, err := targetOn(&job, operand)
	if err != nil {
		return err
	}
	return relay(agent, target, api.SSHService)
}

// writeKeys makes the files unless they are there. Many logins may be doing the same.
func writeKeys(agent wire.Caller, job api.JobID, files sshconfig.Files) error {
	if exists(files.Key) && exists(files.KnownHosts) {
		return nil
	}
	key, knownHosts, err := keyFiles(agent, job)
	if err != nil {
		return err
	}
	return errors.Join(atomicfile.Write(files.Key, key, 0o600), atomicfile.Write(files.KnownHosts, knownHosts, 0o600))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// keyFiles returns a job's keys as OpenSSH reads them.
func keyFiles(agent wire.Caller, job api.JobID) (key, knownHosts []byte, err error) {
	keys, err := api.JobKeys.Call(context.Background(), agent, api.Ref{ID: job})
	if err != nil {
		return nil, nil, err
	}
	for node, host := range keys.Hosts {
		public, err := ssh.NewPublicKey(host.Public())
		if err != nil {
			return nil, nil, err
		}
		knownHosts = fmt.Appendf(knownHosts, "%s %s", sshconfig.Alias(job, node), ssh.MarshalAuthorizedKey(public))
	}
	block, err := ssh.MarshalPrivateKey(keys.User, fmt.Sprint("job ", job))
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(block), knownHosts, nil
}

// relay joins standard input and output to a service in the job, until either side ends.
func relay(agent wire.Streamer, target api.Target, service string) error {
	request := api.VisitRequest{Target: target, Service: service, Limits: jobenv.Limits()}
	conn, err := api.Visit.Open(context.Background(), agent, request)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin) // ssh reports a broken connection, here and below
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
	return nil
}
