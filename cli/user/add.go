package user

import (
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"sitebox/cli/console"
	"sitebox/cli/user/roster"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
)

// enrolment is a request, with the passwords in clear.
type enrolment struct {
	api.Enrolment
	existing bool
	// chosen has the passwords that were given, and invented those that are to be shown, by user.
	chosen, invented map[string]string
}

func newEnrolment() *enrolment {
	return &enrolment{chosen: map[string]string{}, invented: map[string]string{}}
}

func (e *enrolment) options() []getopt.Option {
	return []getopt.Option{
		getopt.New("--existing", "an account of that name is the same person's: keep it, and make one only on the nodes that lack it; "+
			"this also unlocks an account, or gives it a new key or password", getopt.Flag(&e.existing)),
		getopt.New("-n --dry-run", "look for clashes, say what would be made, and change nothing", getopt.Flag(&e.DryRun)),
	}
}

func add(args []string) int {
	e := newEnrolment()
	var person api.Person
	var uid int
	var askPassword bool
	cmd := getopt.Command{
		Usage:   "sitebox user add [OPTION...] NAME...",
		Summary: "Makes accounts on every node. With no key or password, it invents a first password for each, and shows it this once.",
		Options: append([]getopt.Option{
			getopt.New("-k --key=FILE", "let in the holder of a public SSH key: a .pub file, or the key itself", func(value string) error {
				keys, err := readKeys(value)
				person.Keys = append(person.Keys, keys...)
				return err
			}),
			getopt.New("-p --password", "ask for the first password, or read it from standard input", getopt.Flag(&askPassword)),
			getopt.New("--full-name=TEXT", "the person's name", getopt.String(&person.FullName)),
			getopt.New("--uid=N", "the number (default: the next from 70000 that is free on every node)", getopt.Int(&uid, 1)),
		}, e.options()...),
	}
	return verb.Run(cmd, args, 1, api.MaxPeople, func(names []string) (err error) {
		if person.UID = uint32(uid); len(names) > 1 && (uid != 0 || person.FullName != "") {
			return errors.New("--uid and --full-name are for one account at a time")
		}
		if askPassword && len(names) > 1 { // or else `--password SECRET NAME` would make an account named after the secret
			return errors.New("--password takes no value, and is for one account at a time: it asks, or reads standard input")
		}
		if askPassword {
			if e.chosen[names[0]], err = readPassword(); err != nil {
				return err
			}
		}
		for _, person.Name = range names {
			e.People = append(e.People, person)
		}
		return e.run()
	})
}

func importRoster(args []string) int {
	e := newEnrolment()
	var column string
	cmd := getopt.Command{
		Usage: "sitebox user import [OPTION...] FILE",
		Summary: "Makes an account for each row of a spreadsheet's CSV file, or of standard input with -. It needs a column of user names or of mail addresses, " +
			"and reads those of full names, public keys, passwords and uids. Those whom the cluster has already are left as they are.",
		Options: append(e.options(), getopt.New("--column=HEAD", "the column with the users' names, by its head or its number", getopt.String(&column))),
	}
	return verb.Run(cmd, args, 1, 1, func(operands []string) error {
		if err := e.readRoster(operands[0], column); err != nil {
			return fmt.Errorf("%s: %w\nNothing was changed.", operands[0], err)
		}
		e.SkipKnown = true
		return e.run()
	})
}

func (e *enrolment) readRoster(path, column string) error {
	data, err := readFile(path, roster.MaxSize)
	if err != nil {
		return err
	}
	class, err := roster.Parse(data, column)
	if err != nil {
		return err
	}
	for _, entry := range class.Entries {
		person := api.Person{Name: entry.Name, FullName: entry.FullName, UID: entry.UID}
		if entry.Keys != "" {
			if person.Keys, err = parseKeys([]byte(entry.Keys)); err != nil {
				return fmt.Errorf("line %d: %w", entry.Line, err)
			}
		}
		e.People, e.chosen[entry.Name] = append(e.People, person), entry.Password
	}
	fmt.Fprintf(os.Stderr, "The users' names are from %s.\n", class.Source)
	return nil
}

// readFile reads one byte more than most, if there is one.
func readFile(path string, most int64) (data []byte, err error) {
	in := os.Stdin
	if path != "-" {
		if in, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err)
		}
		defer in.Close()
	}
	return io.ReadAll(io.LimitReader(in, most+1))
}

// run tries the request dry first, so that a clash is told of at once, and only the passwords that are needed are hashed.
func (e *enrolment) run() error {
	for i := range e.People {
		e.People[i].Existing = e.existing
	}
	trial := e.Enrolment
	trial.DryRun = true
	people, err := call(api.AddPeople, trial)
	if err == nil {
		err = e.givePasswords(people)
	}
	if err == nil && !e.DryRun {
		people, err = call(api.AddPeople, e.Enrolment)
	}
	if err != nil {
		return err
	}
	return e.report(people)
}

func (e *enrolment) givePasswords(planned []api.PersonStatus) (err error) {
	plans := map[string]api.PersonStatus{}
	for _, p := range planned {
		plans[p.Name] = p
	}
	for i := range e.People {
		p := &e.People[i]
		password, plan := e.chosen[p.Name], plans[p.Name]
		if password == "" && len(p.Keys) == 0 && !plan.Existing && !plan.Skipped {
			password = inventPassword()
			e.invented[p.Name] = password
		}
		if password == "" || plan.Skipped {
			continue
		}
		if err = checkPassword(password); err == nil && !e.DryRun {
			p.Hash, err = hashPassword(password)
		}
		if err != nil {
			return fmt.Errorf("the password of %s: %w", p.Name, err)
		}
	}
	return nil
}

func (e *enrolment) report(people []api.PersonStatus) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "USER\tUID\tLOGIN\tFULL NAME")
	var made int
	for _, p := range people {
		if !p.Skipped {
			made++
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", p.Name, p.UID, e.login(p), console.Clean(p.FullName))
	}
	err := table.Flush()
	if e.DryRun {
		tellLacking(people, "Not checked on")
		fmt.Fprintf(os.Stderr, "This was a dry run: %d would be set up, and nothing was changed.\n", made)
		return err
	}
	tellLacking(people, "Not done on")
	if len(e.invented) > 0 {
		fmt.Fprintln(os.Stderr, "Passwords are shown only this once. Each must be changed at the first login.")
	}
	return err
}

// login says how a person gets in.
func (e *enrolment) login(p api.PersonStatus) string {
	switch invented, chosen := e.invented[p.Name], e.chosen[p.Name] != ""; {
	case p.Skipped:
		return "(there already)"
	case invented != "" && e.DryRun:
		return "a new password"
	case invented != "":
		return invented
	case chosen && p.Keys > 0:
		return "key, password"
	case chosen:
		return "password"
	case p.Keys > 0:
		return "key"
	}
	return "(as before)"
}
