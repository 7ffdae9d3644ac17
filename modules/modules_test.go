package modules

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
)

// TestMain lets the test binary serve as modulecmd.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "modulecmd" {
		os.Exit(Main(os.Args[1:]))
	}
	os.Exit(m.Run())
}

// node is a node's directory, with app/1 in its catalogue, and a user's home.
type node struct {
	t    *testing.T
	dir  sitedir.Dir
	home string
}

func newNode(t *testing.T) node {
	n := node{t, sitedir.Dir(filepath.Join(t.TempDir(), "the lab's node")), t.TempDir()}
	self, err := os.Executable()
	err = cmp.Or(err, os.MkdirAll(n.dir.Bin(), 0o755), os.Symlink(self, n.dir.Path("bin", "modulecmd")), Setup(n.dir), Setup(n.dir))
	files := map[string][]byte{"app/1": []byte("#%Module\nconflict other\nsetenv APP {it's $1}\n")}
	if err := cmp.Or(err, Install(n.dir, api.Catalogue{Files: files})); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n node) write(name, text string) string {
	path := filepath.Join(n.home, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		n.t.Fatal(err)
	}
	return path
}

func (n node) env(more ...string) []string {
	return append([]string{"PATH=/usr/bin:/bin", "HOME=" + n.home}, more...)
}

// run returns what a program printed, and then how it ended.
func (n node) run(argv, env []string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = n.home, env, &syscall.SysProcAttr{Setsid: true}
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		n.t.Fatal(err)
	}
	return string(said) + cmd.ProcessState.String()
}

// job runs a script as the launcher would.
func (n node) job(script string, env ...string) string {
	return n.run(Prepare(n.dir, []byte(script), []string{n.write("script", script), "-x", "two words"}, n.env(env...)))
}

// bare runs it with no help.
func (n node) bare(script string, env ...string) string {
	return n.run([]string{n.write("script", script), "-x", "two words"}, n.env(env...))
}

func (n node) expect(got, want string) {
	n.t.Helper()
	if got != want {
		n.t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func need(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program, "is not installed")
		}
	}
}

func forEachShebang(t *testing.T, test func(n node, shell, line string)) {
	for _, line := range []string{
		"#!/bin/sh", "#! /bin/sh -eu", "#!/usr/bin/env sh", "#!/usr/bin/env -S dash -e -u",
		"#!/bin/bash", "#!/bin/bash -l", "#!/usr/bin/env bash",
		"#!/bin/zsh", "#!/bin/zsh -f", "#!/usr/bin/env zsh",
		"#!/bin/tcsh", "#!/bin/tcsh -f", "#!/bin/tcsh -fb", "#!/usr/bin/env tcsh",
		"#!/usr/bin/fish", "#!/usr/bin/env fish",
	} {
		t.Run(line, func(t *testing.T) {
			words := strings.Fields(line[2:])
			shell := filepath.Base(words[slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, "sh") })])
			need(t, shell)
			test(newNode(t), shell, line+"\n")
		})
	}
}

func TestJobsHaveModule(t *testing.T) {
	forEachShebang(t, func(n node, shell, line string) {
		quietly := "2>/dev/null"
		if shell == "tcsh" {
			quietly = ">& /dev/null"
		}
		n.expect(n.job(line+"module load app "+quietly+"\nprintenv APP\nmodule load absent "+quietly+" || echo failed\n"+
			"bash -c 'module is-loaded app && echo child'\nml -app && echo unloaded\nprintenv APP\n"),
			"it's $1\nfailed\nchild\nunloaded\nexit status 1")
	})
}

