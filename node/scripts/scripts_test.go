package scripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sitebox/internal/settings"
)

// run makes a directory with a program named script, lets shell code change it, and returns why it failed.
func run(t *testing.T, script, change string, limit time.Duration) string {
	t.Helper()
	dir := t.TempDir()
	prepare := exec.Command("sh", "-ec", `umask 022; mkdir in; printf %s "$0" >in/script; chmod 755 in/script; ln -s in/script link; `+change, script)
	if prepare.Dir = dir; prepare.Run() != nil {
		t.Fatal("cannot prepare", change)
	}
	if failure := Run(t.Context(), filepath.Join(dir, "link"), []string{"PATH=" + os.Getenv("PATH")}, settings.Span(limit)); failure != nil {
		return strings.ReplaceAll(failure.Reason, dir+"/", "")
	}
	return ""
}

func TestReasons(t *testing.T) {
	for script, want := range map[string]string{
		"#!/bin/sh\necho fine":                                 "",
		"#!/bin/sh\nsleep 2 &":                                 "",
		"#!/bin/sh\nseq 99999; printf 'a\\033b\\n\\n'; exit 1": "a b",
		"#!/bin/sh\nexit 4":                                    "link: exit status 4",
		"echo":                                                 "link does not start with a line such as #!/bin/sh",
		"#!/bin/sh\r\n":                                        "the program in the #! line of link is missing, or the file has Windows line ends",
	} {
		if got := run(t, script, "", time.Minute); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
	if got := run(t, "#!/bin/sh\nsleep 300", "", 100*time.Millisecond); got != "link was killed after 100ms" {
		t.Errorf("got %q", got)
	}
}

func TestWhatOthersCanChangeIsRefused(t *testing.T) {
	const refused = "link is not run, since another user can change "
	changes := map[string]string{
		"chmod o+w in/script": refused + "in/script", "chmod 777 in": refused + "in", "chmod 1777 in": "",
		"ln -sf link link2; ln -sf link2 link": "cannot run link: too many levels of symbolic links",
		"chmod -x in/script":                   "cannot run link: permission denied",
	}
	if os.Geteuid() == 0 {
		changes["chown 65534 in/script"], changes["chown -h 65534 link"] = refused+"in/script", refused+"link"
		changes["chgrp 65534 in; chmod g+w in"] = refused + "in"
	}
	for change, want := range changes {
		if got := run(t, "#!/bin/sh\n", change, time.Minute); got != want {
			t.Errorf("%s: got %q, want %q", change, got, want)
		}
	}
}
