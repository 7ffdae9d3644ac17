package stage

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"

	"sitebox/internal/wire"
)

// pieceSize is how much of a file is in memory at a time.
const pieceSize = 256 << 10

// want asks for a file's content. The receiver may have the first Have bytes already, if their hash is Sum.
type want struct {
	_     struct{} `cbor:",toarray"`
	Entry int
	Have  int64
	Sum   []byte
}

// piece comes before Size bytes that belong At an offset. One with no Size ends the file there.
type piece struct {
	_    struct{} `cbor:",toarray"`
	At   int64
	Size int
	// Unread says why the file cannot be sent after all. Gone means that it has been removed.
	Unread string
	Gone   bool
}

// receipt says where an entry was put, or why it was not. It has neither if the sender had nothing to send.
type receipt struct {
	_       struct{} `cbor:",toarray"`
	Place   place
	Trouble string
}

// batch is part of a long list. The last has no items, and may have a failure in place of them all.
type batch[T any] struct {
	Items   []T      `cbor:",omitempty"`
	Failure string   `cbor:",omitempty"`
	Notes   []string `cbor:",omitempty"`
}

func writeAll[T any](w io.Writer, items []T, notes ...string) error {
	for some := range slices.Chunk(items, 500) {
		if err := wire.WriteFrame(w, batch[T]{Items: some}); err != nil {
			return err
		}
	}
	return wire.WriteFrame(w, batch[T]{Notes: notes})
}

// refuse takes the place of any list.
func refuse(w io.Writer, err error) {
	_ = wire.WriteFrame(w, batch[wire.None]{Failure: err.Error()}) // if it does not arrive, the exchange is made again
}

func readAll[T any](r io.Reader) (items []T, notes []string, err error) {
	for len(items) <= maxEntries {
		var b batch[T]
		if err := wire.ReadFrame(r, wire.MaxRequest, &b); err != nil {
			return nil, nil, err
		}
		if b.Failure != "" {
			return nil, nil, failure{errors.New(b.Failure)}
		}
		if len(b.Items) == 0 {
			return items, b.Notes, nil
		}
		items = append(items, b.Items...)
	}
	return nil, nil, errProtocol
}

var errProtocol = failure{errors.New("the two machines do not understand each other: run the same release of sitebox on both")}

// sum hashes the first bytes of a file. It returns nil if there are not that many.
func sum(file *os.File, size int64) []byte {
	hash := sha256.New()
	if _, err := io.CopyN(hash, io.NewSectionReader(file, 0, size), size); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
