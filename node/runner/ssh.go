package runner

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/rawfile"
	"sitebox/internal/sshconfig"
	"sitebox/internal/wire"
)

const (
	systemSSHConfig = "/etc/ssh/ssh_config"
	// The job's directory has the settings that the shims pass on, and those that stand in for the system's.
	sshConfig, systemSSHCopy = "ssh_config", "ssh_system_config"
)

// keptKeys asks a job's first node for its keys.
const keptKeys wire.Method[api.Target, api.SSHKeys] = "run.kept-keys"

func (r *Runner) shims() string { return r.cfg.Dir.Path("shims") }

// offerSSH has ssh inside the job lead to the job's nodes. It writes only settings: keys wait until ssh is run.
//
// The shims put them ahead of the user's own. A program that runs ssh by its full path gets them after those, as the system's.
func (j *job) offerSSH() error {
	if err := errors.Join(sshconfig.Usable(string(j.r.cfg.Dir)), sshconfig.Usable(j.Local.TmpDir)); err != nil {
		j.warn("a job will have no SSH of its own", err)
		return nil
	}
	own := sshconfig.Job{Dir: j.r.cfg.Dir, ID: j.Job.ID, User: j.Account.Name}.Inside(j.sshHosts(), j.Local.TmpDir)
	system, missing := rawfile.Read(systemSSHConfig)
	j.Local.Shims = j.r.shims()
	j.Local.Fixed = append(j.Local.Fixed, sshconfig.Variable+"="+j.path(sshConfig))
	err := j.publish(sshConfig, []byte(own+"Include ~/.ssh/config\n"+string(system)))
	if err != nil || missing != nil || !j.r.canMount {
		return err
	}
	return j.show(systemSSHConfig, systemSSHCopy, []byte(own+string(system)))
}

// sshHosts gives each node its name, alone and in this machine's domain, and an address that no other has.
func (j *job) sshHosts() (hosts []sshconfig.Host) {
	machine, _ := os.Hostname()
	short, domain, _ := strings.Cut(machine, ".")
	nodes, sharing := j.Job.Nodes(), map[netip.Addr]int{}
	for _, node := range nodes {
		address, _ := j.r.cfg.Peers.Address(node)
		sharing[address]++
	}
	for _, node := range nodes {
		names := []string{node}
		if domain != "" {
			names = append(names, node+"."+domain)
		}
		if node == j.r.cfg.Node && short != "" && short != "localhost" && !slices.Contains(nodes, short) {
			names = append(names, short, machine)
		}
		if address, known := j.r.cfg.Peers.Address(node); known && !address.IsLoopback() && sharing[address] == 1 {
			names = append(names, address.String())
		}
		hosts = append(hosts, sshconfig.Host{Node: node, Names: names})
	}
	return hosts
}

func (r *Runner) relayKeys(ctx context.Context, req wire.Request, ref api.Ref) (api.SSHKeys, error) {
	job, err := r.locate(ctx, req, ref)
	if err != nil {
		return api.SSHKeys{}, err
	}
	if !wanted(&job) {
		return api.SSHKeys{}, api.TooLate()
	}
	first := api.Target{Node: job.Shares[0].Node, Attempt: job.Attempt()}
	return keptKeys.Call(ctx, as{req.User, "", r.caller(first.Node)}, first)
}

// keys keeps the job's keys in its directory, where a later agent finds them, and which goes with the job.
func (j *job) keys(context.Context, api.Target) (keys api.SSHKeys, err error) {
	order, _ := j.latest()
	path := j.path("ssh_keys")
	j.crew.mu.Lock() // so that there is one set, and none once the job is ending
	defer j.crew.mu.Unlock()
	if j.crew.closed || !j.first {
		return keys, api.TooLate()
	}
	if kept, err := rawfile.Read(path); err == nil {
		err = wire.Unmarshal(kept, &keys)
		return keys, err
	} else if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	keys = api.SSHKeys{User: newKey(), Hosts: map[string]ed25519.PrivateKey{}}
	for _, node := range order.Nodes() {
		keys.Hosts[node] = newKey()
	}
	return keys, atomicfile.Write(path, wire.Marshal(keys), 0o600)
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil) // the system's source cannot fail
	return key
}
