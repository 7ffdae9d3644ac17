package tcl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// packages is what the package command knows.
type packages struct {
	provided map[string]string
	// scripts load each version of each package.
	scripts map[string]map[string]string
}

func packageCommand(name string) Command {
	switch name {
	case "provide":
		return Takes(1, 2, "package provide package ?version?", func(in *Interp, args []string) (string, error) {
			if len(args) == 1 {
				return in.packages.provided[args[0]], nil
			}
			in.packages.provided[args[0]] = args[1]
			return "", nil
		})
	case "ifneeded":
		return Takes(3, 3, "package ifneeded package version script", func(in *Interp, args []string) (string, error) {
			if in.packages.scripts[args[0]] == nil {
				in.packages.scripts[args[0]] = map[string]string{}
			}
			in.packages.scripts[args[0]][args[1]] = args[2]
			return "", nil
		})
	case "require":
		return packageRequire
	case "vcompare":
		return Takes(2, 2, "package vcompare version1 version2", func(_ *Interp, args []string) (string, error) {
			return strconv.Itoa(compareVersions(args[0], args[1])), nil
		})
	case "vsatisfies":
		return Takes(2, Many, "package vsatisfies version ?requirement ...?", func(_ *Interp, args []string) (string, error) {
			return Bool(satisfies(args[0], args[1:])), nil
		})
	}
	return nil
}

func packageRequire(in *Interp, args []string) (string, error) {
	given, args, err := options(args, 1, "-exact")
	if err != nil || len(args) == 0 {
		return "", cmp.Or(err, wrongArgs("package require ?-exact? package ?requirement ...?"))
	}
	name, wanted := args[0], args[1:]
	fits := func(have string) bool {
		return satisfies(have, wanted) && (given["-exact"] == "" || compareVersions(have, Arg(wanted, 0, have)) == 0)
	}
	if in.packages.provided[name] == "" {
		if err := in.loadPackage(name, fits); err != nil {
			return "", err
		}
	}
	switch have := in.packages.provided[name]; {
	case have == "":
		return "", fmt.Errorf("can't find package %s", strings.Join(args, " "))
	case !fits(have):
		return "", fmt.Errorf("version conflict for package %q: have %s, need %s", name, have, strings.Join(wanted, " "))
	default:
		return have, nil
	}
}

// loadPackage reads the indexes in and just under each directory of auto_path, and loads the highest version that fits.
func (in *Interp) loadPackage(name string, fits func(version string) bool) error {
	dirs, err := SplitList(in.Get("auto_path"))
	if err != nil {
		return err
	}
	outer := in.frame
	defer func() { in.frame = outer }()
	for _, dir := range slices.Backward(dirs) {
		for _, index := range append(in.glob(in.path(dir), "*/pkgIndex.tcl"), joinPath(in.path(dir), "pkgIndex.tcl")) {
			locals := variables{"dir": {value: dirname(index), isScalar: true}}
			in.frame = &frame{caller: in.global, level: 1, namespace: in.global.namespace, locals: locals}
			_, _ = in.source(index) // another package's index is no concern of this one
		}
	}
	versions := slices.DeleteFunc(slices.Sorted(maps.Keys(in.packages.scripts[name])), func(v string) bool { return !fits(v) })
	if len(versions) > 0 {
		_, err = in.evalIn(in.global, in.packages.scripts[name][slices.MaxFunc(versions, compareVersions)])
	}
	return err
}

func compareVersions(a, b string) int {
	for a != "" || b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if order := CompareDictionary(strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")); order != 0 {
			return order
		}
	}
	return 0
}

// satisfies reports whether a version meets any of the requirements MIN, MIN- and MIN-MAX, or there are none.
func satisfies(have string, requirements []string) bool {
	return len(requirements) == 0 || slices.ContainsFunc(requirements, func(requirement string) bool {
		low, high, ranged := strings.Cut(requirement, "-")
		if !ranged {
			major, _, _ := strings.Cut(low, ".")
			n, _ := strconv.Atoi(major)
			high = strconv.Itoa(n + 1)
		}
		return compareVersions(have, low) >= 0 && (high == "" || compareVersions(have, high) < 0)
	})
}
