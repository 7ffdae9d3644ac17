package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"sitebox/internal/getopt"
)

// MaxTOML bounds a settings file, in bytes.
const MaxTOML = 1 << 20

// DecodeTOML reads a document over what v, a pointer to a struct, already holds.
// An error names the line and, for an unknown key, the one that was probably meant.
func DecodeTOML(data []byte, v any) error {
	if len(data) > MaxTOML {
		return fmt.Errorf("it is over the limit of %d kB for a settings file", MaxTOML>>10)
	}
	text := Decode(data)
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		key := first.Key()[len(first.Key())-1]
		switch near := getopt.Nearest(key, keys(reflect.TypeOf(v).Elem())); near {
		case "":
			return fmt.Errorf("line %d: there is no setting %q", line, key)
		case key:
			return fmt.Errorf("line %d: %s does not belong in this section", line, key)
		default:
			return fmt.Errorf("line %d: there is no setting %q: did you mean %s?", line, key, near)
		}
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		number, _ := malformed.Position()
		lines := strings.Split(string(text), "\n")
		line := strings.TrimSpace(lines[min(max(number, 1), len(lines))-1])
		return fmt.Errorf("line %d, %.60q: %s", number, line, plainly(malformed, line))
	}
	return err
}

// plainly puts the decoder's complaint in terms of the document, and not of the program.
func plainly(err error, line string) string {
	if strings.ContainsAny(line, "“”‘’\u00a0") {
		return `it has curly quotes or no-break spaces: type plain ones`
	}
	if strings.Contains(line, "\r") {
		return "its lines end in carriage returns alone: save it with Unix or Windows line ends"
	}
	complaint := strings.TrimPrefix(err.Error(), "toml: ")
	if m := regexp.MustCompile(`^cannot decode TOML (\w+) into .* of type (\S+)$`).FindStringSubmatch(complaint); m != nil {
		switch kind := m[2]; {
		case strings.HasPrefix(kind, "[]"):
			return `the value must be a list, such as ["a", "b"]`
		case strings.HasPrefix(kind, "int"):
			return "the value must be a whole number, without quotes"
		case kind == "bool":
			return "the value must be true or false, without quotes"
		}
		return "the value must be in quotes"
	}
	return complaint
}

// keys lists the TOML keys of a struct and of those within it.
func keys(t reflect.Type) (names []string) {
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" {
			names = append(append(names, name), keys(field.Type)...)
		}
	}
	return names
}
