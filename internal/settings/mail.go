package settings

import (
	"cmp"
	"net"
	"net/mail"
	"net/url"
	"path/filepath"
	"strings"
)

// Mail says how word of jobs gets to people.
type Mail struct {
	Server   string `toml:"server" comment:"An SMTP server, as HOST or HOST:PORT. If empty, mail goes through a node's sendmail."`
	User     string `toml:"user" comment:"The account on that server, if it needs one."`
	Password string `toml:"password" comment:"Only administrators see it, and it is sent only over TLS."`
	From     string `toml:"from" comment:"The sender's address. If empty, sitebox@ and the domain or host name."`
	Domain   string `toml:"domain" comment:"Completes an address that is only a user's name."`
	Sendmail string `toml:"sendmail" comment:"The program's path, or none. If empty, /usr/sbin/sendmail."`
	Webhook  string `toml:"webhook" comment:"An address such as Slack's, which is posted all that is mailed. Only administrators see it."`
}

// NoSendmail keeps a site from using the sendmail that its machines have.
const NoSendmail = "none"

// Mails reports whether there may be a way to send mail.
func (m Mail) Mails() bool { return m.Server != "" || m.Sendmail != NoSendmail }

// Program returns the path of sendmail.
func (m Mail) Program() string { return cmp.Or(m.Sendmail, "/usr/sbin/sendmail") }

// Address returns the server's host and port: by default that for submission if there is an account, and otherwise 25.
func (m Mail) Address() (host, port string) {
	if host, port, err := net.SplitHostPort(m.Server); err == nil {
		return host, port
	}
	if m.User != "" {
		return m.Server, "587"
	}
	return m.Server, "25"
}

// Veiled returns the settings without their secrets.
func (m Mail) Veiled() Mail {
	if m.Password != "" {
		m.Password = "(hidden)"
	}
	if m.Webhook != "" {
		m.Webhook = "https://(hidden)"
	}
	return m
}

func (m Mail) check() error {
	host, port := m.Address()
	_, badPort := net.LookupPort("tcp", port)
	_, badFrom := mail.ParseAddress(m.From)
	_, badDomain := mail.ParseAddress("user@" + m.Domain)
	hook, badHook := url.Parse(m.Webhook)
	return cmp.Or(
		unless(m.Server == "" || host != "" && badPort == nil && !strings.ContainsAny(host, "/@ "), "mail.server must be HOST or HOST:PORT, not %q", m.Server),
		unless(m.From == "" || badFrom == nil, "mail.from must be an address, not %q", m.From),
		unless(m.Domain == "" || badDomain == nil, "mail.domain must be what follows the @, not %q", m.Domain),
		unless(m.Sendmail == "" || m.Sendmail == NoSendmail || filepath.IsAbs(m.Sendmail), "mail.sendmail must be a path from /, or none, not %q", m.Sendmail),
		unless(m.Webhook == "" || badHook == nil && (hook.Scheme == "https" || hook.Scheme == "http") && hook.Host != "", "mail.webhook must begin with https:// or http://"))
}
