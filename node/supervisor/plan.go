package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/node/account"
	"sitebox/node/cgroup"
)

// Plan says how to start a process. The fields take effect in their order, so
// everything after Account is done with that account's rights.
type Plan struct {
	// Outside, if set, is a cgroup of the second version for the supervisor itself.
	Outside string
	Cgroup  cgroup.Group
	// CPUs, if any, are those that the process starts out on, by the kernel's numbers.
	CPUs ranges.Set
	// Terminal makes the standard input the controlling terminal of the process's new session.
	Terminal bool
	// Binds, if any, are mounted in a namespace of the process's own.
	Binds []Bind
	Umask uint32
	// Account is nil to stay the caller. So is it ignored without root.
	Account *account.Account
	Dir     string

	// Files become descriptors 0, 1, 2 and onwards. One that is nil, or missing among the first three, is /dev/null.
	Files []*os.File
	// Stdout, Stderr and Stdin are paths to open in their place. Missing directories are made for the first two.
	Stdout, Stderr, Stdin string
	Append                bool
	// Notice, if set, is a first line for the standard error.
	Notice string

	// Limits are cut down to the caller's hard ones.
	Limits []api.Limit
	// Program is looked for in the PATH of Env. It defaults to Argv[0].
	Program   string
	Argv, Env []string
	// PIDVariable, if set, is added to Env with the process's id.
	PIDVariable string
}

// Bind shows From, a file or a directory with all that is mounted in it, in place of To.
type Bind struct{ From, To string }

// instructions is a plan in the form that supervisor.c follows.
type instructions struct {
	text []byte
	err  error
}

func (in *instructions) add(letter byte, operands ...string) {
	for _, operand := range operands {
		if strings.IndexByte(operand, 0) >= 0 {
			in.err = fmt.Errorf("a path, argument or variable holds a NUL byte")
		}
		in.text = append(append(append(in.text, letter), operand...), 0)
	}
}

// try adds an instruction, unless it has no operand, with the words for its failure.
func (in *instructions) try(letter byte, doing, operand string) {
	if operand == "" {
		return
	}
	shown := operand
	if strings.ContainsFunc(shown, unicode.IsControl) {
		shown = strconv.Quote(shown)
	}
	in.add('#', doing+" "+shown)
	in.add(letter, operand)
}

func (p *Plan) encode() ([]byte, error) {
	in := instructions{text: make([]byte, 0, 8<<10)}
	p.confine(&in)
	p.enter(&in)
	in.add('a', p.Argv...)
	in.add('v', p.Env...)
	if p.PIDVariable != "" {
		in.add('p', p.PIDVariable)
	}
	in.add('#', "set the resource limits")
	for _, limit := range p.Limits {
		in.add('l', fmt.Sprint(limit.Resource, " ", limit.Soft))
	}
	if len(p.Argv) == 0 || cmp.Or(p.Program, p.Argv[0]) == "" {
		return nil, fmt.Errorf("there is no command to run")
	}
	in.try('x', "run", cmp.Or(p.Program, p.Argv[0]))
	return append(in.text, 0), in.err
}

// confine adds what needs the caller's rights.
func (p *Plan) confine(in *instructions) {
	unified, tasks := p.Cgroup.Doors()
	if unified != "" { // fork_into expects exactly this beginning
		in.add('C', unified)
		in.try('c', "join", unified+"/cgroup.procs")
	}
	for _, file := range tasks {
		in.try('c', "join", file)
	}
	if p.Cgroup.Has(cgroup.Memory) { // a job that is spared as the agent is would hang at its limit
		in.try('o', "write to", "/proc/self/oom_score_adj")
	}
	if len(p.CPUs) > 0 {
		in.add('A', strings.Trim(fmt.Sprint(slices.Collect(p.CPUs.All())), "[]"))
	}
	in.add('#', "start a session")
	in.add('s', "")
	if p.Terminal {
		in.add('t', "")
	}
	if len(p.Binds) > 0 {
		in.add('#', "make a mount namespace")
		in.add('n', "")
	}
	for _, bind := range p.Binds {
		in.add('f', bind.From)
		in.try('b', "mount over", bind.To)
	}
}

// enter adds the change of user, and what must follow it.
func (p *Plan) enter(in *instructions) {
	in.add('m', fmt.Sprint(p.Umask&0o777))
	if a := p.Account; a != nil && os.Geteuid() == 0 {
		ids := fmt.Sprint(a.UID, " ", a.GID)
		for _, gid := range a.Groups {
			ids += fmt.Sprint(" ", gid)
		}
		in.add('#', "become user "+strconv.Quote(a.Name))
		in.add('u', ids)
	}
	in.try('d', "enter the directory", p.Dir)
	if p.Append {
		in.add('+', "")
	}
	in.try('1', "write to", p.Stdout)
	in.try('2', "write to", p.Stderr)
	in.try('0', "read", p.Stdin)
	if p.Notice != "" {
		in.add('w', p.Notice)
	}
}
