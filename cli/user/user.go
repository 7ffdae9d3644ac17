// Package user is `sitebox user`, which makes and locks accounts on every node.
//
// A password is hashed here, so that none reaches the agent in clear.
package user

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/client"
	"sitebox/internal/getopt"
	"sitebox/internal/hostlist"
	"sitebox/internal/sitedir"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Main runs the command.
func Main(args []string) int {
	actions := map[string]func([]string) int{"list": list, "add": add, "import": importRoster, "remove": remove}
	if len(args) > 0 && actions[args[0]] != nil {
		return actions[args[0]](args[1:])
	}
	cmd := getopt.Command{
		Usage: "sitebox user [ACTION]",
		Summary: "Makes accounts with one uid on every node, and on those that join later. Only root may. `sitebox user ACTION --help` says more.\n\n" +
			getopt.HelpEntry("list", "show them, and any node that lacks one (the default)") +
			getopt.HelpEntry("add NAME...", "make accounts, with a public key or a first password") +
			getopt.HelpEntry("import FILE", "make those of a class, from a spreadsheet's CSV file") +
			strings.TrimSuffix(getopt.HelpEntry("remove NAME...", "lock accounts, and keep their files"), "\n"),
	}
	return verb.Run(cmd, args, 0, len(args), func(operands []string) error {
		if len(operands) > 0 {
			return fmt.Errorf("there is no action %q: use list, add, import or remove", operands[0])
		}
		return showAll(nil)
	})
}

func call[In, Out any](method wire.Method[In, Out], in In) (Out, error) {
	agent := client.New(sitedir.Find())
	defer agent.Close()
	return method.Call(context.Background(), agent, in)
}

func list(args []string) int {
	return verb.Run(getopt.Command{Usage: "sitebox user list", Summary: "Shows the accounts that the cluster has made, and any node that lacks one."}, args, 0, 0, showAll)
}

func showAll([]string) error {
	people, err := call(api.ListPeople, wire.None{})
	if err != nil {
		return err
	}
	if len(people) == 0 {
		fmt.Println("The cluster has made no accounts. `sitebox user add NAME` makes one.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "USER\tUID\tSTATE\tKEYS\tFULL NAME")
	for _, p := range people {
		state := "active"
		if p.Locked {
			state = "locked"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\n", p.Name, p.UID, state, p.Keys, console.Clean(p.FullName))
	}
	err = table.Flush()
	tellLacking(people, "Not done on")
	return err
}

// tellLacking says which nodes are not as they should be for whom, with one line for each reason.
func tellLacking(people []api.PersonStatus, lead string) {
	type lack struct{ node, why string }
	users, nodes := map[lack][]string{}, map[string][]string{}
	for _, p := range people {
		for node, why := range p.Lacking {
			users[lack{node, why}] = append(users[lack{node, why}], p.Name)
		}
	}
	for l, names := range users {
		whom := strings.Join(names, ", ")
		if len(names) > 3 {
			whom = fmt.Sprintf("%s and %d more", strings.Join(names[:2], ", "), len(names)-2)
		}
		line := fmt.Sprintf("for %s: %s", whom, console.Clean(l.why))
		nodes[line] = append(nodes[line], l.node)
	}
	for _, line := range slices.Sorted(maps.Keys(nodes)) {
		slices.SortFunc(nodes[line], hostlist.Compare)
		fmt.Fprintln(os.Stderr, lead, hostlist.Fold(nodes[line]), line)
	}
	if len(nodes) > 0 {
		fmt.Fprintln(os.Stderr, "A node catches up by itself as soon as it can.")
	}
}

func remove(args []string) int {
	cmd := getopt.Command{
		Usage: "sitebox user remove NAME...",
		Summary: "Locks accounts on every node, against keys as well as passwords, and holds their waiting jobs. Their files and numbers are kept.\n" +
			"`sitebox user add --existing NAME` undoes it.",
	}
	return verb.Run(cmd, args, 1, api.MaxPeople, func(names []string) error {
		people, err := call(api.LockPeople, names)
		if err != nil {
			return err
		}
		for _, p := range people {
			fmt.Printf("Locked %s. The files are kept.\n", p.Name)
		}
		tellLacking(people, "Not done on")
		waiting := api.Filter{Users: names, States: []api.State{api.Pending}}
		if _, err := call(api.Control, api.JobControl{Action: api.HoldJob, Filter: waiting}); err != nil {
			return fmt.Errorf("hold their waiting jobs: %w", err)
		}
		left, err := call(api.Jobs, api.JobQuery{Filter: api.Filter{Users: names, States: []api.State{api.Pending, api.Running, api.Suspended}}})
		if len(left.Jobs) > 0 {
			fmt.Printf("Jobs that run go on, and those that wait are held: `scancel -u %s` ends them.\n", strings.Join(names, ","))
		}
		return err
	})
}
