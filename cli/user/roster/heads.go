package roster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// field is what a column holds.
type field int

const (
	unknown field = iota
	login
	// id and email give the user's name where there is no login.
	id
	email
	fullName
	givenName
	familyName
	keys
	password
	uid
)

// fieldOf knows the heads that learning platforms write, and those that people type in a few languages.
func fieldOf(head string) field {
	for _, known := range []struct {
		field
		heads string
	}{
		{login, "username user login loginname loginid sisloginid netid account accountname unixname unixusername " +
			"benutzername benutzer anmeldename kennung nutzername identifiant nomdutilisateur usuario nombredeusuario nomedeusuário usuário gebruikersnaam"},
		{id, "userid"},
		{email, "email emailaddress mail emailadresse adresseemail adressedecourriel courriel correo correoelectrónico direccióndecorreo emailadres"},
		{fullName, "name fullname realname displayname student studentname gecos nom nomcomplet nombrecompleto naam"},
		{givenName, "firstname first givenname forename vorname prénom nombre voornaam"},
		{familyName, "lastname last surname familyname nachname nomdefamille apellido apellidos achternaam"},
		{keys, "key keys sshkey sshkeys publickey pubkey sshpublickey sshpubkey publicsshkey authorizedkeys"},
		{password, "password firstpassword initialpassword passwort kennwort motdepasse contraseña senha wachtwoord"},
		{uid, "uid uidnumber"},
	} {
		if slices.Contains(strings.Fields(known.heads), fold(head)) {
			return known.field
		}
	}
	return unknown
}

// fold drops case and all but letters and digits, so that "E-Mail Address" is "emailaddress".
func fold(head string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, head[:min(len(head), 200)])
}

// columns is what a row of heads says.
type columns struct {
	heads row
	at    map[field]int
	width int
	// source says which column has the users' names.
	source string
	// score is zero unless the row is one of heads, and higher the more of them are known.
	score int
}

// readHeads takes a row for the heads. The column that was asked for, by head or number, has the users' names.
func readHeads(r row, asked string) (columns, error) {
	c := columns{heads: r, at: map[field]int{}, width: r.width}
	number, _ := strconv.Atoi(asked)
	var twins error
	for i, head := range r.cells {
		f, named := fieldOf(head), asked != "" && number == 0 && fold(head) == fold(asked)
		if f != unknown || named {
			c.score += 2
		}
		if named || i+1 == number {
			f = login
		} else if asked != "" && (f == login || f == id || f == email) {
			f = unknown
		}
		if first, again := c.at[f]; again && (f == login || f >= keys) {
			twins = fmt.Errorf("line %d: the columns %.40q and %.40q seem to hold the same: delete one, or pick the one with users' names with --column",
				r.line, r.cells[first], head)
		} else if !again && f != unknown {
			c.at[f] = i
		}
	}
	for _, f := range []field{login, id, email} {
		if at, ok := c.at[f]; ok && c.score > 0 && !strings.ContainsAny(r.cells[at], separators+"@") {
			c.at[login], c.source = at, fmt.Sprintf("the column %.40q", r.cells[at])
			if len(r.cells) > 1 { // of two readings of one line, the one that parts it
				c.score++
			}
			return c, twins
		}
	}
	return columns{}, nil
}
