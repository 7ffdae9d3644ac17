package pbs

import (
	"encoding/json"
	"fmt"
	"strings"

	"sitebox/cli/console"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/version"
)

// record is a job, a queue or a node in full.
type record struct {
	name       string
	attributes []attribute
}

// attribute has text or a number. A dot in its name makes it a member of an object in JSON.
type attribute struct {
	name  string
	value any
}

// add leaves out empty text, as PBS does what is not set.
func (r *record) add(name string, value any) { r.addIf(true, name, value) }

func (r *record) addIf(wanted bool, name string, value any) {
	if wanted && value != "" {
		r.attributes = append(r.attributes, attribute{name, value})
	}
}

func jsonOption(asked *bool) getopt.Option {
	return getopt.New("-F=json", "print the full records as JSON", func(format string) error {
		if *asked = strings.EqualFold(format, "json"); !*asked {
			return fmt.Errorf("%.40q is not json", format)
		}
		return nil
	})
}

// printRecords writes each record under a heading, and a blank line after it. No line is folded.
func printRecords(c *console.Console, heading, indent string, records []record) {
	for _, r := range records {
		c.Printf("%s%s\n", heading, console.Clean(r.name))
		for _, a := range r.attributes {
			line := fmt.Sprint(a.name, " = ", a.value)
			if variable, listed := strings.CutPrefix(a.name, "Variable_List."); listed {
				line = fmt.Sprint("Variable_List = ", variable, "=", a.value)
			}
			c.Printf("%s%s\n", indent, console.Clean(line))
		}
		c.Printf("\n")
	}
}

// printJSON writes the records by name, under key.
func printJSON(c *console.Console, site api.SiteInfo, key string, records []record) error {
	type object = map[string]any
	byName := object{}
	for _, r := range records {
		members := object{}
		for _, a := range r.attributes {
			outer, inner, nested := strings.Cut(a.name, ".")
			if !nested {
				members[outer] = a.value
				continue
			}
			if members[outer] == nil {
				members[outer] = object{}
			}
			members[outer].(object)[inner] = a.value
		}
		byName[r.name] = members
	}
	text, err := json.MarshalIndent(object{
		"timestamp": site.Now.Unix(), "pbs_version": "sitebox " + version.Number, "pbs_server": site.Settings.Cluster, key: byName,
	}, "", "    ")
	c.PrintFile(append(text, '\n'))
	return err
}

// column is a heading, with the least width of its cells. A negative width puts them on the left.
type column struct {
	head  string
	width int
}

// printTable writes rows under headings and a rule. Columns widen so that nothing is cut, and a row may have more cells than they.
func printTable(c *console.Console, columns []column, rows [][]string) {
	heads, rule := make([]string, len(columns)), make([]string, len(columns))
	widths := make([]int, len(columns))
	for i, col := range columns {
		widths[i] = max(col.width, -col.width, len(col.head))
		for _, row := range rows {
			row[i] = strings.ReplaceAll(console.Clean(row[i]), " ", "_") // programs split rows at spaces
			widths[i] = max(widths[i], len([]rune(row[i])))
		}
		heads[i], rule[i] = col.head, strings.Repeat("-", widths[i])
	}
	for _, row := range append([][]string{heads, rule}, rows...) {
		cells := make([]string, len(columns))
		for i, col := range columns {
			if cells[i] = fmt.Sprintf("%*s", widths[i], row[i]); col.width < 0 {
				cells[i] = fmt.Sprintf("%-*s", widths[i], row[i])
			}
		}
		c.Printf("%s%s\n", strings.TrimRight(strings.Join(cells, " "), " "), strings.Join(row[len(columns):], ""))
	}
}
