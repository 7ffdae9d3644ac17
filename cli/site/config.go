package site

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/textfile"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// action is one of the things that `sitebox config` does.
type action struct {
	name, operands, help string
	count                int
	run                  func(c api.Configuration, operands []string) error
}

func actions() []action {
	return []action{
		{"show", "", "print them all, as TOML (the default)", 0, func(c api.Configuration, _ []string) error {
			_, err := os.Stdout.Write(c.Settings.Document())
			return err
		}},
		{"get", "KEY", "print one, such as kill_wait or partition.main.max_time", 1, func(c api.Configuration, operands []string) error {
			value, err := c.Settings.Get(operands[0])
			if err == nil {
				fmt.Println(value)
			}
			return err
		}},
		{"set", "KEY VALUE", "change one", 2, func(c api.Configuration, operands []string) error {
			if err := c.Settings.Set(operands[0], operands[1]); err != nil {
				return err
			}
			return configure(c)
		}},
		{"edit", "", "change them in your editor", 0, edit},
		{"load", "FILE", "replace them all with a file, or - for standard input", 1, func(c api.Configuration, operands []string) error {
			return load(c, operands[0])
		}},
	}
}

// Config is `sitebox config`.
func Config(args []string) int {
	summary := "Shows or changes the cluster's settings. A change reaches every node at once; only an administrator may make one.\n\n"
	var names []string
	for _, a := range actions() {
		summary += getopt.HelpEntry(a.name+" "+a.operands, a.help)
		names = append(names, a.name)
	}
	cmd := getopt.Command{Usage: "sitebox config [ACTION]", Summary: summary[:len(summary)-1]}
	return verb.Run(cmd, args, 0, 3, func(operands []string) error {
		if len(operands) == 0 {
			operands = []string{"show"}
		}
		for _, a := range actions() {
			if a.name != operands[0] {
				continue
			}
			if len(operands)-1 != a.count {
				return fmt.Errorf("usage: sitebox config %s %s", a.name, a.operands)
			}
			site, err := call(api.Site, wire.None{})
			if err != nil {
				return err
			}
			return a.run(site.Configuration, operands[1:])
		}
		return fmt.Errorf("there is no action %q: did you mean %s?", operands[0], cmp.Or(getopt.Nearest(operands[0], names), "get "+operands[0]))
	})
}

func configure(c api.Configuration) error {
	_, err := call(api.Configure, c)
	return err
}

func load(c api.Configuration, path string) (err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return err
		}
		defer in.Close()
	}
	document, err := io.ReadAll(io.LimitReader(in, textfile.MaxTOML+1))
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(textfile.Decode(document))) == 0 {
		return fmt.Errorf("%s is empty, and would undo every setting: nothing was changed", path)
	}
	if c.Settings, err = settings.Parse(document, c.Settings.Cluster); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return configure(c)
}

// edit keeps the file if the settings in it are refused, so that the work is not lost.
func edit(c api.Configuration, _ []string) error {
	file, err := os.CreateTemp("", "sitebox-*.toml")
	if err != nil {
		return err
	}
	_, err = file.Write(c.Settings.Document())
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	editor := exec.Command("/bin/sh", "-c", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")+` "$0"`, file.Name())
	editor.Stdin, editor.Stdout, editor.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err = editor.Run(); err != nil {
		err = fmt.Errorf("the editor failed: %w", err)
	} else {
		err = load(c, file.Name())
	}
	if err != nil {
		return fmt.Errorf("%s\nNothing was changed. Your version is kept: mend it, and run `sitebox config load %s`", verb.Explain(err), file.Name())
	}
	return os.Remove(file.Name())
}
