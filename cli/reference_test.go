package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"sitebox/cli/accounts"
	"sitebox/cli/clitest"
	"sitebox/cli/console"
	"sitebox/cli/run"
	"sitebox/cli/sacct"
	"sitebox/cli/sbatch"
	"sitebox/cli/scancel"
	"sitebox/cli/scontrol"
	"sitebox/cli/seff"
	"sitebox/cli/sinfo"
	"sitebox/cli/sprio"
	"sitebox/cli/squeue"
	"sitebox/cli/sstat"
	"sitebox/internal/getopt"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/slurm.md")

const (
	page   = "../docs/slurm.md"
	marker = "<!-- What follows is made from the commands' tables: go test ./cli -update -->\n"
)

// jobManuals are those of the commands that share the options of a job.
func jobManuals() []*console.Manual {
	return []*console.Manual{sbatch.Manual(), run.SrunManual(), run.SallocManual()}
}

func otherManuals() []*console.Manual {
	return []*console.Manual{run.SbcastManual(), squeue.Manual(), sinfo.Manual(), scancel.Manual(), scontrol.Manual(), sacct.Manual(),
		sstat.Manual(), seff.Manual(),
		accounts.SacctmgrManual(), accounts.SshareManual(), sprio.Manual(), accounts.SreportManual()}
}

func nameOf(m *console.Manual) string { return strings.Fields(m.Usage)[0] }

func TestPageIsCurrent(t *testing.T) {
	have, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(have), marker)
	want := prose + marker + reference()
	if *update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(have) != want {
		t.Errorf("%s is stale: run go test ./cli -update", page)
	}
}

func reference() string {
	var b strings.Builder
	shared := sharedOptions(jobManuals())
	b.WriteString("\n## Options of a job\n\nThese are the same for sbatch, srun and salloc.\n")
	writeOptions(&b, shared)
	for _, m := range jobManuals() {
		writeCommand(&b, m, slices.DeleteFunc(m.Options, func(o getopt.Option) bool { return slices.ContainsFunc(shared, alike(o)) }))
	}
	for _, m := range otherManuals() {
		writeCommand(&b, m, m.Options)
	}
	return b.String()
}

func alike(a getopt.Option) func(getopt.Option) bool {
	return func(b getopt.Option) bool { return a.Synopsis() == b.Synopsis() && a.Help == b.Help }
}

// sharedOptions returns the options that all of the manuals have, each with the variables of all.
func sharedOptions(manuals []*console.Manual) (shared []getopt.Option) {
	for _, o := range manuals[0].Options {
		count := 1
		for _, m := range manuals[1:] {
			if i := slices.IndexFunc(m.Options, alike(o)); i >= 0 {
				count++
				o = o.Env(slices.DeleteFunc(m.Options[i].Variables, func(v string) bool { return slices.Contains(o.Variables, v) })...)
			}
		}
		if count == len(manuals) {
			shared = append(shared, o)
		}
	}
	return shared
}

func writeCommand(b *strings.Builder, m *console.Manual, options []getopt.Option) {
	fmt.Fprintf(b, "\n## %s\n\n    %s\n\n%s\n", nameOf(m), m.Usage, m.Summary)
	writeOptions(b, options)
	if m.Sections == nil {
		return
	}
	for _, s := range m.Sections() {
		writeSection(b, s, "Meaning")
	}
}

func writeOptions(b *strings.Builder, options []getopt.Option) {
	sections := []console.Section{getopt.Honoured: {Title: "Honoured"}, getopt.Meaningless: {Title: "No meaning here"}, getopt.Refused: {Title: "Refused"}}
	for _, o := range options {
		if o.Support == getopt.Honoured && len(o.Variables) > 0 {
			o.Help += " (" + strings.Join(o.Variables, ", ") + ")"
		}
		sections[o.Support].Add(o.Synopsis(), o.Help)
	}
	writeSection(b, sections[getopt.Honoured], "Effect")
	writeSection(b, sections[getopt.Meaningless], "Why")
	writeSection(b, sections[getopt.Refused], "Why")
}

func writeSection(b *strings.Builder, s console.Section, head string) {
	if len(s.Entries) > 0 {
		fmt.Fprintf(b, "\n| %s | %s |\n| --- | --- |\n", s.Title, head)
	}
	prose := strings.NewReplacer("|", `\|`, "*", `\*`, "~", `\~`, "<", `\<`)
	for _, e := range s.Entries {
		fmt.Fprintf(b, "| `%s` | %s |\n", strings.ReplaceAll(e.Term, "|", `\|`), prose.Replace(e.Meaning))
	}
}

// The parser takes the first option of a name, so a second would be dropped in silence.
func TestNoOptionHidesAnother(t *testing.T) {
	for _, m := range slices.Concat(jobManuals(), otherManuals()) {
		seen := map[string]bool{}
		for _, o := range m.Options {
			for _, name := range o.Names {
				if seen[name] {
					t.Errorf("%s has %s twice", nameOf(m), name)
				}
				seen[name] = true
			}
		}
	}
}

func TestVersionAndHelpNeedNoCluster(t *testing.T) {
	for name, program := range map[string]console.Program{
		"sbatch": sbatch.Run, "squeue": squeue.Run, "sinfo": sinfo.Run, "scancel": scancel.Run, "scontrol": scontrol.Run, "sacct": sacct.Run,
	} {
		command := clitest.Command{Name: name, Program: program}
		command.Prints(t, new(clitest.Site), map[string]string{"--version": "slurm 23.11.0\n", "-V": "slurm 23.11.0\n"})
		for _, option := range []string{"--help", "--usage"} {
			if got := command.Run(new(clitest.Site), option); got.Status != 0 || !strings.HasPrefix(got.Out, "Usage: "+name) {
				t.Errorf("%s %s gave %+v", name, option, got)
			}
		}
		if got := command.Run(&clitest.Site{Terminal: true}, "-V"); !strings.HasPrefix(got.Out, "slurm 23.11.0\nsitebox ") {
			t.Errorf("%s -V on a terminal gave %+v", name, got)
		}
	}
}
