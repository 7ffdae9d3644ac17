package sshconfig

import (
	"os"
	"path/filepath"

	"sitebox/internal/atomicfile"
)

// Variable names the file of settings that the shims pass on.
const Variable = "SITEBOX_SSH_CONFIG"

// shim runs the next program of its name in PATH that is not a shim. An -F of the user's own comes later, and wins.
const shim = `#!/bin/sh
# Made by sitebox: runs OpenSSH with the settings of the job that it is in.
set -f
IFS=:
for dir in $PATH /usr/bin; do
	if [ -x "$dir/${0##*/}" ] && [ ! -e "$dir/` + shimMark + `" ]; then
		[ -r "$` + Variable + `" ] && set -- -F "$` + Variable + `" "$@"
		exec "$dir/${0##*/}" "$@"
	fi
done
echo "${0##*/}: command not found: install the OpenSSH client" >&2
exit 127
`

const shimMark = ".sitebox-shim"

// InstallShims fills a directory that goes first in a job's PATH. It has scp and sftp too, which do not look for ssh there.
func InstallShims(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{shimMark, "ssh", "scp", "sftp"} {
		if old, _ := os.ReadFile(filepath.Join(dir, name)); string(old) == shim {
			continue
		}
		if err := atomicfile.Write(filepath.Join(dir, name), []byte(shim), 0o755); err != nil {
			return err
		}
	}
	return os.Chmod(dir, 0o755) // whatever the umask
}
