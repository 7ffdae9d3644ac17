package tcl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/modules/environ"
)

// The release of Tcl that this one answers as.
const (
	version    = "8.6"
	patchLevel = "8.6.13"
)

// systemCommand is the commands that reach outside the interpreter.
func systemCommand(name string) Command {
	switch name {
	case "file":
		return ensemble(name, fileCommand)
	case "glob":
		return cmdGlob
	case "source":
		return Takes(1, 3, "source ?-encoding name? fileName", func(in *Interp, args []string) (string, error) { return in.source(args[len(args)-1]) })
	case "package":
		return ensemble(name, packageCommand)
	case "exec":
		return Takes(1, Many, "exec ?-option ...? arg ?arg ...?", cmdExec)
	case "pwd":
		return func(*Interp, []string) (string, error) { return os.Getwd() }
	case "pid":
		return constant(strconv.Itoa(os.Getpid()))
	case "clock":
		return ensemble(name, clockCommand)
	}
	return channelCommand(name)
}

// Uname returns sysname, nodename, domain, release, version or machine, and "unknown" for any other field.
func Uname(field string) string {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only on a bad pointer
	value := map[string][]byte{
		"sysname": u.Sysname[:], "nodename": u.Nodename[:], "domain": u.Domainname[:],
		"release": u.Release[:], "version": u.Version[:], "machine": u.Machine[:],
	}[field]
	return cmp.Or(unix.ByteSliceToString(value), "unknown")
}

func platform() map[string]string {
	return map[string]string{
		"os": Uname("sysname"), "osVersion": Uname("release"), "machine": Uname("machine"), "platform": "unix",
		"user": os.Getenv("USER"), "pathSeparator": ":", "wordSize": "8", "pointerSize": "8",
	}
}

func (in *Interp) source(name string) (string, error) {
	text, err := ReadScript(in.path(name))
	if err != nil {
		return "", failed("couldn't read file", name, err)
	}
	return in.EvalFile(name, text)
}

// stage is one program of a pipeline.
type stage struct {
	argv  []string
	merge bool
}

// pipeline is the arguments of exec, taken apart.
type pipeline struct {
	stages []stage
	// redirects holds the targets of <, <<, >, >>, 2> and 2>>. One that names a channel starts with @.
	redirects  map[string]string
	background bool
}

func parsePipeline(args []string) (pipeline, error) {
	p := pipeline{stages: make([]stage, 1), redirects: map[string]string{}}
	for i := 0; i < len(args); i++ {
		word, last := args[i], &p.stages[len(p.stages)-1]
		signs := []string{"<<", "<", "2>>", "2>", ">>&", ">>", ">&", ">"}
		at := slices.IndexFunc(signs, func(sign string) bool { return strings.HasPrefix(word, sign) })
		switch {
		case word == "|" || word == "|&":
			last.merge = word == "|&"
			p.stages = append(p.stages, stage{})
		case word == "&" && i == len(args)-1:
			p.background = true
		case word == "2>@1":
			last.merge = true
		case at < 0:
			last.argv = append(last.argv, word)
		default:
			target := word[len(signs[at]):]
			if target == "" || target == "@" {
				i++
				target += Arg(args, i, "")
			}
			sign, both := strings.CutSuffix(signs[at], "&")
			p.redirects[sign], last.merge = target, last.merge || both
		}
	}
	if slices.ContainsFunc(p.stages, func(s stage) bool { return len(s.argv) == 0 }) {
		return p, errors.New("illegal use of | or |& in command")
	}
	return p, nil
}

// cmdExec runs the programs of a pipeline one after another, each on all the output of the last.
func cmdExec(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 0, "-ignorestderr -keepnewline")
	if err != nil {
		return "", err
	}
	p, err := parsePipeline(args)
	if err != nil {
		return "", err
	}
	if p.background {
		return "", in.detach(p)
	}
	if given["-ignorestderr"] != "" && p.redirects["2>"] == "" {
		p.redirects["2>"] = "@stderr"
	}
	result, err := in.runPipeline(p)
	if err != nil {
		return "", err
	}
	output, badOutput := in.redirect(p, ">", result.Stdout)
	complaints, badErrors := in.redirect(p, "2>", result.Stderr)
	switch {
	case badOutput != nil || badErrors != nil:
		return "", cmp.Or(badOutput, badErrors)
	case complaints != "":
		return "", errors.New(strings.TrimSuffix(output+complaints, "\n"))
	case result.Status != 0:
		return "", errors.New(output + "child process exited abnormally")
	case given["-keepnewline"] != "":
		return output, nil
	}
	return strings.TrimSuffix(output, "\n"), nil
}

