// Package modules is the module command and the cluster's catalogue of software.
//
// This file is all that the rest of sitebox calls. Beneath it:
//
//	command     the verbs of `module`
//	session     loading and unloading, and the record of both
//	tree        which file a name stands for
//	modulefile  what a modulefile may ask for, with a reader for Tcl and one for Lua
//	tcl         the Tcl language
//	shell       code for the calling shell
//	hook        `module` in login shells and jobs
//	manage      the verbs of `sitebox module`
//	recipe      modulefiles made from what is installed
//	catalogue   a node's copy of the catalogue
package modules

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/sitedir"
	"sitebox/modules/catalogue"
	"sitebox/modules/command"
	"sitebox/modules/environ"
	"sitebox/modules/hook"
	"sitebox/modules/manage"
)

func root(dir sitedir.Dir) hook.Root { return hook.Root(dir.Path("modules")) }

// Main is `modulecmd SHELL VERB ...`. It returns the exit status.
func Main(args []string) int {
	if is, err := hook.Serve(args); err != nil {
		fmt.Fprintln(os.Stderr, "sitebox:", err)
		return 127
	} else if is {
		return 0
	}
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width = 80
	}
	return command.Process{
		Env: environ.List(os.Environ()).Map(), Stdout: os.Stdout, Stderr: os.Stderr, Width: width,
		Node: func() hook.Root { return root(sitedir.Find()) },
	}.Run(args)
}

// Manage is `sitebox module VERB ...`. It returns the exit status.
func Manage(args []string) int {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	return manage.Process{
		Env: environ.List(os.Environ()).Map(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Interactive: term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())),
		Scheduler:   agent, Copy: root(agent.Dir).Catalogue(),
	}.Run(args)
}

// Setup writes the shells' start-up files under dir, and an empty catalogue if there is none.
func Setup(dir sitedir.Dir) error {
	if err := root(dir).Setup(filepath.Join(dir.Bin(), "modulecmd")); err != nil {
		return err
	}
	if _, err := os.Stat(root(dir).Catalogue()); err == nil {
		return nil
	}
	return Install(dir, api.Catalogue{})
}

// Install makes this node's copy of the catalogue equal to c, all at once for its readers.
// Calls for one dir must not overlap.
func Install(dir sitedir.Dir, c api.Catalogue) error {
	return catalogue.Install(root(dir).Catalogue(), c.Files)
}

// Present returns the catalogue's modules that this node really has, sorted.
// It runs no modulefile, and gives a dead mount a few seconds, once.
func Present(dir sitedir.Dir) []string { return catalogue.Present(root(dir).Catalogue()) }

// Prepare returns how to start a script, whose path is argv[0], so that `module` exists in it.
// With no script it leaves argv alone, and points the environment at this node's catalogue.
func Prepare(dir sitedir.Dir, script []byte, argv, env []string) (newArgv, newEnv []string) {
	return root(dir).Prepare(script, argv, env)
}

// PrepareTask is Prepare for a step's program, which it looks for from workDir and reads: call it only as the job's user.
func PrepareTask(dir sitedir.Dir, workDir string, argv, env []string) (newArgv, newEnv []string) {
	return root(dir).PrepareTask(workDir, argv, env)
}

// Profile returns POSIX shell text after which `module` works in that shell and in its bash children.
func Profile(dir sitedir.Dir) string { return root(dir).Profile() + "\n" }

// LoginHooks returns the contents of the system-wide files that give every login shell `module`.
// Those without "sitebox" in their names are the system's own, as they are now, with a line added.
func LoginHooks(dir sitedir.Dir) map[string][]byte { return root(dir).LoginFiles() }

// LoginUnhooks returns what each file of LoginHooks holds without the hook, and nil for one that holds nothing else.
func LoginUnhooks(dir sitedir.Dir) map[string][]byte { return root(dir).UnhookedFiles() }
