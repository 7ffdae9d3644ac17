package session

import (
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sitebox/modules/modulefile"
	"sitebox/modules/tree"
)

// record is a loaded module, and what loading it did.
type record struct {
	name, file, asked string
	// auto means that only other modules want it.
	auto, sticky bool
	// foreign means that another module command loaded it, and left no steps.
	foreign bool
	steps   []step
}

func (r *record) isLua() bool { return modulefile.IsLua(r.file) }

func (r *record) answersTo(spec string) bool {
	return spec == r.asked || spec == r.file || tree.Matches(r.name, spec)
}

// stepKind is stored, so its values never change.
type stepKind string

const (
	stepSet      stepKind = "s" // the variable name is unset afterwards, or gets value if held
	stepPush     stepKind = "p" // as stepSet, but pushes may be undone in any order; rank is their order
	stepFront    stepKind = "f" // the path name has the entry value, which is this step's to remove if held; rank is its priority
	stepBack     stepKind = "b" // as stepFront, at the other end
	stepAlias    stepKind = "a"
	stepFunction stepKind = "n"
	stepRequires stepKind = "r" // the module name is needed, or any that a word of value names
	stepConflict stepKind = "c"
	stepFamily   stepKind = "m"
)

type step struct {
	kind                   stepKind
	name, value, separator string
	held                   bool
	rank                   int
}

// stepsWhere returns the steps that fit, of all modules that are loaded or loading.
func (s *Session) stepsWhere(fits func(*step) bool) []*step {
	var found []*step
	for _, r := range slices.Concat(s.loaded, s.loading) {
		for i := range r.steps {
			if fits(&r.steps[i]) {
				found = append(found, &r.steps[i])
			}
		}
	}
	return found
}

// The variables that hold the state. Each is a table: a version, and then rows
// parted by & of fields parted by |. A module has one to itself, since a variable's length is limited.
const (
	statePrefix      = "__MODULES_SITEBOX_"
	inactiveVariable = statePrefix + "INACTIVE"
	originalVariable = statePrefix + "ORIGINAL"
	stateVersion     = "1"
)

func isBookkeeping(name string) bool { return strings.HasPrefix(name, statePrefix) }

func hash(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return strconv.FormatUint(h.Sum64(), 36)
}

func (s *Session) putTable(variable string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var b strings.Builder
	b.WriteString(stateVersion)
	for _, row := range rows {
		for i, field := range row {
			b.WriteByte("&|"[min(i, 1)])
			for _, c := range []byte(field) {
				if c <= ' ' || c > '~' || strings.IndexByte(`%&|'"\$!`+"`", c) >= 0 {
					fmt.Fprintf(&b, "%%%02X", c)
				} else {
					b.WriteByte(c)
				}
			}
		}
	}
	s.env[variable] = b.String()
}

// table returns the rows of a variable, each with the number of fields given.
func (s *Session) table(variable string, width int) ([][]string, error) {
	text, set := s.env[variable]
	if !set {
		return nil, nil
	}
	lines := strings.Split(text, "&")
	damaged := lines[0] != stateVersion
	var rows [][]string
	for _, line := range lines[1:] {
		row := strings.Split(line, "|")
		for i := range row {
			var err error
			row[i], err = url.PathUnescape(row[i])
			damaged = damaged || err != nil
		}
		rows, damaged = append(rows, row), damaged || len(row) != width
	}
	if damaged {
		return nil, fmt.Errorf("%s is damaged, or is from a later sitebox: unset it, or start a new shell", variable)
	}
	return rows, nil
}

func flag(is bool) string {
	if is {
		return "1"
	}
	return ""
}

// stepWidth is the number of fields in each row of a module's table. The first row is about the module itself.
const stepWidth = 6

func (s *Session) encode() {
	maps.DeleteFunc(s.env, func(name, _ string) bool { return isBookkeeping(name) })
	for _, r := range s.loaded {
		if r.foreign {
			continue
		}
		rows := [][]string{{r.name, r.asked, flag(r.auto), flag(r.sticky), "", ""}}
		for _, t := range r.steps {
			rows = append(rows, []string{string(t.kind), t.name, t.value, t.separator, flag(t.held), strconv.Itoa(t.rank)})
		}
		s.putTable(statePrefix+hash(r.name), rows)
	}
	var inactive, originals [][]string
	for _, name := range s.inactive {
		inactive = append(inactive, []string{name})
	}
	for _, name := range slices.Sorted(maps.Keys(s.originals)) {
		o := s.originals[name]
		originals = append(originals, []string{name, o.value, flag(o.set), o.latest})
	}
	s.putTable(inactiveVariable, inactive)
	if len(s.loaded) > 0 {
		s.putTable(originalVariable, originals)
	}
}

func (s *Session) decode() error {
	inactive, badInactive := s.table(inactiveVariable, 1)
	rows, badOriginals := s.table(originalVariable, 4)
	s.inactive, s.originals = slices.Concat(inactive...), originals{}
	for _, row := range rows {
		s.originals[row[0]] = original{row[1], row[2] != "", row[3]}
	}
	files := strings.Split(s.env["_LMFILES_"], ":")
	for i, name := range strings.Split(s.env["LOADEDMODULES"], ":") {
		if name == "" {
			continue
		}
		r := &record{name: name, asked: name}
		if i < len(files) {
			r.file = files[i]
		}
		rows, err := s.table(statePrefix+hash(name), stepWidth)
		if err != nil {
			return err
		}
		r.read(rows)
		s.loaded = append(s.loaded, r)
	}
	return errors.Join(badInactive, badOriginals)
}

func (r *record) read(rows [][]string) {
	if r.foreign = len(rows) == 0; r.foreign {
		return
	}
	r.asked, r.auto, r.sticky = rows[0][1], rows[0][2] != "", rows[0][3] != ""
	for _, row := range rows[1:] {
		rank, _ := strconv.Atoi(row[5])
		r.steps = append(r.steps, step{stepKind(row[0]), row[1], row[2], row[3], row[4] != "", rank})
	}
}

// publish sets the two variables that every module command shares.
func (s *Session) publish() {
	var names, files []string
	for _, r := range s.loaded {
		names, files = append(names, r.name), append(files, r.file)
	}
	s.assign("LOADEDMODULES", strings.Join(names, ":"), len(names) > 0)
	s.assign("_LMFILES_", strings.Join(files, ":"), len(names) > 0)
}

func (s *Session) assign(name, value string, set bool) {
	if set {
		s.env[name] = value
	} else {
		delete(s.env, name)
	}
}
