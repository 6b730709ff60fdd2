// Package digest holds the digest key, the secret that all replicas share. With it
// Guardian stores names that can be compared but not guessed, and encrypts the
// state that it must be able to read again.
package digest

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Key is the digest key, ready for use. It is safe for concurrent use.
type Key struct {
	macs sync.Pool
	aead cipher.AEAD
}

// NewKey returns the Key for the contents of digest.key.
func NewKey(secret []byte) *Key {
	k := new(Key)
	k.macs.New = func() any { return hmac.New(sha256.New, secret) }
	// NewX fails only for a key of another size.
	k.aead, _ = chacha20poly1305.NewX(k.Sum([]byte("session state")).Bytes())
	return k
}

// Sum returns the keyed digest of data. Some digests are published and some are
// used as keys, so each use must start its data in a way that no other use can.
func (k *Key) Sum(data []byte) auditchain.Hash {
	mac := k.macs.Get().(hash.Hash)
	defer k.macs.Put(mac)
	mac.Reset()
	mac.Write(data)
	return auditchain.Hash(mac.Sum(nil))
}

// Name returns a name for a stored row, made from parts that may be an agent's content.
func (k *Key) Name(parts ...string) string {
	// The plus sign keeps to ASCII. Without it, the spelling follows Go's version of Unicode.
	return k.Sum(fmt.Appendf(nil, "claim %+q", parts)).String()
}

// Arguments returns the digest that a receipt has of a call's arguments.
func (k *Key) Arguments(arguments acs.Value) auditchain.Hash {
	return k.Sum(auditchain.Sum(arguments.Bytes()).Bytes())
}

// IdempotencyKey returns the digest by which an effect finds the call that had this key.
func (k *Key) IdempotencyKey(key string) auditchain.Hash { return k.Sum([]byte("key " + key)) }

// Targets returns a digest of each target, so that targets can be compared whole
// although their text is masked and cut.
func (k *Key) Targets(names ...string) (digests []auditchain.Hash) {
	for _, name := range names {
		digests = append(digests, k.Sum([]byte("target "+name)))
	}
	return digests
}

// UserPart returns the erasable part of a record that names a user.
func (k *Key) UserPart(id string) ([]byte, error) {
	return auditchain.User{Salt: k.Sum([]byte("user " + id)), ID: id}.Bytes()
}

// User returns the digest that a receipt has of a user, or none for "".
func (k *Key) User(id string) auditchain.Hash {
	if id == "" {
		return auditchain.Hash{}
	}
	part, _ := k.UserPart(id) // The id came from valid JSON.
	return auditchain.Sum(part)
}

// Encrypt protects session state that may name a person or a target, such as an Intent.
// A session needs that text to go on, so it cannot be erased with the payloads.
func (k *Key) Encrypt(text []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	rand.Read(nonce)
	return k.aead.Seal(nonce, nonce, text, nil)
}

// Decrypt returns the text that was given to [Key.Encrypt].
func (k *Key) Decrypt(data []byte) ([]byte, error) {
	const n = chacha20poly1305.NonceSizeX
	if len(data) < n {
		return nil, errors.New("the encrypted text is cut short")
	}
	return k.aead.Open(nil, data[:n], data[n:], nil)
}
