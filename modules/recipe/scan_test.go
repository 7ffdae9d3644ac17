package recipe

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestScan(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, text := range map[string]string{
		"usr/local/cuda-12.4/bin/nvcc": "", "usr/local/cuda-12.4/version.json": `{"cuda" : {"name" : "CUDA SDK", "version" : "12.4.1"}}`,
		"usr/local/cuda-11.8/bin/nvcc":       "",
		"usr/local/MATLAB/R2023a/bin/matlab": "", "usr/local/MATLAB/R2023a/VersionInfo.xml": "",
		"opt/miniforge3/condabin/conda": "", "opt/miniforge3/conda-meta/conda-24.1.2-py310_0.json": "", "opt/miniforge3/conda-meta/conda-libmamba-1.json": "",
		"opt/ompi/bin/ompi_info": "", "opt/ompi/lib/pkgconfig/ompi.pc": "Name: Open MPI\nVersion: 5.0.3\n",
		"opt/intel/oneapi/compiler/2024.1/bin/icx":                     "",
		"opt/nvidia/hpc_sdk/Linux_x86_64/24.5/compilers/bin/nvfortran": "",
		"opt/rh/gcc-toolset-13/root/usr/bin/gcc":                       "", "opt/rh/gcc-toolset-13/root/usr/lib/gcc/x86_64-redhat-linux/13/crtend.o": "",
		"usr/bin/gcc-12": "", "usr/bin/mpicc.mpich": "", "usr/lib/x86_64-linux-gnu/pkgconfig/mpich.pc": "Version: 4.0.2\n",
		"opt/other/bin/tool": "",
	} {
		path := filepath.Join(root, name)
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755))
	}
	if err := cmp.Or(err, os.Symlink("cuda-12.4", root+"/usr/local/cuda")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, find := range Scan(root, nil) {
		got = append(got, find.Name+" "+strings.ReplaceAll(strings.Join(Needs(find.Actions), " "), root, ""))
	}
	want := []string{
		"conda/24.1.2 /opt/miniforge3/condabin",
		"cuda/11.8 /usr/local/cuda-11.8/bin",
		"cuda/12.4 /usr/local/cuda-12.4/bin",
		"gcc/12 /usr/bin/gcc-12",
		"gcc/13 /opt/rh/gcc-toolset-13/root/usr/bin",
		"intel/2024.1 /opt/intel/oneapi/compiler/2024.1/bin",
		"matlab/R2023a /usr/local/MATLAB/R2023a/bin",
		"mpich/4.0.2 /usr/bin/mpicc.mpich",
		"nvhpc/24.5 /opt/nvidia/hpc_sdk/Linux_x86_64/24.5/compilers/bin",
		"openmpi/5.0.3 /opt/ompi/bin",
	}
	if !slices.Equal(got, want) {
		t.Errorf("found:\n%s", strings.Join(got, "\n"))
	}
}
