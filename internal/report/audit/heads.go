package audit

import (
	"context"
	"encoding/binary"

	"github.com/guardian/guardian/internal/store/tempdb"
	"github.com/guardian/guardian/pkg/auditchain"
)

// headsInMemory is how many sessions fit before they move to a temporary database.
const headsInMemory = 100_000

// broken is the seq of a session whose first fault has been named.
const broken = -1

// heads holds the head of each session in bounded memory.
type heads struct {
	limit  int
	recent map[auditchain.Hash]storedHead // The keys are hashes of ids, which may be long.
	older  *tempdb.DB                     // older is nil until recent has filled up.
}

type storedHead struct {
	Seq             int64
	Hash, ChainHash auditchain.Hash
}

func sessionKey(id string) auditchain.Hash { return auditchain.Sum([]byte("/" + id)) }

func newHeads() *heads {
	return &heads{limit: headsInMemory, recent: map[auditchain.Hash]storedHead{}}
}

func (h *heads) get(session string) (_ auditchain.Head, found bool, err error) {
	key := sessionKey(session)
	head, found := h.recent[key]
	if !found && h.older != nil {
		var data []byte
		data, err = h.older.Value(`SELECT head FROM heads WHERE key = ?`, key[:])
		if data != nil {
			found = true
			_, err = binary.Decode(data, binary.BigEndian, &head)
		}
	}
	return auditchain.Head{SessionID: session, Seq: head.Seq, Hash: head.Hash, ChainHash: head.ChainHash}, found, err
}

func (h *heads) put(ctx context.Context, head auditchain.Head) (err error) {
	h.recent[sessionKey(head.SessionID)] = storedHead{head.Seq, head.Hash, head.ChainHash}
	if len(h.recent) < h.limit {
		return nil
	}
	if h.older == nil {
		h.older, err = tempdb.Open(ctx, `CREATE TABLE heads (key BLOB PRIMARY KEY, head BLOB) WITHOUT ROWID`)
		if err != nil {
			return err
		}
	}
	for key, head := range h.recent {
		data, _ := binary.Append(nil, binary.BigEndian, head) // it has a fixed size, so this cannot fail
		if _, err := h.older.Exec(`REPLACE INTO heads (key, head) VALUES (?, ?)`, key[:], data); err != nil {
			return err
		}
	}
	clear(h.recent)
	return nil
}

func (h *heads) close() {
	if h.older != nil {
		_ = h.older.Close() // nothing in it is wanted any more
	}
}