func TestTasksHaveModule(t *testing.T) {
	n := newNode(t)
	env := []string{"PATH=/usr/bin:/bin:" + n.home + "/bin", "HOME=" + n.home}
	for _, shell := range []string{"sh", "bash", "zsh", "fish"} {
		need(t, shell)
		n.write("bin/task", "#!/usr/bin/env "+shell+"\nmodule load app\nprintenv APP\n")
		n.expect(n.run(PrepareTask(n.dir, n.home, []string{"bin/task"}, env)), "it's $1\nexit status 0")
	}
	n.write("bin/task", "#!/bin/dash\nmodule load app && echo \"$0\" \"$@\"\n")
	n.expect(n.run(PrepareTask(n.dir, "/", []string{"task", "-x"}, env)), n.home+"/bin/task -x\nexit status 0")

	// These start as they are, and so fail as they would.
	n.write("plain", "#!/bin/dash\ntrue\n")
	n.write("own.csh", "#!/bin/tcsh\nmodule list\n")
	if err := os.Chmod(n.write("closed", "#!/bin/dash\nmodule list\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{"./plain", "./own.csh", "./closed", "absent", "true"} {
		argv, _ := PrepareTask(n.dir, n.home, []string{program}, env)
		n.expect(strings.Join(argv, " "), program)
	}
}

// TestJobsRunAsTheyWould compares each script with itself, run directly.
func TestJobsRunAsTheyWould(t *testing.T) {
	forEachShebang(t, func(n node, shell, line string) {
		n.write(".zshenv", "echo zshenv")
		n.write("zsh/.zshenv", "echo moved zshenv")
		n.write(".tcshrc", "echo tcshrc\n")
		own := []string{"ENV=/mine", "ZDOTDIR=" + n.home + "/zsh", "BASH_ENV=" + n.write("bashenv", "echo bashenv")}
		scripts := map[string][]string{
			"tcsh": {
				"echo $0 $#argv $argv\nno-such-command\nif (1) then\n  exit 3\nendif\necho after\n", "kill -TERM $$\nsleep 9\n", "echo $unset\necho after\n",
				"source " + n.write("faulty", "echo $unset\necho unreached\n") + "\necho after $status\n",
				"cat $0:q\nset n = 0\nagain:\n@ n++\nif ($n < 3) goto again\necho $n $?_S\n",
			},
			"fish": {"echo (status filename) $argv (status line-number)\nexit 3\n"},
		}[shell]
		if scripts == nil {
			scripts = []string{
				"echo \"$0\" $# \"$@\"\ntrap 'echo leaving' EXIT\n\nno-such-command\nexit 3\n",
				"kill -TERM $$\nsleep 9\n", "trap 'echo caught' USR1\nkill -USR1 $$\nif then\necho after\n",
			}
		}
		for _, script := range append(scripts, "env | grep -E '^(ENV|ZDOTDIR|HOME|SITEBOX_SAVED.*)=' | sort\n") {
			n.expect(n.job(line+script), n.bare(line+script))
		}
		script := line + "env | grep -E '^(ENV|BASH_ENV|ZDOTDIR|SITEBOX_SAVED.*)=' | sort\n"
		n.expect(n.job(script, own...), n.bare(script, own...))
	})
}

func TestTracingShowsOnlyTheScript(t *testing.T) {
	need(t, "tcsh")
	n := newNode(t)
	for _, script := range []string{"#!/bin/sh -x\necho $-\n", "#!/bin/bash -x\necho $-\n", "#!/bin/tcsh -x\necho hi\n", "#!/bin/tcsh -efx\nfalse\necho hi\n"} {
		n.expect(n.job(script), n.bare(script))
	}
}

func TestTracingSkipsTheModuleFunction(t *testing.T) {
	n := newNode(t)
	for _, shell := range []string{"sh", "bash", "zsh"} {
		need(t, shell)
		said := n.job("#!/bin/" + shell + "\nPS4='+ '; set -eux\nmodule load app\nprintenv APP\n")
		n.expect(said, "+ module load app\n+ printenv APP\nit's $1\nexit status 0")
	}
}

// TestValuesStayTextInJobs goes the whole way, through each shell's own module command.
func TestValuesStayTextInJobs(t *testing.T) {
	const value = "{a,b} {c} * ? [x] ~ \t  'one' \"two\" $HOME `id` !! \\ ; é\n\nend"
	forEachShebang(t, func(n node, _, line string) {
		n.write("a {b}/odd.lua", "setenv('ODD', [==["+value+"]==])")
		n.expect(n.job(line+"module use 'a {b}'\nmodule load odd\n/usr/bin/printenv ODD\n"), value+"\nexit status 0")
	})
}

func TestAnotherModuleCommandStaysInCharge(t *testing.T) {
	need(t, "bash", "zsh", "tcsh")
	n := newNode(t)
	n.write(".zshenv", "module() { echo theirs $MODULEPATH; }")
	n.write(".tcshrc", "alias module 'echo theirs $MODULEPATH'\n")
	env := []string{"BASH_FUNC_module%%=() { echo theirs $MODULEPATH\n}", "MODULEPATH=/site"}
	for _, shell := range []string{"bash", "zsh", "tcsh"} {
		n.expect(n.job("#!/bin/"+shell+"\nmodule\n", env...), "theirs /site:"+root(n.dir).Catalogue()+"\nexit status 0")
	}
	n.expect(n.job("#!/bin/dash\nmodule load app; echo $LOADEDMODULES\n", env...), "app/1\nexit status 0")
	n.expect(n.run([]string{"bash", "-c", Profile(n.dir) + "module"}, n.env(env...)), "theirs /site:"+root(n.dir).Catalogue()+"\nexit status 0")
}

func TestProfileMovesFromNodeToNode(t *testing.T) {
	first, second := newNode(t), newNode(t)
	for _, shell := range []string{"sh", "bash", "zsh"} {
		need(t, shell)
		script := "set -eu\n" + Profile(first.dir) + Profile(second.dir) + Profile(second.dir) + `module load app; bash -c 'module unload app; echo "$MODULEPATH ${APP-gone}"'`
		first.expect(first.run([]string{shell, "-c", script}, first.env("MODULEPATH=/a")), "/a:"+root(second.dir).Catalogue()+" gone\nexit status 0")
	}
}

// TestLoginShells installs the hooks in a copy of /etc that only it sees.
func TestLoginShells(t *testing.T) {
	need(t, "unshare", "bash", "zsh", "tcsh", "fish")
	if said, err := exec.Command("unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("it needs a mount namespace: %s", said)
	}
	n := newNode(t)
	for path, content := range LoginHooks(n.dir) {
		n.write("hooks"+path, string(content))
	}
	n.write(".zshrc", "")
	n.write("commands", "module load app; printenv APP\n")
	shells := []string{"sh -l", "bash -l", "bash -i", "zsh -l", "zsh -i", "tcsh -l", "tcsh", "fish -l", "fish"}
	script, want := "cp -a /etc etc && cp -r hooks/etc . && mount --bind etc /etc || exit\n", ""
	for _, shell := range shells {
		script += fmt.Sprintf("echo %s: $(%[1]s <commands 2>/dev/null | grep -o \"it's.*\")\n", shell)
		want += shell + ": it's $1\n"
	}
	n.expect(n.run([]string{"unshare", "--mount", "sh", "-c", script}, n.env()), want+"exit status 0")
}

// TestReFrame makes the calls of ReFrame's back ends for Environment Modules and Lmod, and reads the answers as they do.
func TestReFrame(t *testing.T) {
	need(t, "python3")
	n := newNode(t)
	n.write("more/tool/2.lua", `conflict("rival") setenv("TOOL", "2")`)
	const script = `#!/usr/bin/env python3
import os, re, subprocess
def call(*args: str) -> str:
    done = subprocess.run([os.environ["SITEBOX_MODULES"] + "/modulecmd", *args], capture_output=True, text=True)
    names: dict[str, object] = {}
    exec(done.stdout, {}, names)
    if names.get("_mlstatus") is False:
        print("failed:", *args)
    return done.stderr
print(re.findall(r"^Modules Release (\S+) ", call("python", "-V")), re.findall(r"Version (\S+)", call("--version")))
print("Unknown shell type" in call("python"))
call("python", "use", "more")
print([line for line in call("python", "avail", "-t", "").splitlines() + call("python", "-t", "avail", "to").splitlines() if line[-1] != ":"])
print(re.findall(r"(?m)^conflict\s+(\S+)", call("python", "show", "app")), re.findall(r'conflict\("(\S+)"\)', call("python", "show", "tool")))
for words in "load app tool", "load absent", "save", "unload app", "--force purge", "restore default", "purge", "unuse more":
    call("python", *words.split())
    print(words, os.getenv("LOADEDMODULES"), os.getenv("APP"), os.environ["MODULEPATH"].count(":"))
`
	n.expect(n.job(script), `['5.2.0'] ['8.7']
False
['tool/2', 'app/1', 'tool/2']
['other'] ['rival']
load app tool app/1:tool/2 it's $1 1
failed: python load absent
load absent app/1:tool/2 it's $1 1
save app/1:tool/2 it's $1 1
unload app tool/2 None 1
--force purge None None 1
restore default app/1:tool/2 it's $1 1
purge None None 1
unuse more None None 0
exit status 0`)
}

func TestLuaThatEatsMemoryIsStopped(t *testing.T) {
	n := newNode(t)
	file := n.write("hog.lua", "local s, all = ('x'):rep(1e7), {}\nwhile true do all[#all + 1] = s .. #all end")
	if said := n.job("#!/bin/sh\nmodule load " + file + "\n"); !strings.Contains(said, "hog.lua:2: stopped at 512 MiB") {
		t.Error(said)
	}
}

func BenchmarkPrepare(b *testing.B) {
	env := os.Environ()
	for b.Loop() {
		Prepare("/node", []byte("#!/bin/sh\ntrue\n"), []string{"script"}, env)
	}
}
