package mail

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/smtp"
	"net/textproto"
	"slices"
	"strings"

	"sitebox/internal/settings"
)

// tlsPort is the one on which TLS comes before any SMTP.
const tlsPort = "465"

// SMTP hands an envelope to the site's server.
func SMTP(ctx context.Context, config settings.Mail, e Envelope) error {
	host, port := config.Address()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, err := greet(conn, config)
	if err == nil {
		err = client.Mail(e.From)
	}
	if err == nil {
		err = asRefusal(transfer(client, e))
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s does not answer in time", config.Server)
	} else if err == nil {
		_ = client.Quit() // it has the letter
	}
	return err
}

// greet uses TLS wherever it is offered. The certificate must be good if there is a password
// to send. Otherwise any will do, as between mail servers: the other choice is no TLS at all.
func greet(conn net.Conn, config settings.Mail) (*smtp.Client, error) {
	host, port := config.Address()
	secure := &tls.Config{ServerName: host, InsecureSkipVerify: config.User == ""}
	if port == tlsPort {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, host)
	if err == nil {
		err = client.Hello(hostName())
	}
	if err != nil {
		return nil, err
	}
	if offered, _ := client.Extension("STARTTLS"); offered && port != tlsPort {
		if err := client.StartTLS(secure); err != nil {
			return nil, err
		}
	}
	if config.User == "" {
		return client, nil
	}
	return client, client.Auth(&login{config: config})
}

// login authenticates by PLAIN or, for the servers that have nothing else, by LOGIN.
type login struct {
	config  settings.Mail
	answers []string
}

func (l *login) Start(server *smtp.ServerInfo) (string, []byte, error) {
	switch {
	case !server.TLS:
		return "", nil, errors.New("the server offers no TLS, so the password is not sent: try port 587 or 465")
	case slices.Contains(server.Auth, "PLAIN"):
		return "PLAIN", []byte("\x00" + l.config.User + "\x00" + l.config.Password), nil
	case slices.Contains(server.Auth, "LOGIN"):
		l.answers = []string{l.config.User, l.config.Password}
		return "LOGIN", nil, nil
	}
	return "", nil, fmt.Errorf("the server takes no password (it offers %q): clear mail.user", strings.Join(server.Auth, " "))
}

func (l *login) Next(_ []byte, more bool) (answer []byte, err error) {
	if more && len(l.answers) > 0 {
		answer, l.answers = []byte(l.answers[0]), l.answers[1:]
	}
	return answer, nil
}

// transfer sends to those of the recipients that are not refused for good.
func transfer(client *smtp.Client, e Envelope) error {
	refused := 0
	for _, address := range e.To {
		err := client.Rcpt(address)
		if r, ok := errors.AsType[Refusal](asRefusal(err)); ok && r.Final && refused+1 < len(e.To) {
			refused++
		} else if err != nil {
			return fmt.Errorf("for %s: %w", address, err)
		}
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write(e.Data); err != nil {
		return err
	}
	return data.Close()
}

// asRefusal marks the server's answers about one letter. A demand to log in is about them all.
func asRefusal(err error) error {
	const closing, needsLogin = 421, 530
	if answer, ok := errors.AsType[*textproto.Error](err); ok && answer.Code != closing && answer.Code != needsLogin {
		return Refusal{err, answer.Code >= 500}
	}
	return err
}
