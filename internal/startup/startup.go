// Package startup trims what every command pays before it begins. It is imported for its effect.
package startup

// #cgo LDFLAGS: -Wl,--wrap=pthread_create
import "C"
