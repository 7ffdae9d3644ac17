package request

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sitebox/cli/jobopt"
	"sitebox/cli/script"
	"sitebox/internal/api"
	"sitebox/internal/jobenv"
)

// ReadScript returns the script: the first operand, or standard input. It is nil for a request that has none.
func (r *Request) ReadScript() ([]byte, error) {
	from := r.Console.In
	switch {
	case r.Command && len(r.Operands) == 0:
		return nil, errors.New("name the command that the job is to run")
	case r.Command, r.Interactive && len(r.Operands) == 0:
		return nil, nil
	case r.namesFile():
		file, err := os.Open(r.Operands[0])
		if err != nil {
			return nil, fmt.Errorf("cannot read the script: %w", err)
		}
		defer file.Close()
		from = file
	case r.Console.InTerminal:
		r.Console.Advisef("no script was named: type one and end it with Ctrl-D, or see --help")
	}
	text, err := script.Read(from)
	if errors.Is(err, script.ErrNoInterpreter) {
		return text, nil
	}
	return text, err
}

func (r *Request) namesFile() bool { return len(r.Operands) > 0 && r.Operands[0] != "-" }

// Job returns the submission of a script in a dialect, but for its directory and files.
// Args are the command's own, for the record. A script with no #! line gets one.
func (r *Request) Job(dialect string, args []string, text []byte) (api.Submission, error) {
	job, err := r.Submission(r.masked(args))
	if err != nil {
		return job, err
	}
	job.Array, job.Spec.Dialect, job.Spec.Interactive = r.Array, dialect, r.Interactive
	name := "STDIN"
	if r.Command && r.namesFile() { // the line is the job's script, which other users may not read
		name = filepath.Base(strings.Fields(r.Operands[0] + " STDIN")[0])
	} else if r.namesFile() {
		name, job.Command = filepath.Base(r.Operands[0]), jobopt.Shorten(strings.Join(r.Operands, " "))
	}
	job.Spec.Name = cmp.Or(job.Spec.Name, name)
	job.Context.Env, job.Context.LoginEnv = r.environment(dialect, job.Context.Env)
	if r.Interactive {
		return job, nil
	}
	if job.Script = text; !bytes.HasPrefix(text, []byte("#!")) {
		job.Script = append(fmt.Appendf(nil, "#!%s\n", r.shell()), text...)
	}
	if len(r.Operands) > 0 {
		job.Context.Args = r.Operands[1:]
	}
	if len(script.Directives(text, "#SBATCH")) > 0 && len(script.Directives(text, r.Marker)) == 0 {
		r.Notice("qsub does not read #SBATCH lines: use sbatch")
	}
	return job, nil
}

// masked returns the arguments without the values of -v.
func (r *Request) masked(args []string) []string {
	args = slices.Clone(args)
	for i := range args {
		for mask := range slices.Chunk(r.masks, 2) {
			if option, found := strings.CutSuffix(args[i], mask[0]); found && !strings.Contains(option, "=") {
				args[i] = option + mask[1]
			}
		}
	}
	return args
}

// shell returns the interpreter of a script that names none.
func (r *Request) shell() string {
	login := r.Console.Getenv("SHELL")
	if name := filepath.Base(login); !filepath.IsAbs(login) || name == "nologin" || name == "false" {
		login = "/bin/sh"
	}
	return cmp.Or(r.Shell, login)
}

// environment returns what the job inherits, and whether that lies over the environment of a login shell.
func (r *Request) environment(dialect string, whole []string) (env []string, login bool) {
	if login = !r.AllVariables && !r.Interactive; !login {
		env = jobenv.StripDialect(whole, dialect)
	}
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "SHELL", "MAIL", "LANG", "TZ"} {
		if value, set := r.Console.LookupEnv(name); set {
			env = append(env, strings.ToUpper(dialect)+"_O_"+name+"="+value)
		}
	}
	return jobenv.Set(env, r.Variables...), login
}

// SetShell reads -S. Of a list of shells for several hosts it takes the first.
func (r *Request) SetShell(list string) error {
	shell, _, _ := strings.Cut(list, ",")
	shell, _, _ = strings.Cut(shell[strings.Index(shell, ":")+1:], "@")
	if r.Shell = shell; !filepath.IsAbs(shell) || strings.Contains(shell, "\n") {
		return fmt.Errorf("%.40q is not the full path of a shell, such as /bin/bash", list)
	}
	return nil
}

// Exec returns a script that runs its arguments as they are.
func Exec() []byte { return []byte("#!/bin/sh\nexec \"$@\"\n") }

// Signal returns the signal that ended a job that ran and did not exit by itself. The record of one that was cut short has none.
func Signal(j *api.Job) int {
	if j.State == api.OutOfMemory {
		return int(syscall.SIGKILL)
	}
	return cmp.Or(j.Exit.Signal, int(syscall.SIGTERM))
}