// detach starts a program that nobody waits for or listens to, as sites do to log the use of a module.
func (in *Interp) detach(p pipeline) error {
	maps.DeleteFunc(p.redirects, func(_, target string) bool { return target == os.DevNull })
	if len(p.stages) > 1 || len(p.redirects) > 0 {
		return Unsupported("a pipeline or a redirection in the background")
	}
	p.stages[0].argv = append([]string{"/bin/sh", "-c", `"$@" >/dev/null 2>&1 &`, "sh"}, p.stages[0].argv...)
	_, err := in.runPipeline(p)
	return err
}

func (in *Interp) runPipeline(p pipeline) (total environ.Result, err error) {
	total.Stdout = p.redirects["<<"]
	if name, has := p.redirects["<"]; has {
		if total.Stdout, err = readFile(in.path(name)); err != nil {
			return total, failed("couldn't read file", name, err)
		}
	}
	for _, s := range p.stages {
		in.CountProgram()
		s.argv[0] = in.path(s.argv[0])
		result, err := environ.Map(in.Array("env")).Run(s.argv, total.Stdout, s.merge)
		if err != nil {
			return total, failed("couldn't execute", s.argv[0], err)
		}
		total = environ.Result{Stdout: result.Stdout, Stderr: total.Stderr + result.Stderr, Status: cmp.Or(total.Status, result.Status)}
	}
	return total, nil
}

// redirect sends text where the pipeline says, and returns it if that is nowhere.
func (in *Interp) redirect(p pipeline, sign, text string) (string, error) {
	target, mode := p.redirects[sign], "w"
	if target == "" {
		target, mode = p.redirects[sign+">"], "a"
	}
	if target == "" {
		return text, nil
	}
	if name, isChannel := strings.CutPrefix(target, "@"); isChannel {
		return cmdPuts(in, []string{"-nonewline", name, text})
	}
	name, err := cmdOpen(in, []string{target, mode})
	if err != nil {
		return "", err
	}
	_, err = cmdPuts(in, []string{"-nonewline", name, text})
	return "", cmp.Or(err, in.closeChannel(name))
}

func clockCommand(name string) Command {
	switch name {
	case "seconds":
		return constant(strconv.FormatInt(time.Now().Unix(), 10))
	case "milliseconds":
		return constant(strconv.FormatInt(time.Now().UnixMilli(), 10))
	case "format":
		return Takes(1, Many, "clock format clockval ?-format string? ?-gmt boolean?", clockFormat)
	}
	return nil
}

func clockFormat(_ *Interp, args []string) (string, error) {
	seconds, badTime := integer(args[0])
	given, _, badOption := options(args[1:], 0, "-format: -gmt:")
	if err := cmp.Or(badTime, badOption); err != nil {
		return "", err
	}
	when := time.Unix(int64(seconds), 0)
	if utc, _ := truth(given["-gmt"]); utc {
		when = when.UTC()
	}
	layouts := map[string]string{
		"a": "Mon", "A": "Monday", "b": "Jan", "B": "January", "d": "02", "e": "_2", "m": "01", "y": "06", "Y": "2006", "j": "002",
		"H": "15", "I": "03", "M": "04", "S": "05", "p": "PM", "T": "15:04:05", "D": "01/02/2006", "z": "-0700", "Z": "MST", "%": "%",
	}
	var b strings.Builder
	for text := cmp.Or(given["-format"], "%a %b %d %T %Z %Y"); ; {
		plain, rest, found := strings.Cut(text, "%")
		if b.WriteString(plain); !found || rest == "" {
			return b.String(), nil
		}
		if layouts[rest[:1]] == "" {
			return "", Unsupported(fmt.Sprintf("%%%s in a time", rest[:1]))
		}
		b.WriteString(when.Format(layouts[rest[:1]]))
		text = rest[1:]
	}
}
