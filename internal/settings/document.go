package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"sitebox/internal/textfile"
)

// Document returns the settings as TOML, each with a comment on what it does.
func (s *Settings) Document() []byte {
	document, err := toml.Marshal(s)
	if err != nil {
		panic(err) // the type has nothing that TOML cannot hold
	}
	return document
}

// Parse reads and checks a document. What it leaves out has its default, and the cluster keeps its name.
func Parse(document []byte, cluster string) (Settings, error) {
	s := Default(cluster)
	defaults := s.Partitions
	s.Partitions = nil
	if err := textfile.DecodeTOML(document, &s); err != nil {
		return s, err
	}
	// The decoder would store a bare number as nanoseconds.
	bare := regexp.MustCompile(`(?m)^\s*(?:\w+\.)?(` + strings.Join(spanKeys(reflect.TypeFor[Settings]()), "|") + `)\s*=\s*([0-9_]*[1-9][0-9_]*)`)
	if m := bare.FindSubmatch(textfile.Decode(document)); m != nil {
		return s, fmt.Errorf(`%s = %s has no unit: write it like "%[2]ss", "%[2]sm", "%[2]sh" or "%[2]sd"`, m[1], m[2])
	}
	if s.Partitions == nil {
		s.Partitions = defaults
	}
	for i := range s.Partitions {
		p := &s.Partitions[i]
		p.Nodes, p.State = cmp.Or(p.Nodes, AllNodes), cmp.Or(p.State, Up)
	}
	return s, s.Check()
}

// spanKeys lists the keys, in any table within t, that hold a length of time.
func spanKeys(t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("toml"), ","); field.Type == reflect.TypeFor[Span]() {
			keys = append(keys, key)
		}
		keys = append(keys, spanKeys(field.Type)...)
	}
	return keys
}
