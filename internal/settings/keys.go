package settings

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/getopt"
)

const licensePrefix = "licenses."

// Get returns one setting, by a key such as "kill_wait", "licenses.matlab" or "partition.main.max_time".
func (s *Settings) Get(key string) (string, error) {
	if name, ok := strings.CutPrefix(key, licensePrefix); ok {
		return strconv.Itoa(s.Licenses[name]), nil
	}
	field, err := s.field(key)
	if err != nil {
		return "", err
	}
	if list, ok := field.Interface().([]string); ok {
		return strings.Join(list, ","), nil
	}
	if rank, ok := field.Interface().(*int); ok {
		return strconv.Itoa(orOne(rank)), nil
	}
	return fmt.Sprint(field.Interface()), nil
}

// Set changes one setting, and checks them all. A list is given with commas.
func (s *Settings) Set(key, value string) error {
	s.Partitions = slices.Clone(s.Partitions)
	if name, ok := strings.CutPrefix(key, licensePrefix); ok {
		return s.setLicense(name, value)
	}
	field, err := s.field(key)
	if err != nil {
		return err
	}
	switch target := field.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(value))
	case *[]string:
		*target = getopt.Split(value)
	case *bool:
		err = s.setSwitch(target, value)
	case **int:
		*target = new(int)
		err = getopt.Int(*target, 0)(value)
	case *int, *int64:
		var n int
		err = getopt.Int(&n, 0)(value)
		field.SetInt(int64(n))
	default:
		field.SetString(value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return s.Check()
}

func (s *Settings) setLicense(name, value string) error {
	var count int
	if err := getopt.Int(&count, 0)(value); err != nil {
		return fmt.Errorf("%s%s: %w", licensePrefix, name, err)
	}
	licenses := map[string]int{}
	maps.Copy(licenses, s.Licenses)
	if licenses[name] = count; count == 0 {
		delete(licenses, name)
	}
	s.Licenses = licenses
	return s.Check()
}

// setSwitch sets a flag. A partition that is made the default takes the place of another.
func (s *Settings) setSwitch(target *bool, value string) error {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return fmt.Errorf("%q is not true or false", value)
	}
	chosen := s.find(func(p *Partition) bool { return &p.Default == target })
	if old := s.DefaultPartition(); on && chosen != nil && old != nil {
		old.Default = false
	}
	*target = on
	return nil
}

func (s *Settings) field(key string) (reflect.Value, error) {
	fields := map[string]reflect.Value{}
	var collect func(prefix string, of any)
	collect = func(prefix string, of any) {
		for field, value := range reflect.ValueOf(of).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); value.Kind() == reflect.Struct {
				collect(prefix+name+".", value.Addr().Interface())
			} else if name != "partition" && name != "licenses" {
				fields[prefix+name] = value
			}
		}
	}
	collect("", s)
	for i := range s.Partitions {
		collect("partition."+s.Partitions[i].Name+".", &s.Partitions[i])
	}
	if field, ok := fields[key]; ok {
		return field, nil
	}
	if near := getopt.Nearest(key, slices.Sorted(maps.Keys(fields))); near != "" {
		return reflect.Value{}, fmt.Errorf("there is no setting %q: did you mean %s?", key, near)
	}
	return reflect.Value{}, fmt.Errorf("there is no setting %q: `sitebox config` shows them all; a partition's are partition.NAME.KEY, and a licence is licenses.NAME", key)
}
