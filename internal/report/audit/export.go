package audit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// The formats of an export. The second adds the members details and user, so an
// export without payloads, which has neither, is of the first.
const (
	bareFormat   = "guardian-export/1"
	exportFormat = "guardian-export/2"
)

// A line is a record in an export. docs/audit.md specifies it.
type line struct {
	SessionID string          `json:"session_id"`
	Seq       int64           `json:"seq"`
	Hash      auditchain.Hash `json:"hash"`
	Receipt   jsontext.Value  `json:"receipt"`
	Entry     jsontext.Value  `json:"entry,omitzero"`
	Payload   jsontext.Value  `json:"payload,omitzero"`
	Details   jsontext.Value  `json:"details,omitzero"`
	User      jsontext.Value  `json:"user,omitzero"`
	Change    string          `json:"change,omitempty"` // Change is text, for it need not be canonical.
	After     *anchor         `json:"after,omitzero"`
	place

	More bool `json:"more,omitzero"` // A partial export sets More on every line but the last.

	// The first line has these too.
	Format     string `json:"format,omitempty"`
	Partial    bool   `json:"partial,omitzero"`
	Checkpoint string `json:"checkpoint,omitempty"`
}

// An anchor is the head that a partial export starts a session from.
type anchor struct {
	Hash      auditchain.Hash `json:"hash"`
	ChainHash auditchain.Hash `json:"chain_hash,omitzero"`
}

// A place is where a record is in the tree. It is zero if that is nowhere.
type place struct {
	Leaf  *int64      `json:"leaf,omitzero"`
	Proof []tlog.Hash `json:"proof,omitempty"`
}

// A prover finds the places of records under a checkpoint, in the order of their IDs.
type prover struct {
	tree       *tree
	walk       *auditchain.Walk
	next, size int64 // These count leaves.
	through    int64 // through is the ID of the record at the last leaf.
}

func newProver(t *tree, c auditchain.Checkpoint) (*prover, error) {
	through, err := t.idOf(c.Size - 1)
	return &prover{tree: t, walk: c.Walk(), size: c.Size, through: through}, err
}

func (p *prover) place(id int64) (place, error) {
	if id > p.through {
		return place{}, nil
	}
	leaf, err := p.tree.leafOf(id)
	if err != nil || leaf < p.next || leaf >= p.size {
		return place{}, err
	}
	p.next = leaf + 1
	proof, err := p.walk.Prove(leaf, p.tree)
	return place{&leaf, proof}, err
}

// An Export says what to write. The zero Export is the whole sealed log.
type Export struct {
	Selection  store.Selection
	RequestID  string
	NoPayloads bool
	// Checkpoint is the note to prove the records against; nil for the last one stored.
	Checkpoint []byte
	// Unsealed adds the records that are newer than the checkpoint, with no proof.
	Unsealed bool
	Progress func(int64) // Progress may be nil.
}

// isPartial reports whether e leaves records out.
func (e *Export) isPartial() bool { return e.Selection != store.Selection{} || e.RequestID != "" }

// Write writes the export as JSON Lines, and returns how many records it has.
func (e *Export) Write(ctx context.Context, s *store.Store, w io.Writer) (n int64, err error) {
	note, p, err := e.prover(ctx, s)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriterSize(w, 1<<16)
	encoder := jsontext.NewEncoder(out)
	seen := newHeads()
	defer seen.close()

	format := exportFormat
	if e.NoPayloads {
		format = bareFormat
	}
	var held *line // It is written once it is known whether more follow.
	for row, err := range s.Extract(ctx, store.Query{Selection: e.Selection, RequestID: e.RequestID}) {
		if err != nil {
			return n, err
		}
		if row.ID > p.through && !e.Unsealed {
			break
		}
		l := e.line(row)
		l.place, err = p.place(row.ID)
		if err == nil && e.isPartial() {
			l.After, err = anchorOf(ctx, s, seen, row)
		}
		if err != nil {
			return n, err
		}
		if held == nil {
			l.Format, l.Partial, l.Checkpoint = format, e.isPartial(), string(note)
		} else {
			held.More = e.isPartial()
			if err := json.MarshalEncode(encoder, held); err != nil {
				return n, err
			}
		}
		held, n = l, n+1
		if e.Progress != nil {
			e.Progress(n)
		}
	}
	if held != nil {
		err = json.MarshalEncode(encoder, held)
	}
	return n, errors.Join(err, out.Flush())
}

func (e *Export) line(row store.Row) *line {
	text := func(stored string) string { return strings.ToValidUTF8(stored, "\uFFFD") }
	l := &line{SessionID: text(row.SessionID), Seq: row.Seq, Hash: row.Hash}
	l.Receipt, l.Entry, l.Change = embed(row.Receipt), embed(row.Entry), text(string(row.Change))
	if !e.NoPayloads {
		l.Payload, l.Details, l.User = embed(row.Payload), embed(row.Details), embed(row.User)
	}
	return l
}

func (e *Export) prover(ctx context.Context, s *store.Store) (note []byte, _ *prover, err error) {
	note = e.Checkpoint
	if note == nil {
		last, err := s.Tree.LastSeal(ctx)
		if err != nil {
			return nil, nil, err
		}
		note = last.Note
	}
	// A damaged store is still exported, for the verifier to name the damage.
	t := newTree(ctx, s)
	c, _ := auditchain.ParseCheckpoint(note)
	if e.Checkpoint != nil {
		err := t.require(c, "the checkpoint is not of this log; run `guardian audit verify` with it")
		if err != nil {
			return nil, nil, err
		}
	}
	p, err := newProver(t, c)
	return note, p, err
}

// anchorOf returns the head before row if the export lacks it, and else nil.
func anchorOf(ctx context.Context, s *store.Store, seen *heads, row store.Row) (*anchor, error) {
	head, found, err := seen.get(row.SessionID)
	if err == nil && !found {
		err = seen.put(ctx, head)
	}
	if err != nil || found || row.Seq == 1 {
		return nil, err
	}
	head, err = s.HeadBefore(ctx, row.SessionID, row.Seq)
	return &anchor{head.Hash, head.ChainHash}, err
}

// embed returns stored JSON as it is, and damage as a string.
func embed(stored jsontext.Value) jsontext.Value {
	if stored == nil || stored.IsValid() {
		return stored
	}
	return acs.Quote(string(stored)).Bytes()
}
