package audit

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"

	"github.com/guardian/guardian/pkg/auditchain"
)

// headsInMemory is how many sessions fit before they move to a file.
const headsInMemory = 100_000

// broken is the seq of a session whose first fault has been named.
const broken = -1

// heads holds the head of each session in bounded memory. What does not fit
// goes to a hash table in a temporary file.
type heads struct {
	limit  int
	recent map[auditchain.Hash]slot
	older  *table
}

// A slot is the hash of a session's id, then its seq, receipt hash and chain hash.
type slot [32 + 8 + 32 + 32]byte

func (s *slot) key() auditchain.Hash { return auditchain.Hash(s[:32]) }

func sessionKey(id string) auditchain.Hash { return auditchain.Sum([]byte("/" + id)) }

func newHeads() *heads { return &heads{limit: headsInMemory, recent: map[auditchain.Hash]slot{}} }

func (h *heads) get(session string) (_ auditchain.Head, found bool, err error) {
	key := sessionKey(session)
	s, found := h.recent[key]
	if !found && h.older != nil {
		_, s, err = h.older.find(key)
		found = s.key() == key
	}
	return auditchain.Head{
		SessionID: session, Seq: int64(binary.BigEndian.Uint64(s[32:])), Hash: auditchain.Hash(s[40:72]), ChainHash: auditchain.Hash(s[72:]),
	}, found, err
}

func (h *heads) put(head auditchain.Head) error {
	var s slot
	key := sessionKey(head.SessionID)
	copy(s[:], key[:])
	binary.BigEndian.PutUint64(s[32:], uint64(head.Seq))
	copy(s[40:], head.Hash[:])
	copy(s[72:], head.ChainHash[:])
	if h.recent[key] = s; len(h.recent) < h.limit {
		return nil
	}
	if err := h.spill(); err != nil {
		return fmt.Errorf("so many sessions need a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	return nil
}

func (h *heads) spill() error {
	if old := h.older; old == nil || 2*(old.used+int64(h.limit)) > old.size {
		file, err := os.CreateTemp("", "guardian-heads-")
		if err != nil {
			return err
		}
		h.older = &table{file: file, seed: maphash.MakeSeed(), size: 8 * int64(h.limit)}
		if old != nil {
			h.older.size = 4 * old.size
			defer old.close()
			if err := old.copyTo(h.older); err != nil {
				return err
			}
		}
	}
	for _, s := range h.recent {
		if err := h.older.put(s); err != nil {
			return err
		}
	}
	clear(h.recent)
	return nil
}

func (h *heads) close() {
	if h.older != nil {
		h.older.close()
	}
}

// A table is a file of slots with linear probing, never more than half full.
type table struct {
	file       *os.File
	seed       maphash.Seed // agents choose session ids, and must not choose slots
	size, used int64
}

// find returns the slot of key, or the empty one where it would go.
func (t *table) find(key auditchain.Hash) (offset int64, s slot, err error) {
	for i := int64(maphash.Bytes(t.seed, key[:]) >> 1); ; i++ {
		offset, s = i%t.size*int64(len(s)), slot{}
		if _, err := t.file.ReadAt(s[:], offset); err != nil && !errors.Is(err, io.EOF) {
			return 0, s, err
		}
		if s.key() == key || s.key().IsZero() {
			return offset, s, nil
		}
	}
}

func (t *table) put(s slot) error {
	offset, old, err := t.find(s.key())
	if err != nil {
		return err
	}
	if old.key().IsZero() {
		t.used++
	}
	_, err = t.file.WriteAt(s[:], offset)
	return err
}

func (t *table) copyTo(other *table) error {
	for in := bufio.NewReaderSize(t.file, 1<<20); ; {
		var s slot
		_, err := io.ReadFull(in, s[:])
		if err == nil && !s.key().IsZero() {
			err = other.put(s)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (t *table) close() {
	_ = t.file.Close() // nothing in it is wanted any more
	_ = os.Remove(t.file.Name())
}
