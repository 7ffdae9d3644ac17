package tcl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

func arrayCommand(name string) Command {
	switch name {
	case "exists":
		return Takes(1, 1, "array exists arrayName", func(in *Interp, args []string) (string, error) {
			return Bool(in.array(args[0]) != nil), nil
		})
	case "size":
		return Takes(1, 1, "array size arrayName", func(in *Interp, args []string) (string, error) {
			return strconv.Itoa(len(in.array(args[0]))), nil
		})
	case "set":
		return Takes(2, 2, "array set arrayName list", arraySet)
	case "names", "get", "unset":
		return Takes(1, 2, "array "+name+" arrayName ?pattern?", func(in *Interp, args []string) (string, error) {
			return arrayVisit(in, name, args), nil
		})
	}
	return nil
}

func arraySet(in *Interp, args []string) (string, error) {
	items, err := SplitList(args[1])
	if err != nil {
		return "", err
	} else if len(items)%2 == 1 {
		return "", errors.New("list must have an even number of elements")
	}
	v, _ := in.variable(in.frame, args[0], true)
	if v == nil || v.isScalar {
		return "", fmt.Errorf("can't set %q: variable isn't array", args[0])
	} else if v.elements == nil {
		v.elements = variables{}
	}
	for pair := range slices.Chunk(items, 2) {
		*v.elements.find(pair[0], true) = variable{value: pair[1], isScalar: true}
	}
	return "", nil
}

// arrayVisit lists or removes the elements that match a pattern, in the order of their names.
func arrayVisit(in *Interp, verb string, args []string) string {
	values := in.array(args[0])
	if verb == "unset" && len(args) == 1 && values != nil {
		_, _ = cmdUnset(in, []string{"--", args[0]})
		return ""
	}
	var items []string
	for _, key := range in.matching(slices.Sorted(maps.Keys(values)), Arg(args, 1, "*")) {
		switch verb {
		case "names":
			items = append(items, key)
		case "get":
			items = append(items, key, values[key])
		default:
			_, _ = cmdUnset(in, []string{"--", args[0] + "(" + key + ")"})
		}
	}
	return List(items...)
}

// dict is a dictionary's pairs, in the order in which their keys came.
type dict struct {
	keys   []string
	values map[string]string
}

func newDict(items []string) (*dict, error) {
	if len(items)%2 == 1 {
		return nil, errors.New("missing value to go with key")
	}
	d := &dict{values: map[string]string{}}
	for pair := range slices.Chunk(items, 2) {
		d.put(pair[0], pair[1])
	}
	return d, nil
}

func splitDict(text string) (*dict, error) {
	items, err := SplitList(text)
	if err != nil {
		return nil, err
	}
	return newDict(items)
}

func (d *dict) put(key, value string) {
	if _, has := d.values[key]; !has {
		d.keys = append(d.keys, key)
	}
	d.values[key] = value
}

func (d *dict) String() string {
	var items []string
	for _, key := range d.keys {
		if value, has := d.values[key]; has {
			items = append(items, key, value)
		}
	}
	return List(items...)
}

func dictCommand(name string) Command {
	switch name {
	case "create":
		return func(_ *Interp, args []string) (string, error) { return dictOf(List(args...)) }
	case "merge":
		return func(_ *Interp, args []string) (string, error) { return dictOf(concat(args)) }
	case "get":
		return Takes(1, Many, "dict get dictionary ?key ...?", dictGet)
	case "exists":
		return Takes(2, Many, "dict exists dictionary key ?key ...?", func(in *Interp, args []string) (string, error) {
			_, err := dictGet(in, args)
			return Bool(err == nil), nil
		})
	case "size", "keys", "values":
		return Takes(1, 2, "dict "+name+" dictionary ?pattern?", func(in *Interp, args []string) (string, error) {
			return dictList(in, name, args)
		})
	case "for":
		return Takes(3, 3, "dict for {keyVarName valueVarName} dictionary script", func(in *Interp, args []string) (string, error) {
			pairs, err := dictOf(args[1])
			if err != nil {
				return "", err
			}
			return in.Call("foreach", args[0], pairs, args[2])
		})
	case "set":
		return Takes(3, Many, "dict set dictVarName key ?key ...? value", func(in *Interp, args []string) (string, error) {
			return dictEdit(in, args[0], args[1:len(args)-1], func(d *dict, key string) error { d.put(key, args[len(args)-1]); return nil })
		})
	case "unset":
		return Takes(2, Many, "dict unset dictVarName key ?key ...?", func(in *Interp, args []string) (string, error) {
			return dictEdit(in, args[0], args[1:], func(d *dict, key string) error { delete(d.values, key); return nil })
		})
	case "lappend":
		return Takes(2, Many, "dict lappend dictVarName key ?value ...?", func(in *Interp, args []string) (string, error) {
			return dictEdit(in, args[0], args[1:2], func(d *dict, key string) error { d.put(key, appendItems(d.values[key], args[2:])); return nil })
		})
	case "incr":
		return Takes(2, 3, "dict incr dictVarName key ?increment?", func(in *Interp, args []string) (string, error) {
			return dictEdit(in, args[0], args[1:2], func(d *dict, key string) error {
				sum, err := increment(d.values[key], Arg(args, 2, "1"))
				d.put(key, sum)
				return err
			})
		})
	}
	return nil
}

// dictOf returns text with each key once.
func dictOf(text string) (string, error) {
	d, err := splitDict(text)
	if err != nil {
		return "", err
	}
	return d.String(), nil
}

func dictGet(in *Interp, args []string) (string, error) {
	text := args[0]
	if len(args) == 1 {
		return dictOf(text)
	}
	for _, key := range args[1:] {
		d, err := splitDict(text)
		if err = errors.Join(err, in.spend(len(text))); err != nil {
			return "", err
		}
		var has bool
		if text, has = d.values[key]; !has {
			return "", fmt.Errorf("key %q not known in dictionary", key)
		}
	}
	return text, nil
}

func dictList(in *Interp, what string, args []string) (string, error) {
	d, err := splitDict(args[0])
	if err != nil {
		return "", err
	}
	switch what {
	case "size":
		return strconv.Itoa(len(d.keys)), nil
	case "values":
		for i, key := range d.keys {
			d.keys[i] = d.values[key]
		}
	}
	return List(in.matching(d.keys, Arg(args, 1, "*"))...), nil
}

// dictEdit changes the dictionary that all but the last of keys lead to, within a variable.
func dictEdit(in *Interp, name string, keys []string, edit func(d *dict, key string) error) (string, error) {
	if len(keys) > maxNesting {
		return "", fmt.Errorf("dictionaries are nested more than %d deep", maxNesting)
	}
	var descend func(text string, keys []string) (string, error)
	descend = func(text string, keys []string) (string, error) {
		d, err := splitDict(text)
		if err != nil {
			return "", err
		}
		if len(keys) == 1 {
			err = edit(d, keys[0])
		} else if text, err = descend(d.values[keys[0]], keys[1:]); err == nil {
			d.put(keys[0], text)
		}
		text = d.String()
		return text, errors.Join(err, checkSize(len(text)))
	}
	return in.update(name, func(old string) (string, error) { return descend(old, keys) })
}
