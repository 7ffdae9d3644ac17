package settings

import (
	"cmp"
	"path/filepath"
	"slices"
)

// Who may see the status page.
const (
	ByLink = "link"
	ToAll  = "open"
	ToNone = "off"
)

// DefaultPagePort is where a node serves the status page.
const DefaultPagePort = 7880

// Web is about the status page. Its zero value means the same as its defaults.
type Web struct {
	Access      string   `toml:"access" comment:"Who may see the page: link (those with the link that 'sitebox web' prints), open (all who can reach it) or off."`
	Port        int      `toml:"port" comment:"The page's port, on every node."`
	Link        int      `toml:"link" comment:"Any other number makes a new link, and ends the old one."`
	Names       []string `toml:"names" comment:"Host names by which an open page may be asked for, beside addresses and each node's own name."`
	Certificate string   `toml:"certificate" comment:"For HTTPS: a PEM file that each node has, with its certificate."`
	Key         string   `toml:"key" comment:"The PEM file with the certificate's key, if that is not in the same file."`
}

// DefaultWeb asks for the link, on the usual port.
func DefaultWeb() Web { return Web{Access: ByLink, Port: DefaultPagePort} }

func (w Web) check() error {
	return cmp.Or(
		unless(slices.Contains([]string{"", ByLink, ToAll, ToNone}, w.Access), "web.access must be link, open or off, not %q", w.Access),
		unless(w.Port >= 0 && w.Port <= 65535, "web.port must be from 1 to 65535"),
		unless(w.Certificate == "" || filepath.IsAbs(w.Certificate), "web.certificate must be a path from /, not %q", w.Certificate),
		unless(w.Key == "" || filepath.IsAbs(w.Key), "web.key must be a path from /, not %q", w.Key))
}
