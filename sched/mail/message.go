package mail

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime/quotedprintable"
	netmail "net/mail"
	"os"
	"strings"
	"time"
	"unicode"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

// Refusal is a failure that is the letter's own, so that others may still get through.
type Refusal struct {
	error
	// Final means that there is no use in trying again.
	Final bool
}

// Refuse marks an error as final.
func Refuse(err error) error { return Refusal{err, true} }

// Envelope is a message as a mail system takes it.
type Envelope struct {
	From string
	To   []string
	Data []byte
}

// Seal addresses a message, and writes it with its headers.
func Seal(m Message, config settings.Mail) (Envelope, error) {
	to, err := api.Recipients(m.To)
	if err != nil {
		return Envelope{}, Refuse(err)
	}
	for i, address := range to {
		if config.Domain != "" && !strings.Contains(address, "@") {
			to[i] += "@" + config.Domain
		}
	}
	from, err := netmail.ParseAddress(config.From)
	if err != nil { // none is set
		from = &netmail.Address{Name: "sitebox", Address: "sitebox@" + cmp.Or(config.Domain, hostName())}
	}
	var data bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()}, {"To", strings.Join(to, ",\r\n ")}, {"Subject", encode(m.Subject)},
		{"Date", m.Date.Format(time.RFC1123Z)}, {"Message-ID", "<" + m.ID + ">"}, {"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"}, {"Content-Type", "text/plain; charset=utf-8"}, {"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&data, "%s: %s\r\n", header[0], header[1])
	}
	data.WriteString("\r\n")
	text := quotedprintable.NewWriter(&data)
	_, _ = text.Write([]byte(m.Text)) // a buffer takes all
	return Envelope{From: from.Address, To: to, Data: data.Bytes()}, text.Close()
}

func hostName() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// encode writes a header's text as encoded words, unless it is plain. Package
// mime would pass over ASCII that only looks encoded, which readers would then decode.
func encode(text string) string {
	if !strings.Contains(text, "=?") && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }) {
		return text
	}
	const wordSize = 36 // bytes, and one more character, to stay within a line
	var words []string
	for text != "" {
		end := len(text)
		for i := range text {
			if i >= wordSize {
				end = i
				break
			}
		}
		words, text = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(text[:end]))+"?="), text[end:]
	}
	return strings.Join(words, "\r\n ")
}
