package request

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
)

// Names says how a dialect names a job's files.
type Names struct {
	// Dir holds the files whose paths are relative.
	Dir string
	// Fixed are variables whose values are known now. Symbols are those that stand for one of sbatch's % patterns.
	Fixed, Symbols map[string]string
	// Percent leaves sbatch's own patterns their meaning.
	Percent bool
}

// Pattern turns a path as typed into a pattern for api.Spec. Usual is the pattern of the file's name within a
// directory, which is what an empty path names too. A host before the path is dropped: a job writes where it runs.
func (n Names) Pattern(typed, usual string) (string, error) {
	if host, path, ok := strings.Cut(typed, ":"); ok && !strings.Contains(host, "/") && (isThisHost(host) || strings.IndexAny(path, "/~$") == 0) {
		typed = path
	}
	path := jobopt.Absolute(n.Dir, n.Expand(typed))
	if strings.Contains(path, `\`) {
		return "", fmt.Errorf("the path %s has a backslash: name other files with -o and -e", path)
	}
	pattern := strings.ReplaceAll(path, "%", "%%")
	if n.Percent {
		pattern = jobopt.Absolute(strings.ReplaceAll(n.Dir, "%", "%%"), n.Expand(typed))
	}
	pattern = replacer(n.Symbols).Replace(pattern)
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.HasSuffix(typed, "/") {
		return strings.TrimSuffix(pattern, "/") + "/" + usual, nil
	}
	return pattern, nil
}

func isThisHost(name string) bool {
	own, _ := os.Hostname()
	return name == "" || name == "localhost" || name == own
}

// Expand replaces the Fixed variables, and a ~ or ~USER at the start.
func (n Names) Expand(path string) string {
	if first, _, _ := strings.Cut(path, "/"); first == "~" {
		path = "${HOME}" + path[1:]
	} else if name, found := strings.CutPrefix(first, "~"); found {
		if account, err := user.Lookup(name); err == nil {
			path = account.HomeDir + path[len(first):]
		}
	}
	return replacer(n.Fixed).Replace(path)
}

// replacer replaces $NAME and ${NAME}, trying the longest name first.
func replacer(variables map[string]string) *strings.Replacer {
	var pairs []string
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(variables))) {
		pairs = append(pairs, "${"+name+"}", variables[name], "$"+name, variables[name])
	}
	return strings.NewReplacer(pairs...)
}

// Caller returns the caller's account or, if this machine lists none, what the environment says of it.
func Caller(c *console.Console) *user.User {
	if account, err := user.Current(); err == nil {
		return account
	}
	return &user.User{Username: c.Getenv("USER"), HomeDir: c.Getenv("HOME")}
}

// Names returns the names of files in dir, with $HOME and $USER and no Symbols.
func (r *Request) Names(dir string) Names {
	account := Caller(r.Console)
	return Names{Dir: dir, Fixed: map[string]string{"HOME": account.HomeDir, "USER": account.Username}}
}

// StartDir returns where the job starts: where an option said, or else at home, or else here.
func (r *Request) StartDir(names Names) string {
	if r.Spec.WorkDir != "" {
		return jobopt.Absolute(names.Dir, names.Expand(r.Spec.WorkDir))
	}
	home := names.Fixed["HOME"]
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		r.Notice("you have no home directory, so the job starts in this one")
		return names.Dir
	}
	return home
}
