package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Sort orders rows by keys such as "P,-p": letters or names, each reversed by a minus. Equal
// rows keep their order. As Slurm does, it passes over an unknown key: rows are sorted whatever the error.
func (fs Fields[Row]) Sort(rows []Row, keys string) error {
	var orders []func(a, b int) int
	var problems []error
	for _, key := range strings.FieldsFunc(keys, func(r rune) bool { return r == ',' || r == ' ' }) {
		name := strings.TrimLeft(key, "+-%")
		f := fs.named(name)
		if len(name) == 1 {
			f = fs.lettered(name[0])
		}
		if f == nil {
			problems = append(problems, fmt.Errorf("Invalid sort specification: %.40s", key))
			continue
		}
		order := f.order(rows)
		if key[0] == '-' {
			orders = append(orders, func(a, b int) int { return order(b, a) })
		} else {
			orders = append(orders, order)
		}
	}
	places := make([]int, len(rows))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int {
		for _, order := range orders {
			if result := order(a, b); result != 0 {
				return result
			}
		}
		return cmp.Compare(a, b)
	})
	before := slices.Clone(rows)
	for i, place := range places {
		rows[i] = before[place]
	}
	return errors.Join(problems...)
}

// order compares rows by their positions, having worked out each one's value once.
func (f *Field[Row]) order(rows []Row) func(a, b int) int {
	if f.Rank != nil {
		return orderBy(rows, f.Rank, cmp.Compare)
	}
	if f.Compare != nil {
		return orderBy(rows, f.Text, f.Compare)
	}
	return orderBy(rows, f.Text, strings.Compare)
}

func orderBy[Row, Key any](rows []Row, key func(Row) Key, compare func(a, b Key) int) func(a, b int) int {
	keys := make([]Key, len(rows))
	for i, row := range rows {
		keys[i] = key(row)
	}
	return func(a, b int) int { return compare(keys[a], keys[b]) }
}
