package mail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// maxPost is the most characters of a message that the strictest chat service takes.
const maxPost = 1900

// Webhook posts a message as {"text": ...}. It goes in a block of code, where no mention or markup has any effect.
func Webhook(ctx context.Context, address string, m Message) error {
	text := fmt.Sprintf("%.*s", maxPost, m.User+": "+m.Subject+"\n\n"+m.Text)
	text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'").Replace(strings.TrimSpace(text))
	body, err := json.Marshal(map[string]string{"text": "```\n" + text + "\n```"})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("mail.webhook is not an address")
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // the address is a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < 300 {
		return nil
	}
	err = fmt.Errorf("the webhook answers %s", response.Status)
	if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusRequestEntityTooLarge {
		return Refuse(err)
	}
	return err
}
