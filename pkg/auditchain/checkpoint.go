package auditchain

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/guardian/guardian/pkg/acs"
)

// Ed25519 is the algorithm of signed notes. ACS has no use for it, but tools
// for transparency logs know no other.
const Ed25519 = "Ed25519"

// A Checkpoint is the state of the RFC 6962 Merkle tree whose leaves are the
// hashes of all receipts. Signed, it is a C2SP tlog-checkpoint.
type Checkpoint struct {
	Origin string    `json:"origin"` // Origin is the id of the Guardian.
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
}

func (c Checkpoint) text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// Sign returns c as a note that every key has signed. [OpenCheckpoint] wants an
// ML-DSA-65 key among the others.
func (c Checkpoint) Sign(first ed25519.PrivateKey, others ...*acs.Key) ([]byte, error) {
	signers := []note.Signer{noteKey{
		origin: c.Origin, algorithm: Ed25519, public: first.Public().(ed25519.PublicKey),
		sign: func(text []byte) ([]byte, error) { return ed25519.Sign(first, text), nil },
	}}
	for _, k := range others {
		signers = append(signers, noteKey{c.Origin, k.Algorithm(), k.Public(), k.SignMessage})
	}
	return note.Sign(&note.Note{Text: c.text()}, signers...)
}

var errNotCheckpoint = errors.New("it is not a checkpoint, such as `guardian audit checkpoint` prints")

// ParseCheckpoint reads what a note claims. It verifies nothing.
func ParseCheckpoint(signed []byte) (Checkpoint, error) {
	lines := strings.SplitN(string(signed), "\n", 4)
	if len(lines) < 4 {
		return Checkpoint{}, errNotCheckpoint
	}
	// What does not parse fails the comparison below.
	c := Checkpoint{Origin: lines[0]}
	c.Size, _ = strconv.ParseInt(lines[1], 10, 63)
	c.Root, _ = tlog.ParseHash(lines[2])
	if c.Size < 0 || !bytes.HasPrefix(signed, []byte(c.text()+"\n")) {
		return Checkpoint{}, errNotCheckpoint
	}
	return c, nil
}

// OpenCheckpoint verifies a note, and returns it with the algorithms that signed.
//
// It needs Ed25519 and ML-DSA-65, and every signature under the Guardian's name
// must verify. A retired key counts and a revoked one does not. Signatures under
// other names, such as those of witnesses, are ignored.
func OpenCheckpoint(signed []byte, keys *acs.KeySet) (_ Checkpoint, algorithms []string, _ error) {
	c, err := ParseCheckpoint(signed)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	if c.Origin != keys.GuardianID {
		return Checkpoint{}, nil, fmt.Errorf("it is from %q, but the keys are those of %q", c.Origin, keys.GuardianID)
	}
	// Given no keys, package note only splits the lines. Given some, it would
	// pass over a second signature by the same key.
	_, err = note.Open(signed, nil)
	split, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok || split.Note.Text != c.text() {
		return Checkpoint{}, nil, errors.New("its signatures are malformed")
	}
	for _, signature := range split.Note.UnverifiedSigs {
		if signature.Name != c.Origin {
			continue
		}
		algorithm, err := c.verify(signature, keys)
		if err != nil {
			return Checkpoint{}, nil, err
		}
		algorithms = append(algorithms, algorithm)
	}
	for _, needed := range []string{Ed25519, acs.MLDSA65} {
		if !slices.Contains(algorithms, needed) {
			return Checkpoint{}, nil, fmt.Errorf("it has no %s signature", needed)
		}
	}
	return c, algorithms, nil
}

func (c Checkpoint) verify(signature note.Signature, keys *acs.KeySet) (algorithm string, _ error) {
	for _, k := range keys.All() {
		if (noteKey{origin: c.Origin, algorithm: k.Algorithm, public: k.Bytes}).KeyHash() != signature.Hash {
			continue
		}
		value, err := base64.StdEncoding.Strict().DecodeString(signature.Base64)
		if err != nil || !verifies(k, []byte(c.text()), value[4:]) {
			return "", fmt.Errorf("its %s signature does not verify", k.Algorithm)
		}
		if keys.IsRevoked(k.ID) {
			return "", fmt.Errorf("it is signed with the key %q, which is revoked", k.ID)
		}
		return k.Algorithm, nil
	}
	return "", fmt.Errorf("it is signed with an unknown key (%08x); "+
		"if the Guardian has a new one, get its keys again", signature.Hash)
}

func verifies(k acs.PublicKey, text, signature []byte) bool {
	if k.Algorithm == Ed25519 {
		return len(k.Bytes) == ed25519.PublicKeySize && ed25519.Verify(k.Bytes, text, signature)
	}
	key, err := acs.NewPublicKey(k.ID, k.Algorithm, k.Bytes)
	return err == nil && key.VerifyMessage(text, signature)
}

// A noteKey is a [note.Signer].
type noteKey struct {
	origin, algorithm string
	public            []byte
	sign              func(text []byte) ([]byte, error)
}

func (k noteKey) Name() string                     { return k.origin }
func (k noteKey) Sign(text []byte) ([]byte, error) { return k.sign(text) }

func (k noteKey) KeyHash() uint32 {
	kind := "\xff" + k.algorithm // C2SP's byte for an algorithm that has none of its own
	if k.algorithm == Ed25519 {
		kind = "\x01"
	}
	sum := sha256.Sum256(append([]byte(k.origin+"\n"+kind), k.public...))
	return binary.BigEndian.Uint32(sum[:])
}
