package user

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"sitebox/internal/api"
	"sitebox/internal/textfile"
)

// maxPassword is as many bytes as bcrypt heeds.
const maxPassword = 72

// readKeys takes a file's path, or keys.
func readKeys(value string) ([]string, error) {
	if _, err := os.Stat(value); err != nil && strings.Contains(value, " AAAA") {
		return parseKeys([]byte(value))
	}
	data, err := readFile(value, api.MaxKeyText)
	if err == nil && len(data) > api.MaxKeyText {
		err = fmt.Errorf("it is larger than %d kB", api.MaxKeyText>>10)
	}
	if err != nil {
		return nil, fmt.Errorf("%.200s: %w", value, err)
	}
	return parseKeys(textfile.Decode(data))
}

// parseKeys returns lines for authorized_keys. Its errors quote nothing, since what is no public key may be a secret.
func parseKeys(text []byte) (keys []string, err error) {
	if bytes.Contains(text, []byte("PRIVATE KEY")) || bytes.HasPrefix(text, []byte("PuTTY-User-Key")) {
		return nil, errors.New("that is a private key, which its owner must keep: give the public one, whose file ends in .pub")
	}
	malformed := errors.New("that is not a public SSH key on one line, as in a .pub file (`ssh-keygen -i` converts PuTTY's)")
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.Join(strings.Fields(line), " "); line == "" || line[0] == '#' {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return nil, malformed
		}
		keys = append(keys, strings.ToValidUTF8(line, "?"))
	}
	if len(keys) == 0 {
		return nil, malformed
	}
	return keys, nil
}

func readPassword() (string, error) {
	if !term.IsTerminal(0) {
		data, err := readFile("-", 1<<10)
		password := strings.TrimRight(string(textfile.Decode(data)), "\r\n")
		return password, errors.Join(err, checkPassword(password))
	}
	// In raw mode, Ctrl-C and Ctrl-D end the prompt, and so cannot leave the terminal without its echo.
	cooked, err := term.MakeRaw(0)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(0, cooked) }() // the terminal may have gone
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "")
	var typed [2]string
	for i, prompt := range []string{"First password: ", "Once more: "} {
		if typed[i], err = terminal.ReadPassword(prompt); err != nil {
			fmt.Fprint(os.Stderr, "\r\n")
			return "", errors.New("no password was given, and nothing was changed")
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two differ, and nothing was changed")
	}
	return typed[0], checkPassword(typed[0])
}

func checkPassword(password string) error {
	if password == "" || len(password) > maxPassword || strings.ContainsFunc(password, unicode.IsControl) {
		return fmt.Errorf("a password must be one line of 1 to %d bytes", maxPassword)
	}
	return nil
}

// inventPassword returns 60 random bits that can be read out, such as "k4mz-7qwe-xc2n".
func inventPassword() string {
	text := strings.NewReplacer("l", "8", "o", "9").Replace(strings.ToLower(rand.Text()))
	return text[:4] + "-" + text[4:8] + "-" + text[8:12]
}

// hashPassword writes bcrypt's result under the prefix that libxcrypt prefers. The two differ only for passwords far beyond maxPassword.
func hashPassword(password string) (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	return strings.Replace(string(hash), "$2a$", "$2b$", 1), err
}
