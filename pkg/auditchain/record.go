package auditchain

import (
	"fmt"
	"time"

	"github.com/guardian/guardian/internal/text/canon"
	"github.com/guardian/guardian/pkg/acs"
)

// A Record is one element of a session, as it is stored.
type Record struct {
	Receipt []byte
	Hash    Hash // of Receipt
	Parts

	// These repeat what the receipt says, for a store to index.
	SessionID   string
	Seq         int64
	Previous    Hash
	ChainHash   Hash
	Time        time.Time
	RequestID   string
	NonceDigest Hash
}

// Parts are what a receipt vouches for by hash. Each is JSON, or nil.
type Parts struct {
	Entry  []byte // the ACS entry of a step
	Change []byte // what the record adds to the session's state

	// A record stays whole if any of these is erased.
	Payload []byte // the request's params
	Details []byte // the stored form of its [Details]
	User    []byte // the stored form of its [User]
}

// Entry returns the ACS entry for a step. It has the five members that other
// ACS tools recompute from the request, and no more.
func Entry(r *acs.Request) []byte {
	o := canon.Begin(288)
	o.Required("entry_id", r.RequestID)
	o.Required("request_hash", Sum(r.Params.Bytes()).String())
	o.Required("step_id", r.RequestID)
	o.Required("step_type", r.Method)
	o.Required("timestamp", r.Timestamp)
	entry, _ := o.End() // what is not UTF-8 has become U+FFFD
	return entry
}

// A Head is the end of a session's two chains. A Head with nothing but its
// SessionID stands before the first record.
type Head struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"`
	Hash      Hash   `json:"hash"`       // of the last receipt
	ChainHash Hash   `json:"chain_hash"` // of the last ACS entry
}

// Append returns the record that follows h.
func (h Head) Append(receipt Receipt, parts Parts) (Record, error) {
	receipt.SessionID, receipt.Seq, receipt.Previous = h.SessionID, h.Seq+1, h.Hash
	receipt.ChainHash = h.link(parts.Entry)
	receipt.ChangeDigest, receipt.PayloadDigest = Sum(parts.Change), Sum(parts.Payload)
	receipt.DetailsDigest, receipt.UserDigest = Sum(parts.Details), Sum(parts.User)
	receipt.Time = receipt.Time.UTC().Truncate(time.Microsecond)
	data, err := receipt.marshal()
	if err != nil {
		return Record{}, fmt.Errorf("encoding a receipt: %w", err)
	}
	return receipt.record(data, parts), nil
}

func (h Head) link(entry []byte) Hash {
	if len(entry) == 0 {
		return Hash{}
	}
	return Link(entry, h.ChainHash)
}

// record returns the record around r, whose stored form is data.
func (r *Receipt) record(data []byte, parts Parts) Record {
	return Record{
		Receipt: data, Hash: Sum(data), Parts: parts,
		SessionID: r.SessionID, Seq: r.Seq, Previous: r.Previous, ChainHash: r.ChainHash,
		Time: r.Time, RequestID: r.RequestID, NonceDigest: r.NonceDigest,
	}
}

// Advance returns the head after r. It checks nothing: see [Head.Check].
func (h Head) Advance(r Record) Head {
	h.Seq, h.Hash = r.Seq, r.Hash
	if !r.ChainHash.IsZero() {
		h.ChainHash = r.ChainHash
	}
	return h
}
