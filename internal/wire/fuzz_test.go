package wire

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"

	"sitebox/internal/cbor"
)

// FuzzFrames gives a server any bytes at all. It must return, and give back all that it took of the ration.
func FuzzFrames(f *testing.F) {
	var seed bytes.Buffer
	for _, body := range []any{"text", []int{1, 2, 3}, map[int][]string{1: {"a", ""}}} {
		_ = WriteFrame(&seed, Request{Version: Version, Method: "echo", Body: Marshal(body)})
		f.Add(seed.Bytes())
	}
	f.Add([]byte{0, 0, 0, 9, 0x9b, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, near) }()
		go func() {
			_, _ = near.Write(data)
			near.Close()
		}()
		g := Guest{Ration: new(Ration), Handler: func(_ context.Context, req Request) (Response, error) {
			var body any
			return Response{Body: req.Body}, Unmarshal(req.Body, &body)
		}}
		if g.serve(t.Context(), far); g.Ration.held.Load() != 0 {
			t.Errorf("%d bytes are still held", g.Ration.held.Load())
		}
		if items := cbor.Count(data); items > len(data) {
			t.Errorf("%d items in %d bytes", items, len(data))
		}
	})
}

func TestCountItems(t *testing.T) {
	message := Marshal(map[string]any{"list": make([]int, 1000), "blob": make([]byte, 70_000), "large": uint64(1) << 40, "real": 0.1})
	if got, want := cbor.Count(message), 1+4+4+1000; got != want {
		t.Errorf("counted %d, not %d", got, want)
	}
}
