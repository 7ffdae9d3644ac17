package manage

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/modules/catalogue"
	"sitebox/modules/environ"
	"sitebox/modules/session"
	"sitebox/modules/shell"
)

// lab is a scheduler with one node.
type lab struct {
	t     *testing.T
	top   string
	files catalogue.Files
}

func newLab(t *testing.T, files map[string]string) *lab {
	top, err := filepath.EvalSymlinks(t.TempDir())
	for name, text := range files {
		path := filepath.Join(top, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(strings.ReplaceAll(text, "@/", top+"/")), 0o755))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(top)
	return &lab{t, top, catalogue.Files{}}
}

func (l *lab) copy() string { return l.top + "/catalogue" }

func (l *lab) Call(_ context.Context, req wire.Request) (wire.Raw, error) {
	if req.Method == string(api.ReadCatalogue) {
		return wire.Marshal(api.Catalogue{Files: l.files}), nil
	}
	var edit api.CatalogueEdit
	err := wire.Unmarshal(req.Body, &edit)
	maps.DeleteFunc(l.files, func(name string, _ []byte) bool { return slices.Contains(edit.Remove, name) })
	maps.Copy(l.files, edit.Put)
	return wire.Marshal(wire.None{}), cmp.Or(err, catalogue.Install(l.copy(), l.files))
}

// run checks a command's status, and that it says something.
func (l *lab) run(line string, status int, says string) {
	l.t.Helper()
	var said strings.Builder
	p := Process{Env: environ.Map{"HOME": l.top + "/home"}, Stdin: strings.NewReader("y\n"), Stdout: &said, Stderr: &said, Interactive: true, Scheduler: l, Copy: l.copy()}
	if got := p.Run(strings.Fields(line)); got != status || !strings.Contains(strings.ReplaceAll(said.String(), l.top, "@"), says) {
		l.t.Errorf("%s: status %d, want %d and %q:\n%s", line, got, status, says, &said)
	}
}

// loads checks all that loading a module sets, and that unloading takes it back.
func (l *lab) loads(spec string, want ...string) {
	l.t.Helper()
	before := environ.Map{"MODULEPATH": l.copy(), "PATH": "/bin", "PYTHONHOME": "/py", "CUDA_HOME": "/mine"}
	s, err := session.Open(before, session.Options{Shell: shell.Named("sh"), Messages: io.Discard, Catalogue: l.copy()})
	if err := cmp.Or(err, s.Load(spec)); err != nil {
		l.t.Fatal(err)
	}
	var got []string
	for _, name := range s.Env().Changed(before) {
		if name[0] != '_' && name != "LOADEDMODULES" {
			got = append(got, name+"="+strings.ReplaceAll(s.Env()[name], l.top, "@"))
		}
	}
	if !slices.Equal(got, want) {
		l.t.Errorf("%s sets %q, want %q", spec, got, want)
	}
	if err := s.Unload(spec); err != nil || strings.Contains(s.Code(), "export ") || strings.Contains(s.Code(), "unset -v") {
		l.t.Errorf("unloading %s: %v, and leaves %s", spec, err, s.Code())
	}
}

func TestPrefixes(t *testing.T) {
	l := newLab(t, map[string]string{
		"{$cuda/bin/nvcc": "", "{$cuda/lib64/pkgconfig/a.pc": "", "{$cuda/include/a.h": "", "{$cuda/share/man/a": "",
		"env/bin/python": "", "env/lib/libc.so": "", "env/conda-meta/history": "",
		"venv/bin/python": "", "venv/pyvenv.cfg": "", "flat/tool": "", "empty/sub/file": "",
	})
	l.run("add cuda/12.4 --prefix {$cuda", 0, "Added cuda/12.4")
	l.loads("cuda", "CMAKE_PREFIX_PATH=@/{$cuda", "CPATH=@/{$cuda/include", "CUDA_HOME=@/{$cuda", "CUDA_PATH=@/{$cuda", "CUDA_ROOT=@/{$cuda",
		"LD_LIBRARY_PATH=@/{$cuda/lib64", "LIBRARY_PATH=@/{$cuda/lib64", "MANPATH=@/{$cuda/share/man:", "PATH=@/{$cuda/bin:/bin", "PKG_CONFIG_PATH=@/{$cuda/lib64/pkgconfig")
	l.run("add torch/2 --prefix env", 0, "Added")
	l.loads("torch", "CONDA_DEFAULT_ENV=env", "CONDA_PREFIX=@/env", "PATH=@/env/bin:/bin", "TORCH_ROOT=@/env")
	l.run("add my-env/1 --prefix venv", 0, "Added")
	l.loads("my-env", "MY_ENV_ROOT=@/venv", "PATH=@/venv/bin:/bin", "PYTHONHOME=", "VIRTUAL_ENV=@/venv")
	l.run("add 7z/1 --prefix flat", 0, "Added")
	l.loads("7z", "PATH=@/flat:/bin")
	l.run("add x/1 --prefix empty", 1, "has no programs")
	l.run("add x/1 --prefix absent", 1, "on a node that has the software")
	if err := os.RemoveAll("flat"); err != nil {
		t.Fatal(err)
	}
	l.run("list", 0, "7z/1       missing  @/flat\ncuda/12.4  present  @/{$cuda/bin\n")
}

