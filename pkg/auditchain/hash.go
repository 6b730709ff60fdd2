// Package auditchain builds and checks Guardian's log. It needs no secret and
// does no I/O, so an outsider can use it on records from anywhere.
//
// A session is a list of [Record] values, numbered from 1, through which two
// hash chains run. The first links the entries of ACS section 8, one for each
// step; its head is the chain_hash that the agent sees. An entry says what was
// asked but not what was answered, so a second chain links the receipts, one
// for each record. A [Receipt] holds the verdict, and the hash of every other
// part of its record.
//
// [Head.Append] makes the next record of a session, and [Head.Check] accepts it.
//
// The receipts of all sessions are also the leaves of one Merkle tree. A signed
// [Checkpoint] of it, kept elsewhere, shows what chains cannot: that nothing was
// cut off or rewritten. A [Walk] proves that records are in it.
//
// Structs may gain fields of any type, so name the fields in a literal.
package auditchain

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// A Hash is a SHA-256 digest. The zero Hash stands for none. Its text form is
// lower-case hexadecimal.
type Hash [sha256.Size]byte

// Sum returns the hash of data, or the zero Hash if there is no data.
func Sum(data []byte) Hash {
	if len(data) == 0 {
		return Hash{}
	}
	return sha256.Sum256(data)
}

// Link returns the head of a chain of ACS entries after one more (section 8.2).
// The entry is in canonical form.
func Link(entry []byte, previous Hash) Hash {
	h := sha256.New()
	h.Write(entry)
	h.Write(previous.Bytes())
	return Hash(h.Sum(nil))
}

// IsZero reports whether h stands for none.
func (h Hash) IsZero() bool { return h == Hash{} }

// Bytes returns the 32 bytes of h, or nil for the zero Hash.
func (h Hash) Bytes() []byte {
	if h.IsZero() {
		return nil
	}
	return h[:]
}

// String returns h in hexadecimal, or "" for the zero Hash.
func (h Hash) String() string { return hex.EncodeToString(h.Bytes()) }

// MarshalText implements encoding.TextMarshaler.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h.Bytes()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hash) UnmarshalText(text []byte) error {
	*h = Hash{}
	if len(text) == hex.EncodedLen(len(h)) {
		_, _ = hex.Decode(h[:], text) // a bad digit fails the comparison below
	}
	if h.String() != string(text) {
		return errors.New("a hash must be 64 lower-case hexadecimal digits")
	}
	return nil
}
