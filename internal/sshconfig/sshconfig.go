// Package sshconfig writes the OpenSSH client's settings for logging in to a job.
//
// They send the connection through the local agent, by way of a hidden verb of
// sitebox, and name the job's key and host keys in place of those in ~/.ssh.
package sshconfig

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
)

// The hidden verb, and its two uses: Verb Keys DIR JOB FILES, and Verb Connect DIR JOB NODE.
const (
	Verb    = "_ssh"
	Keys    = "keys"
	Connect = "connect"
)

// Files are where the client finds the job's key and its hosts' public keys.
type Files struct{ Key, KnownHosts string }

// FilesIn returns those that are kept in a job's TMPDIR.
func FilesIn(dir string) Files {
	return Files{Key: filepath.Join(dir, ".ssh_key"), KnownHosts: filepath.Join(dir, ".ssh_known_hosts")}
}

// Alias is the name by which a node's key is known, so that it is never taken for the machine's own.
func Alias(job api.JobID, node string) string {
	return strings.ToLower(fmt.Sprintf("%s.job%d", node, job))
}

// Job is a job, as seen from the node in Dir.
type Job struct {
	Dir  sitedir.Dir
	ID   api.JobID
	User string
}

// Host is one of a job's nodes, with every name and address that stands for it.
type Host struct {
	Node  string
	Names []string
}

// Usable refuses a path that would not survive both ssh's quoting and that of every login shell.
func Usable(path string) error {
	if strings.ContainsAny(path, `"'\$!`) || strings.ContainsFunc(path, unicode.IsControl) {
		return fmt.Errorf(`ssh cannot be told of the path %q: use one without any of "'\$!`, path)
	}
	return nil
}

// Inside returns settings that catch the job's user on the way to the job's hosts, and
// nothing else. They have the files made in tmpDir on first use. Other settings may follow them.
func (j Job) Inside(hosts []Host, tmpDir string) string {
	var routes, all []string
	for _, host := range hosts {
		routes, all = append(routes, j.match(host.Names)+"\n"+j.route(host.Node)), append(all, host.Names...)
	}
	// The command has a block to itself, so that its failure does not send ssh to the machine's own sshd.
	return fmt.Sprintf("# The nodes of job %d.\n%s exec \"%s\"\n%s%s\n%sMatch all\n",
		j.ID, j.match(all), j.command(Keys, tmpDir), strings.Join(routes, ""), j.match(all), login(FilesIn(tmpDir)))
}

// Outside returns settings that lead to one node, whatever host is asked for.
func (j Job) Outside(node string, files Files) string { return j.route(node) + login(files) }

func (j Job) match(names []string) string {
	line := "Match originalhost " + strings.Join(names, ",")
	if Usable(j.User) == nil && !strings.ContainsAny(j.User, ",*?") {
		line += ` user "` + j.User + `"`
	}
	return line
}

func (j Job) route(node string) string {
	return fmt.Sprintf("\tProxyCommand %s\n\tHostKeyAlias %s\n", j.command(Connect, node), Alias(j.ID, node))
}

func (j Job) command(use, operand string) string {
	return literal(fmt.Sprintf("'%s' %s %s '%s' %d '%s'", j.Dir.Binary(), Verb, use, j.Dir, j.ID, operand))
}

// literal keeps ssh from expanding what looks like one of its tokens.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func login(files Files) string {
	return `	IdentityFile "` + literal(files.Key) + `"
	GlobalKnownHostsFile "` + files.KnownHosts + `"
	UserKnownHostsFile /dev/null
	StrictHostKeyChecking yes
	CheckHostIP no
	UpdateHostKeys no
	IdentitiesOnly yes
	PubkeyAuthentication yes
	PreferredAuthentications publickey
	AddKeysToAgent no
	ControlPath none
`
}