func TestScripts(t *testing.T) {
	l := newLab(t, map[string]string{
		"vars.sh": `echo chatter; cd /; kept=1; export PATH=@/bin:$PATH:/late LD_LIBRARY_PATH=@/lib:$LD_LIBRARY_PATH TOOL_PATH=@/bin ARG=$1 ODD=$'a{ $x\r\nb\\'
			tool() { echo "{"; }`,
		"activate": `[ "$0" != "$BASH_SOURCE" ] || exit 33; export PS1="(env) $PS1" COUNT=$# RUNS=$HOME/runs`,
		"fails.sh": "echo no licence >&2; return 4", "exits.sh": "export A=1; exit 0", "idle.sh": "a=1", "dos.sh": "export A=1\r\n", "bin/tool": "",
	})
	l.run("add tool/1 --script vars.sh intel64", 0, "Added")
	l.loads("tool", "ARG=intel64", "LD_LIBRARY_PATH=@/lib", "ODD=a{ $x\r\nb\\", "PATH=@/bin:/bin:/late", "TOOL_PATH=@/bin")
	l.run("list", 0, "present  @/bin\n")
	l.run("add env/1 --script activate", 0, "Your own home is in RUNS,")
	l.loads("env", "COUNT=0", "RUNS=@/home/runs")
	l.run("add x/1 --script fails.sh", 1, "status 4\nno licence")
	l.run("add x/1 --script exits.sh", 1, "left the shell")
	l.run("add x/1 --script idle.sh", 1, "changes nothing")
	l.run("add x/1 --script dos.sh", 1, "Windows line ends")
	l.run("add x/1 --script absent.sh", 1, "no such file")
}

func TestFilesDefaultsAndRemoval(t *testing.T) {
	l := newLab(t, map[string]string{
		"one": "#%Module\r\nsetenv APP 1\r\n", "two.lua": `setenv("APP", "2") prepend_path("PATH", "/nowhere/bin")`,
		"broken": "#%Module\n\nsetnev A 1\n", "unmarked": "setenv A 1\n",
	})
	l.run("list", 0, "is empty")
	l.run("add app/1 --file one", 0, "Added")
	l.run("add app/2 --file two.lua", 0, "Added")
	l.loads("app", "APP=2", "PATH=/nowhere/bin:/bin")
	l.run("default app/1", 0, "now the default")
	l.loads("app", "APP=1")
	l.run("list", 0, "app/1 (default)  present  \napp/2            missing  /nowhere/bin\n")
	l.run("add app/2 --file one", 1, "--replace")
	l.run("add app/2 --file one --replace", 0, "Added")
	l.loads("app/2", "APP=1")
	l.run("add app/2/deep --file one", 1, "cannot stand beside app/2")
	l.run("add x/1 --file broken", 1, `@/broken:3: invalid command name "setnev"`)
	l.run("add x/1 --file unmarked", 1, "starts with #%Module")
	l.run("add x/1 --file one --prefix .", 1, "usage:")
	for _, name := range []string{"app", "../x/1", "x/.modulerc", "a:b/1", "x/1.lua", "/x/1"} {
		l.run("add "+name+" --file one", 1, "is not NAME/VERSION")
	}
	l.run("remove app", 1, "name a version: app/1, app/2")
	l.run("remove app/1 apq/2", 1, "did you mean app/2?")
	l.run("add deep/b/x --file two.lua", 0, "Added")
	l.run("add deep/a/x --file one --default", 0, "Added")
	l.loads("deep", "APP=1")
	l.run("remove app/1 app/2 deep/a/x deep/b/x", 0, "Removed")
	if len(l.files) > 0 {
		t.Errorf("the catalogue still has %q", l.files)
	}
}

func TestScanAddsWhatIsAgreedOnce(t *testing.T) {
	l := newLab(t, map[string]string{"sw/MATLAB/old/bin/matlab": "", "sw/MATLAB/old/VersionInfo.xml": "<release>R1999b</release>"})
	l.run("scan sw", 0, "Added matlab/R1999b")
	l.run("scan sw", 0, "Found nothing")
}
