package request

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// Resources is a table of what -l, or the like, may name. Its rows are options with no hyphens.
type Resources []getopt.Option

// Set applies NAME=VALUE, or NAME alone, and reports whether the table has that name.
func (table Resources) Set(term string) (known bool, err error) {
	name, value, _ := strings.Cut(term, "=")
	i := slices.IndexFunc(table, func(o getopt.Option) bool { return slices.Contains(o.Names, strings.ToLower(name)) })
	switch {
	case i < 0:
		return false, nil
	case table[i].Support == getopt.Refused:
		return true, fmt.Errorf("%s is not supported: %s", name, table[i].Help)
	}
	if err := table[i].Set(value); err != nil {
		return true, fmt.Errorf("%s: %w", name, err)
	}
	return true, nil
}

// Unknown returns the refusal of a term that the table lacks.
func (table Resources) Unknown(what, term string) error {
	name, _, _ := strings.Cut(term, "=")
	var names []string
	for _, o := range table {
		names = append(names, o.Names...)
	}
	advice := "`qsub --help` lists them"
	if near := getopt.Nearest(name, names); near != "" {
		advice = "did you mean " + near + "?"
	}
	return fmt.Errorf("unknown %s %.40q: %s", what, name, advice)
}

// Section lists the table for help.
func (table Resources) Section(title string) console.Section {
	section := console.Section{Title: title}
	for _, o := range table {
		prefix := []string{getopt.Honoured: "", getopt.Meaningless: "no meaning here: ", getopt.Refused: "refused: "}[o.Support]
		section.Add(strings.TrimSuffix(strings.Join(o.Names, ", ")+"="+o.Arg, "="), prefix+o.Help)
	}
	return section
}

// SetResources applies terms from a table. The site's licences and its nodes' features are resources too: matlab=2, intel=true.
func (r *Request) SetResources(table Resources, terms []string) error {
	for _, term := range terms {
		known, err := table.Set(term)
		if !known {
			known, err = r.setSiteResource(term)
		}
		if err == nil && !known {
			err = table.Unknown("resource", term)
		}
		if err := r.Excuse(err); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) setSiteResource(term string) (known bool, err error) {
	site, err := r.Site()
	if err != nil {
		return false, getopt.Verbatim(err)
	}
	name, value, valued := strings.Cut(term, "=")
	if _, licensed := site.Settings.Licenses[name]; licensed {
		count := 1
		if valued {
			err = getopt.Int(&count, 1)(value)
		}
		r.Spec.Need.Licenses = strings.TrimPrefix(fmt.Sprintf("%s,%s:%d", r.Spec.Need.Licenses, name, count), ",")
		return true, err
	}
	if !slices.ContainsFunc(site.Nodes, func(n api.NodeStatus) bool { return slices.Contains(n.Features, name) }) {
		return false, nil
	}
	if wanted, _ := jobopt.ParseYes(value); valued && !wanted {
		return true, fmt.Errorf("%s is a feature of some nodes, and can only be true", name)
	}
	return true, r.Require(name)
}

// Require adds a feature, or an expression over features, that the job's nodes must have.
func (r *Request) Require(feature string) error {
	if feature == "" {
		return errors.New("name a feature: `pbsnodes -a` lists them")
	}
	if strings.Contains(feature, "|") {
		feature = "(" + feature + ")"
	}
	if constraint := &r.Spec.Need.Constraint; !slices.Contains(strings.Split(*constraint, "&"), feature) {
		*constraint = strings.TrimPrefix(*constraint+"&"+feature, "&")
	}
	return nil
}
