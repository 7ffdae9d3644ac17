// Release writes the manuals and completions of a built sitebox. The script named build, beside it, makes a whole release.
//
// It reads each command's --help, which is made from the table that parses its options, so none of them can drift.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// command is one that `sitebox help` lists.
type command struct {
	name, summary string
	// linked means that it also works without the word sitebox.
	linked bool
	help   string
}

// option is one that a command honours.
type option struct {
	names      []string
	takesValue bool
	meaning    string
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: release BINARY SHARE-DIRECTORY")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func generate(binary, share string) error {
	top, commands, err := survey(binary)
	if err != nil {
		return err
	}
	files := map[string]string{
		"man/man1/sitebox.1.gz":                  manual(top, commands),
		"bash-completion/completions/sitebox":    bash(commands),
		"zsh/site-functions/_sitebox":            zsh(commands),
		"fish/vendor_completions.d/sitebox.fish": fish(commands),
	}
	for _, c := range commands {
		files["man/man1/sitebox-"+c.name+".1.gz"] = manual(c, nil)
		if c.linked {
			files["fish/vendor_completions.d/"+c.name+".fish"] = fmt.Sprintf("complete -c %s --wraps 'sitebox %[1]s'\n", c.name)
		}
	}
	for name, text := range files {
		if err := write(filepath.Join(share, name), []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

func write(path string, content []byte) error {
	if strings.HasSuffix(path, ".gz") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(content)
		if err := errors.Join(err, w.Close()); err != nil {
			return err
		}
		content = packed.Bytes()
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
}

// survey asks the binary what it can do.
func survey(binary string) (top command, commands []command, err error) {
	ask := func(args ...string) (string, error) {
		said, err := exec.Command(binary, append([]string{"help"}, args...)...).CombinedOutput()
		if err != nil || len(said) == 0 {
			return "", errors.Join(fmt.Errorf("sitebox help %s says: %s", args, said), err)
		}
		return string(said), nil
	}
	top = command{summary: "a cluster of a few Linux machines that answers to Slurm's commands"}
	if top.help, err = ask(); err != nil {
		return top, nil, err
	}
	linked := false
	for _, b := range blocksOf(top.help) {
		linked = linked || strings.Contains(b.heading, "without the word sitebox")
		if b.term == "" || b.term == "help" {
			continue
		}
		c := command{name: b.term, summary: b.text, linked: linked}
		if c.help, err = ask(c.name); err != nil {
			return top, nil, err
		}
		commands = append(commands, c)
	}
	return top, commands, nil
}

// block is a heading, a term with its meaning, or a line of plain text.
type block struct{ heading, term, text string }

var (
	entry      = regexp.MustCompile(`^  ([a-z]{10,}) (\S.*)$|^  (\S.*?)(?:  +(.*))?$`)
	optionName = regexp.MustCompile(`(?:^|, )(--?[[:alnum:]][-\w]*)`)
)

// blocksOf reads help as package getopt lays it out.
func blocksOf(help string) (blocks []block) {
	for line := range strings.SplitSeq(strings.TrimSpace(help), "\n") {
		last := len(blocks) - 1
		switch parts := entry.FindStringSubmatch(line); {
		case strings.HasPrefix(line, strings.Repeat(" ", 30)) && last >= 0 && blocks[last].term != "":
			blocks[last].text = strings.TrimSpace(blocks[last].text + " " + strings.TrimSpace(line))
		case parts != nil:
			blocks = append(blocks, block{term: strings.TrimSpace(parts[1] + parts[3]), text: strings.TrimSpace(parts[2] + parts[4])})
		case strings.HasSuffix(line, ":") && last >= 0 && blocks[last] == block{}:
			blocks = append(blocks, block{heading: strings.TrimSuffix(line, ":")})
		default:
			blocks = append(blocks, block{text: line})
		}
	}
	return blocks
}

func (c command) options() (options []option) {
	var heading string
	for _, b := range blocksOf(c.help) {
		if b.heading != "" {
			heading = b.heading
		}
		if heading != "Options" || !strings.HasPrefix(b.term, "-") {
			continue
		}
		o, rest := option{meaning: b.text}, b.term
		for _, match := range optionName.FindAllStringSubmatch(b.term, -1) {
			o.names, rest = append(o.names, match[1]), strings.TrimPrefix(rest, match[0])
		}
		o.takesValue = rest != "" && !strings.HasPrefix(rest, "[")
		options = append(options, o)
	}
	return options
}
