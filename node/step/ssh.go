package step

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/jobenv"
	"sitebox/internal/sitedir"
	"sitebox/modules"
	"sitebox/mpi/sshd"
	"sitebox/node/account"
)

// serveSSH is [api.SSHService] or, if it needs no key, [api.SSHProxyService].
func serveSSH(needKey bool) error {
	conn, err := net.FileConn(os.Stdin)
	if err != nil {
		return err
	}
	// The server may outlive its caller, who must see the connection end.
	if err := errors.Join(unix.Dup3(2, 0, 0), unix.Dup3(2, 1, 0)); err != nil {
		return err
	}
	keys, err := ownKeys()
	if err != nil {
		return err
	}
	user := account.Account{Name: os.Getenv("USER")}
	shell := user.Shell(context.Background())
	_, env := modules.Prepare(sitedir.Own(), nil, []string{shell}, jobenv.Set(os.Environ(), "SHELL="+shell))
	config := sshd.Config{
		HostKey: keys.Hosts[os.Getenv("SLURMD_NODENAME")],
		User:    user.Name, Home: os.Getenv("HOME"), Shell: shell, Env: env, TmpDir: os.TempDir(),
	}
	if needKey {
		config.UserKey = keys.User
	}
	return sshd.Serve(conn, config)
}

func ownKeys() (api.SSHKeys, error) {
	ref, err := api.ParseRef(os.Getenv("SLURM_JOB_ID"))
	if err != nil {
		return api.SSHKeys{}, err
	}
	agent := client.New(sitedir.Own())
	defer agent.Close()
	return api.JobKeys.Call(context.Background(), agent, ref)
}
