package settings

import (
	"cmp"
	"fmt"
	"regexp"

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
	if m := regexp.MustCompile(`(?m)^\s*(patience|\w+_(?:age|life|timeout|time|wait|ended))\s*=\s*([0-9_]*[1-9][0-9_]*)`).FindSubmatch(textfile.Decode(document)); m != nil {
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
