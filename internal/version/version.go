// Package version names this release of sitebox.
package version

// Number is the release.
const Number = "0.1.0"
