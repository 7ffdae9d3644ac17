// Package slurmjson writes jobs, nodes and partitions in the JSON of Slurm 23.11
// (its data parser v0.0.40), leaving out the members that have no meaning here.
package slurmjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/units"
)

const parser = "v0.0.40"

// Object is a JSON object.
type Object = map[string]any

// Options returns --json, and refuses --yaml.
func Options(wanted *bool) []getopt.Option {
	return []getopt.Option{
		getopt.New("--json[=PARSER]", "print JSON, as the data parser "+parser+" does", func(value string) error {
			if *wanted = true; value != "" && value != "latest" && strings.TrimPrefix(value, "data_parser/") != parser {
				return fmt.Errorf("%.40q is not here: the only parser is %s", value, parser)
			}
			return nil
		}),
		getopt.Refuse("--yaml[=PARSER]", "use --json, which YAML readers accept"),
	}
}

// Each converts a list. Its result is never null.
func Each[T any](items []T, convert func(T) Object) []Object {
	objects := make([]Object, len(items))
	for i, item := range items {
		objects[i] = convert(item)
	}
	return objects
}

// Print writes a document that has objects under key.
func Print(c *console.Console, cluster, key string, objects []Object) error {
	release := strings.Split(api.SlurmVersion, ".")
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(Object{
		key: objects, "errors": []string{}, "warnings": []string{},
		"meta": Object{
			"plugin": Object{"data_parser": "data_parser/" + parser},
			"slurm": Object{
				"cluster": cluster, "release": api.SlurmVersion,
				"version": Object{"major": release[0], "minor": release[1], "micro": release[2]},
			},
		},
	})
	if err != nil {
		return err
	}
	for _, r := range text.String() {
		if r != '\n' && console.Unsafe(r) { // the encoder escapes only the lowest controls
			c.Printf(`\u%04x`, r)
		} else {
			_, _ = c.Out.WriteRune(r) // the console reports a failure when it flushes
		}
	}
	return nil
}

// number is Slurm's wrapping for a value that may be unset or infinite.
type number struct {
	Set      bool  `json:"set"`
	Infinite bool  `json:"infinite"`
	Number   int64 `json:"number"`
}

type integer interface {
	~int | ~int64 | ~uint32 | ~uint64
}

func set[N integer](n N) number { return number{Set: true, Number: int64(n)} }

// optional is unset for zero.
func optional[N integer](n N) number { return number{Set: n != 0, Number: int64(n)} }

// bound is infinite for zero.
func bound(n int) number { return number{Set: n != 0, Infinite: n == 0, Number: int64(n)} }

func instant(t api.Time) number { return set(t.Unix()) }

func minutes(d time.Duration) number {
	if d == units.Unlimited {
		return number{Infinite: true}
	}
	return optional(d / time.Minute)
}

// list is never null.
func list(words []string) []string { return append([]string{}, words...) }
