package roster

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const clean = "username,name,email\nzoe,Zoë Müller,z@uni.example\nobrien,Pat O'Brien,p@uni.example\n"

func people(t *testing.T, text, column string) (all []string) {
	t.Helper()
	roster, err := Parse([]byte(text), column)
	if err != nil {
		t.Errorf("%q: %v", text, err)
	}
	for _, e := range roster.Entries {
		all = append(all, strings.TrimSpace(e.Name+" "+e.FullName))
	}
	return all
}

func TestExportsGiveTheSamePeople(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	windows, _ := charmap.Windows1252.NewEncoder().String(clean)
	want := []string{"zoe Zoë Müller", "obrien Pat O'Brien"}
	for _, text := range []string{
		clean, utf16, windows, "\ufeff" + clean, strings.TrimSpace(clean), clean + clean, clean + "Total,2,\n",
		strings.ReplaceAll(clean, ",", ";"), strings.ReplaceAll(clean, ",", " | "),
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "\n", ",,\n,,,,\n\n"), "," + strings.ReplaceAll(clean, "\n", "\n,"),
		"sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"Physics 101, \"spring\"; room 4\n\nTeacher:,Dr Li\n" + clean,
		"Email,staff@uni.example\n" + clean,
		"Student,ID,SIS User ID,SIS Login ID\n    Points Possible,,,\n\"Müller, Zoë\",1,2,ZOE\n\"O'Brien, Pat\",3,4,obrien@uni.example\n",
		"First name,Surname,E-Mail Address\nZoë,Müller,zoe@uni.example\nPat,O'Brien,obrien@uni.example\n",
		"Vorname;Name;Benutzername;Notiz\nZoë;Müller;\"zoe\u00a0\";\"a; b\nc\"\nPat;O'Brien;=\"obrien\";\n",
	} {
		if got := people(t, text, ""); !slices.Equal(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestTheColumnIsTheOnlyOneOrIsNamed(t *testing.T) {
	for _, c := range []struct{ text, column string }{
		{"zoe\n\nobrien\n", ""}, {"# the class\nzoe@uni.example\nobrien@uni.example\n", ""}, {"Login\nzoe\nobrien\n", ""},
		{"name\nzoe\nobrien\n", ""}, {"Physics 101\n\nGroup;Name;Password\nA;zoe;x\nB;obrien;y\n", ""},
		{"1;zoe\n2;obrien\n", "2"}, {"email,Handle\na@b,zoe\nc@d,obrien\n", "handle"}, {"email,Handle\na@b,zoe\nc@d,obrien\n", "2"},
	} {
		if got := people(t, c.text, c.column); !slices.Equal(got, []string{"zoe", "obrien"}) {
			t.Errorf("%q gives %q", c.text, got)
		}
	}
}

func TestWhatIsAmbiguousIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "nobody",
		"username\n":                          "nobody",
		"PK\x03\x04":                          "CSV UTF-8",
		"zoe,Zoë\npat,Pat\n":                  "--column",
		"Students\nzoe\n":                     "could be a head or a user",
		"name\nZoe\n":                         "--column",
		"login,username\na,b\n":               "seem to hold the same",
		"login,name\nzoe,Müller, Zoë\n":       "line 2: it has 3 cells",
		"login,name\nzoe,\"Zoë\npat,Pat\n":    "line 2: a quote",
		"login,name\nzoe,Zoë\n,Pat\n":         "line 3: there is nothing in",
		"login,name\nzoe,Zoë\nzoe,Other\n":    "line 3: zoe is on line 2 too",
		"login,uid\nzoe,7.0E+4\n":             "line 2: the uid",
		"login\n-o\nzoë\n":                    "line 3: \"zoë\" cannot",
		"email\nli@a.example\nli@b.example\n": "line 3: li is on line 2 too",
	} {
		if _, err := Parse([]byte(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNoTextYieldsWhatWouldBreakAnAccountFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"zoe", "a b", ",", ",", ";", "\t", "\"", "\n", "\n", "\r", ":", "@", "\xfc", "\x1b", "name", "login", "#", "=\""}
	var read int
	for range 3000 {
		text := "login,name\n"
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		roster, err := Parse([]byte(text), "")
		if err != nil {
			continue
		}
		for _, e := range roster.Entries {
			if read++; strings.ContainsAny(e.Name+e.FullName, ":,\n\r\x1b") {
				t.Errorf("%q gives %+v", text, e)
			}
		}
	}
	if read == 0 {
		t.Error("no text was read")
	}
}
