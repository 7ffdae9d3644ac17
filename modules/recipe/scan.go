package recipe

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	mf "sitebox/modules/modulefile"
	"sitebox/modules/tcl"
)

// Find is software that could become a module.
type Find struct {
	Name, Place string
	Actions     []mf.Action
}

// kind is a sort of software that a prefix may hold.
type kind struct {
	// sign is a file that only this software has.
	name, sign string
	// The version is the first group of pattern, in the names or else the text of the files that fit source.
	source, pattern string
}

func kinds() []kind {
	return []kind{
		{"anaconda", "conda-meta/anaconda-[0-9]*", "conda-meta/anaconda-[0-9]*", `anaconda-(\d[\d.]*)-`},
		{"conda", "condabin/conda", "conda-meta/conda-[0-9]*", `conda-(\d[\d.]*)-`},
		{"nvhpc", "bin/nvfortran", "bin/nvfortran", `/(\d+\.\d+)/compilers`},
		{"cuda", "bin/nvcc", "version.*", `(?:"version" *: *"|CUDA Version )(\d+\.\d+)`},
		{"matlab", "bin/matlab", "VersionInfo.xml", `(R\d{4}[ab])`},
		{"openmpi", "bin/ompi_info", "lib*/pkgconfig/ompi.pc", `(?m)^Version: *(\S+)`},
		{"intel-mpi", "bin/mpiicc", "bin/mpiicc", `/(\d{4}\.[\d.]+)/`},
		{"mvapich", "bin/mpiname", "lib*/pkgconfig/mvapich*.pc", `(?m)^Version: *(\S+)`},
		{"mpich", "bin/mpichversion", "lib*/pkgconfig/mpich.pc", `(?m)^Version: *(\S+)`},
		{"intel", "bin/icx", "bin/icx", `/(\d{4}\.[\d.]+)/`},
		{"rocm", "bin/hipcc", ".info/version", `(\d+\.\d+\.\d+)`},
		{"llvm", "bin/clang", "lib*/clang/*", `clang/(\d[\d.]*)`},
		{"gcc", "bin/gcc", "lib*/gcc/*/*", `gcc/[^/]+/(\d[\d.]*)`},
	}
}

// Scan looks where installers put software on the system under root, in each of more, and two levels below those.
// It reads files, and runs nothing.
func Scan(root string, more []string) []Find {
	prefixes := under(root,
		"usr/local/*", "usr/local/*/*", "opt/*", "opt/*/*", "usr/lib/llvm-*", "usr/lib64/openmpi", "usr/lib64/mpich", "usr/mpi/*/*",
		"opt/rh/*/root/usr", "opt/intel/oneapi/*/*", "opt/intel/oneapi/compiler/*/linux", "opt/nvidia/hpc_sdk/*/*/compilers")
	for _, dir := range more {
		prefixes = append(prefixes, under(dir, ".", "*", "*/*")...)
	}
	finds := systemFinds(root)
	for _, prefix := range prefixes {
		// Links such as cuda and latest move on, and leave the version behind.
		prefix, _ = filepath.EvalSymlinks(prefix)
		if name := identify(prefix); name != "" {
			if actions, err := FromPrefix(name, prefix); err == nil {
				finds = append(finds, Find{name, prefix, actions})
			}
		}
	}
	slices.SortStableFunc(finds, func(a, b Find) int { return tcl.CompareDictionary(a.Name, b.Name) })
	return slices.CompactFunc(finds, func(a, b Find) bool { return a.Name == b.Name })
}

// identify returns NAME/VERSION for a prefix that holds software of a known kind.
func identify(prefix string) string {
	for _, k := range kinds() {
		if len(under(prefix, k.sign)) > 0 {
			inPath := firstGroup(`(\d+(?:\.\d+)*[a-z]?)\D*$`, prefix)
			return k.name + "/" + cmp.Or(k.version(prefix), inPath, "local")
		}
	}
	return ""
}

func (k kind) version(prefix string) string {
	for _, file := range under(prefix, k.source) {
		version := firstGroup(k.pattern, file)
		if info, err := os.Stat(file); version == "" && err == nil && info.Mode().IsRegular() && info.Size() < 1<<20 {
			text, _ := os.ReadFile(file)
			version = firstGroup(k.pattern, string(text))
		}
		if version != "" {
			return version
		}
	}
	return ""
}

func firstGroup(pattern, text string) string {
	if groups := regexp.MustCompile(pattern).FindStringSubmatch(text); groups != nil {
		return groups[1]
	}
	return ""
}

// systemFinds returns the compilers and MPIs that Debian keeps side by side in /usr/bin, told apart by a suffix.
// Their modules name them in variables, since no directory holds one alone.
func systemFinds(root string) []Find {
	bin := filepath.Join(root, "usr/bin")
	var finds []Find
	add := func(name, suffix string, variables ...string) {
		find := Find{Name: name, Place: bin}
		for _, pair := range variables {
			variable, program, _ := strings.Cut(pair, "=")
			if path := filepath.Join(bin, program+suffix); isProgram(path) {
				find.Actions = append(find.Actions, mf.Act(mf.SetEnv, variable, path))
			}
		}
		if len(find.Actions) > 0 {
			finds = append(finds, find)
		}
	}
	for _, path := range under(bin, "gcc-[0-9]*") {
		version := strings.TrimPrefix(filepath.Base(path), "gcc-")
		add("gcc/"+version, "-"+version, "CC=gcc", "CXX=g++", "FC=gfortran")
	}
	for _, k := range kinds() {
		if k.name == "openmpi" || k.name == "mpich" {
			k.source = strings.Replace(k.source, "lib*", "lib/*", 1)
			add(k.name+"/"+cmp.Or(k.version(filepath.Join(root, "usr")), "system"), "."+k.name, "MPICC=mpicc", "MPICXX=mpicxx", "MPIFC=mpif90", "MPIEXEC=mpiexec")
		}
	}
	return finds
}
