package state

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sitebox/internal/api"
)

// storedFields lists each field of t, and of the types within it, under the name by which CBOR knows it.
func storedFields(t reflect.Type, seen map[reflect.Type]bool) (lines []string) {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || seen[t] {
		return nil
	}
	seen[t] = true
	_, positional := t.FieldByName("_")
	for field := range t.Fields() {
		if !field.IsExported() && !field.Anonymous {
			continue
		}
		key, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
		if positional {
			key = fmt.Sprint("#", field.Index[0])
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", t, cmp.Or(key, field.Name), field.Type))
		lines = append(lines, storedFields(field.Type, seen)...)
	}
	return lines
}

// What a release has stored must open in every later one, so a stored field keeps its name and type.
func TestStoredFieldsAreOnlyEverAdded(t *testing.T) {
	const path = "testdata/stored.list"
	seen := map[reflect.Type]bool{}
	var now []string
	for _, root := range []any{Command{}, head{}, record{}, api.Charter{}, api.Context{}} {
		now = append(now, storedFields(reflect.TypeOf(root), seen)...)
	}
	slices.Sort(now)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for line := range strings.Lines(string(text)) {
		if listed = append(listed, strings.TrimSpace(line)); !slices.Contains(now, strings.TrimSpace(line)) {
			t.Fatalf("this is stored, and has gone or changed: %s", line)
		}
	}
	if *rewrite {
		err = os.WriteFile(path, []byte(strings.Join(now, "\n")+"\n"), 0o644)
	} else if !slices.Equal(listed, now) {
		t.Errorf("there are new fields: add them to %s with -rewrite", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
