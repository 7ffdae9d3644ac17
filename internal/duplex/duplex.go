// Package duplex joins two streams, as a proxy does.
package duplex

import "io"

// Join copies each stream to the other until both have ended, and closes them.
// The end of one direction is passed on by itself where the stream can be half closed.
func Join(a, b io.ReadWriteCloser) {
	defer a.Close()
	defer b.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, b)
	}()
	pass(b, a)
	<-done
}

func pass(to, from io.ReadWriteCloser) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil && half.CloseWrite() == nil {
		return
	}
	to.Close()
}
