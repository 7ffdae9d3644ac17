package sshconfig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/internal/sitedir"
)

func TestOpenSSHReadsAwkwardPathsAsTheyAre(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("ssh is not installed")
	}
	dir := sitedir.Dir(filepath.Join(t.TempDir(), "100%h of a; site"))
	config := Job{Dir: dir, ID: 7, User: "ann lee"}.Inside([]Host{{Node: "N1", Names: []string{"N1", "10.0.0.1"}}}, dir.Scratch())
	err := errors.Join(os.MkdirAll(dir.Bin(), 0o755), os.WriteFile(dir.Path("config"), []byte(config), 0o600),
		os.WriteFile(dir.Binary(), []byte("#!/bin/sh\nprintf '%s|' \"$@\" >&2; echo >&2\n"), 0o755), InstallShims(dir.Path("shims")))
	if err != nil {
		t.Fatal(err)
	}
	ssh := exec.Command(dir.Path("shims", "ssh"), "-l", "ann lee", "10.0.0.1")
	ssh.Env = []string{"PATH=" + dir.Path("shims") + ":" + os.Getenv("PATH"), Variable + "=" + dir.Path("config")}
	said, _ := ssh.CombinedOutput() // the stand-in for sitebox is no server
	for _, want := range []string{"_ssh|keys|" + string(dir) + "|7|" + dir.Scratch() + "|", "_ssh|connect|" + string(dir) + "|7|N1|"} {
		if !strings.Contains(string(said), want) {
			t.Errorf("ssh did not run %s:\n%s", want, said)
		}
	}
	if Usable(string(dir)) != nil || Usable("/it's") == nil || Usable("/a\nProxyCommand b") == nil {
		t.Error("Usable is wrong")
	}
}
