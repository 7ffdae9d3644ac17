package api

import (
	"fmt"
	"strings"

	"sitebox/internal/wire"
)

// The calls about mail, answered by the scheduler.
const (
	// Notify queues a notice. Only agents may call it. It needs a key, and is dropped if the site has no way to send it.
	Notify wire.Method[Notice, wire.None] = "mail.notify"
	// MailStatus is for administrators.
	MailStatus wire.Method[wire.None, []Channel] = "mail.status"
	// TryMail sends a trial to an address and to the webhook at once, past the queue. It is for administrators.
	TryMail wire.Method[string, []Channel] = "mail.try"
)

// Notice is a message for a user that is not about one job.
type Notice struct {
	To, Subject, Text string
}

// Channel is one way by which letters leave.
type Channel struct {
	// Name is "mail" or "webhook", and Route says where it leads, if it does.
	Name, Route string
	Waiting     int
	// Trouble is the last failure, if nothing has been sent since.
	Trouble string
}

// MaxRecipients bounds the addresses of one job.
const MaxRecipients = 16

// Recipients reads the value of --mail-user: names and addresses, parted by commas or
// spaces. It allows nothing that a header, a mail program or its options could take for more.
func Recipients(list string) ([]string, error) {
	plain := func(c rune) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_'
	}
	odd := func(c rune) bool { return !plain(c) && !strings.ContainsRune(".-+'=", c) }
	all := strings.FieldsFunc(list, func(c rune) bool { return strings.ContainsRune(",; \t", c) })
	for i, address := range all {
		if inner, ok := strings.CutPrefix(address, "<"); ok {
			address = strings.TrimSuffix(inner, ">")
		}
		name, domain, at := strings.Cut(address, "@")
		if name == "" || !plain(rune(name[0])) || at && domain == "" || len(address) > 254 || strings.ContainsFunc(name+domain, odd) {
			return nil, fmt.Errorf("%.60q is not a user's name or a mail address", address)
		}
		all[i] = address
	}
	if len(all) > MaxRecipients {
		return nil, fmt.Errorf("mail can go to %d addresses at most", MaxRecipients)
	}
	return all, nil
}
