package tcl

import (
	"encoding/hex"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// failure stands for any error: the words differ from tclsh's.
const failure = "ERROR"

func evaluate(script string) (result string, fatal bool) {
	in := New(map[string]string{"PATH": os.Getenv("PATH")})
	defer in.Close()
	result, err := in.EvalFile("test", script)
	if err != nil {
		return failure, isFatal(err)
	}
	return result, false
}

// askTclsh returns what real Tcl makes of each script. With fresh, each has an interpreter to itself.
func askTclsh(t *testing.T, scripts []string, fresh bool) []string {
	if _, err := exec.LookPath("tclsh"); err != nil {
		t.Skip("tclsh is not installed")
	}
	driver := `proc run {script} {
		if {` + Bool(fresh) + `} { set child [interp create]; return [$child eval [list eval $script]] }
		apply [list {} $script]
	}
	while {[gets stdin line] >= 0} {
		if {[catch {run [encoding convertfrom utf-8 [binary decode hex $line]]} result]} { set result ` + failure + ` }
		puts [binary encode hex [encoding convertto utf-8 $result]]
	}`
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/driver", []byte(driver), 0o644); err != nil {
		t.Fatal(err)
	}
	var input strings.Builder
	for _, script := range scripts {
		input.WriteString(hex.EncodeToString([]byte(script)) + "\n")
	}
	cmd := exec.Command("tclsh", "driver")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input.String())
	output, err := cmd.Output()
	lines := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
	if err != nil || len(lines) != len(scripts) {
		t.Fatalf("tclsh gave %d answers to %d scripts: %v", len(lines), len(scripts), err)
	}
	for i, line := range lines {
		answer, _ := hex.DecodeString(line)
		lines[i] = string(answer)
	}
	return lines
}

// examples reads testdata/examples.txt: each paragraph is a script, and then its result with \n for a newline.
func examples(t testing.TB) (scripts, results []string) {
	text, err := os.ReadFile("testdata/examples.txt")
	if err != nil {
		t.Fatal(err)
	}
	for paragraph := range strings.SplitSeq(strings.TrimSuffix(string(text), "\n"), "\n\n") {
		script, result, _ := strings.Cut(paragraph, "\n=> ")
		scripts, results = append(scripts, script), append(results, result)
	}
	return scripts, results
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

func TestExamples(t *testing.T) {
	scripts, results := examples(t)
	t.Chdir(t.TempDir())
	for i, script := range scripts {
		if got, _ := evaluate(script); oneLine(got) != results[i] {
			t.Errorf("%s\n got %s\nwant %s", script, oneLine(got), results[i])
		}
	}
}

func TestExamplesAreTclshs(t *testing.T) {
	scripts, results := examples(t)
	for i, answer := range askTclsh(t, scripts, true) {
		if oneLine(answer) != results[i] {
			t.Errorf("%s\ntclsh gives %s\n  the file has %s", scripts[i], oneLine(answer), results[i])
		}
	}
}

// dice writes random scripts.
type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) run(most int, pieces ...string) string {
	var b strings.Builder
	for range d.IntN(most + 1) {
		b.WriteString(d.pick(pieces...))
	}
	return b.String()
}

// text returns a word that stands for a short string of troublesome characters.
func (d dice) text() string {
	return `"` + d.run(6, "a", "b", "1", " ", `\{`, `\}`, `\"`, `\\`, `\[`, `\]`, `\$`, ";", "#", `\n`, `\t`, "é", "/", ".") + `"`
}

func (d dice) position() string {
	return d.pick("0", "1", "2", "-1", "7", "end", "end-1", "end+1", "1+1")
}

// expression spells numbers only as Tcl prints them: tclsh keeps other spellings or not, as its compiler folds constants.
func (d dice) expression(depth int) string {
	if depth == 0 {
		return d.pick("0", "1", "2", "-3", "17", "0.5", "2.0", `"a"`, `"1.2.3"`, "{}", "true", "$n")
	}
	inner := func() string { return d.expression(d.IntN(depth)) }
	switch d.IntN(8) {
	case 0:
		return d.pick("-", "!", "~", "+") + inner()
	case 1:
		return d.pick("", "", "abs", "int", "round", "double") + "(" + inner() + ")"
	case 2:
		return inner() + " ? " + inner() + " : " + inner()
	}
	return inner() + " " + d.pick("+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "&&", "||", "&", "|", "^", "<<", ">>") + " " + inner()
}

func (d dice) script() string {
	switch d.IntN(8) {
	case 0, 1:
		return "set a 1; set ::a 1; set b(1) x; list " + d.run(9, "a", "b", " ", " ", "{", "}", `"`, `\`, "[list ", "]", "$a", "$b(", "$", "(", ")", "1", "\\\n", "{*}", `\x4`, "#", "::")
	case 2, 3:
		return "set n 5; expr {" + d.expression(3) + "}"
	case 4:
		return d.pick("list", "concat", "split", "join", "lappend l", "string first", "string last", "string trim", "string compare", "string map", "file join") + " " + d.text() + " " + d.text()
	case 5:
		return d.pick("llength", "lsort", "lsort -dictionary", "file dirname", "file tail", "file rootname", "file extension", "file split") + " " + d.text()
	case 6:
		return d.pick("lrange", "string range", "lindex", "linsert") + " " + d.text() + " " + d.position() + " " + d.position()
	}
	return "string match {" + d.run(5, "a", "b", "*", "?", "[ab]", "[a-c]", `\*`) + "} {" + d.run(5, "a", "b", "c", "*") + "}"
}

func TestRandomScriptsAgreeWithTclsh(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(6, 1))}
	scripts := make([]string, 20000)
	for i := range scripts {
		scripts[i] = d.script()
	}
	differences, refused := 0, 0
	for i, want := range askTclsh(t, scripts, false) {
		if got, fatal := evaluate(scripts[i]); fatal {
			refused++ // for want of long integers
		} else if got != want {
			if differences++; differences <= 25 {
				t.Errorf("%q\n got %q\nwant %q", scripts[i], got, want)
			}
		}
	}
	if differences > 0 || refused > len(scripts)/100 {
		t.Errorf("of %d scripts, %d differ and %d were refused", len(scripts), differences, refused)
	}
}
