package service

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sitebox/internal/atomicfile"
	"sitebox/internal/sitedir"
	"sitebox/node/home"
)

const systemBin = "/usr/local/bin"

// unit leaves the jobs alone when the agent stops, and lets the agent make cgroups for them.
const unit = `[Unit]
Description=sitebox agent
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target

[Service]
ExecStart=%s agent
Restart=always
RestartSec=1
Delegate=yes
KillMode=process
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576
LimitMEMLOCK=infinity

[Install]
WantedBy=multi-user.target
`

// Install makes a node's commands available and its agent start with the machine, as far as
// the node's directory and owner allow. It says what it changed, and what is left to the user.
func Install(h home.Home, commands []string, loginHooks map[string][]byte) (notes []string, err error) {
	if !machineWide(h) {
		selection := "PATH=" + Quote(h.Bin()) + `:"$PATH"`
		if os.Getenv(sitedir.Variable) != "" {
			selection += " " + sitedir.Variable + "=" + Quote(string(h.Dir))
		}
		return []string{"To use its commands: export " + selection, "After a reboot, start its agent with `sitebox start`."}, nil
	}
	binary := filepath.Join(systemBin, "sitebox")
	if err := sitedir.MakeOpenDir(systemBin); err != nil {
		return nil, err
	}
	if changed, err := home.CopySelf(binary); err != nil {
		return nil, err
	} else if changed {
		notes = append(notes, "Installed "+binary+".")
	}
	note, err := link(h, commands)
	if notes = append(notes, note); err != nil {
		return notes, err
	}
	paths := slices.Sorted(maps.Keys(loginHooks))
	for _, path := range paths {
		if err := errors.Join(sitedir.MakeOpenDir(filepath.Dir(path)), atomicfile.Write(path, loginHooks[path], 0o644)); err != nil {
			return notes, err
		}
	}
	if len(paths) > 0 {
		notes = append(notes, "Gave login shells `module`, in "+strings.Join(paths, ", ")+".")
	}
	if !haveSystemd() {
		return append(notes, "There is no systemd here: after a reboot, start the agent with `sitebox start`."), nil
	}
	if err := atomicfile.Write(unitPath, fmt.Appendf(nil, unit, binary), 0o644); err != nil {
		return notes, err
	}
	return append(notes, "Installed "+unitPath+", which starts the agent with the machine."),
		errors.Join(systemctl("daemon-reload"), systemctl("enable", unitName))
}

// link puts the commands on everyone's PATH, but for those that another program already answers to.
func link(h home.Home, commands []string) (note string, err error) {
	var linked, taken []string
	for _, name := range commands {
		path := filepath.Join(systemBin, name)
		if other := rival(name, path); other != "" {
			taken = append(taken, other)
			continue
		}
		if err := os.Symlink("sitebox", path); err != nil && !errors.Is(err, os.ErrExist) {
			return "Could not link " + path + ".", err
		}
		linked = append(linked, name)
	}
	var sentences []string
	if len(linked) > 0 {
		sentences = append(sentences, fmt.Sprintf("Linked %s in %s.", strings.Join(linked, ", "), systemBin))
	}
	if len(taken) > 0 {
		sentences = append(sentences, fmt.Sprintf("Left %s alone. To use ours: export PATH=%s:\"$PATH\"", strings.Join(taken, ", "), h.Bin()))
	}
	return strings.Join(sentences, "\n"), nil
}

// rival returns another program of that name, which our link at path would replace or hide.
func rival(name, path string) string {
	onPath, _ := exec.LookPath(name)
	for _, candidate := range []string{path, onPath, filepath.Join("/usr/bin", name)} {
		if real, err := filepath.EvalSymlinks(candidate); candidate != "" && err == nil && filepath.Base(real) != "sitebox" {
			return candidate
		}
	}
	return ""
}

// Quote makes text one word for a POSIX shell.
func Quote(text string) string {
	if text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
