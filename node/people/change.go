package people

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"time"

	"sitebox/internal/api"
)

// toolLimit is longer than a tool waits for the lock on the account files.
const toolLimit = time.Minute

// carryOut takes an account from how it was left before, which is zero the first time, to p. It can be repeated after a crash.
func carryOut(p, before api.Person, found Finding) error {
	if p.Locked && !found.Has {
		return nil
	}
	if why := found.obstacle(p); why != "" {
		return errors.New(why)
	}
	if p.Locked {
		return errors.Join(lock(p.Name), replaceKeys(p.Name, before.Keys, nil))
	}
	if !found.Has {
		before = api.Person{}
		if err := create(p); err != nil {
			return err
		}
	}
	if before.Locked {
		if err := unlock(p.Name); err != nil {
			return err
		}
	}
	if err := renewPassword(p, before); err != nil {
		return err
	}
	if before.Revision != 0 && p.FullName != before.FullName {
		if _, err := tool("", "usermod", "--comment", p.FullName, "--", p.Name); err != nil {
			return err
		}
	}
	return replaceKeys(p.Name, before.Keys, p.Keys)
}

func create(p api.Person) error {
	id, shell := strconv.Itoa(int(p.UID)), "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	if _, missing := user.LookupGroup(p.Name); missing != nil {
		if _, err := tool("", "groupadd", "--gid", id, "--", p.Name); err != nil {
			return err
		}
	}
	// The password * matches none, but unlike ! it does not make sshd refuse keys.
	_, err := tool("", "useradd", "--uid", id, "--gid", id, "--create-home", "--no-log-init", "--shell", shell,
		"--password", "*", "--comment", p.FullName, "--", p.Name)
	return err
}

// lock makes the account expire too, which is what stops every key.
func lock(name string) error {
	_, err := tool("", "usermod", "--lock", "--expiredate", "1", "--", name)
	return err
}

func unlock(name string) error {
	_, err := tool("", "usermod", "--unlock", "--expiredate", "", "--", name)
	return err
}

// renewPassword sets a first password that is new, though not over one that an account had before the cluster
// knew of it. The user must change it at the first login, unless that would hinder a key.
func renewPassword(p, before api.Person) (err error) {
	hash, changed, local := shadowed(p.Name)
	switch {
	case !local:
	case p.Hash != before.Hash && (before.Revision != 0 || strings.Trim(hash, "!*") == ""):
		if _, err = tool(p.Name+":"+p.Hash+"\n", "chpasswd", "--encrypted"); err == nil && len(p.Keys) == 0 {
			_, err = tool("", "chage", "--lastday", "0", "--", p.Name)
		}
	case len(p.Keys) > 0 && hash == p.Hash && changed == "0":
		_, err = tool("", "chage", "--lastday", time.Now().UTC().Format(time.DateOnly), "--", p.Name)
	}
	return err
}

// shadowed returns an account's password and the day of its last change, and false if it is not in this machine's own files.
func shadowed(name string) (hash, changed string, ok bool) {
	shadow, _ := os.ReadFile("/etc/shadow")
	for line := range strings.Lines(string(shadow)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[0] == name {
			return fields[1], fields[2], true
		}
	}
	return "", "", false
}

// homesDir returns where useradd puts home directories.
func homesDir() (string, error) {
	defaults, err := tool("", "useradd", "--defaults")
	for line := range strings.Lines(defaults) {
		if dir, ok := strings.CutPrefix(strings.TrimSpace(line), "HOME="); ok {
			return dir, nil
		}
	}
	return "/home", err
}

// tool runs one of the system's programs, whatever PATH the agent was started with.
func tool(input, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolLimit)
	defer cancel()
	for _, dir := range []string{"/usr/sbin/", "/sbin/", "/usr/bin/", "/bin/"} {
		if _, err := os.Stat(dir + name); err != nil {
			continue
		}
		cmd := exec.CommandContext(ctx, dir+name, args...)
		cmd.Stdin, cmd.Env = strings.NewReader(input), []string{"PATH=/usr/sbin:/sbin:/usr/bin:/bin", "LC_ALL=C"}
		said, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s failed (%w): %s", name, err, strings.Join(strings.Fields(string(said)), " "))
		}
		return string(said), nil
	}
	return "", fmt.Errorf("%s is not installed: it comes in the package passwd, shadow or shadow-utils", name)
}
