package site

import (
	"fmt"
	"net/url"
	"os"

	"golang.org/x/term"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/verb"
	"sitebox/internal/wire"
)

// Web is `sitebox web`.
func Web(args []string) int {
	return verb.Run(getopt.Command{
		Usage: "sitebox web",
		Summary: "Prints the link to this node's status page. Every node serves the same page, and takes the same key.\n" +
			"The [web] table of `sitebox config` can open the page to all, turn it off, or give it a certificate.",
	}, args, 0, 0, func([]string) error {
		link, err := call(api.ReadPageLink, wire.None{})
		if err != nil {
			return err
		}
		if fmt.Println(link); term.IsTerminal(int(os.Stdout.Fd())) {
			fmt.Fprintln(os.Stderr, "Whoever can open it sees the nodes and everyone's jobs, but no scripts or output, and can change nothing.")
			if address, err := url.Parse(link); err == nil {
				fmt.Fprintf(os.Stderr, "If your browser cannot reach it, open port %s in the firewall, or use a tunnel: ssh -L %[1]s:%s THIS-MACHINE\n", address.Port(), address.Host)
			}
		}
		return nil
	})
}
