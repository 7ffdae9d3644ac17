// Package version names this release of sitebox.
package version

// Number is the release. The linker can set another, with -X.
var Number = "0.1.0"
