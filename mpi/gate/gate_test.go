package gate

import (
	"net"
	"testing"
)

// elsewhere is a connection that seems to come from the same port at another address.
type elsewhere struct{ net.Conn }

func (e elsewhere) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2), Port: e.Conn.RemoteAddr().(*net.TCPAddr).Port}
}

func TestACallerIsKnownByAddressAndPort(t *testing.T) {
	refused := make(chan bool, 1)
	listener, err := Listen(func(conn net.Conn) { refused <- isStranger(elsewhere{conn}) })
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.Read(make([]byte, 1)) // until it has been served
	if len(refused) == 0 || !<-refused {
		t.Error("the owner should be served, and nobody else on the strength of that")
	}
}
