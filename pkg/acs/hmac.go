package acs

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"hash/maphash"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/hkdf"
)

// sessionKeys returns the function that derives a session's key from a secret
// (section 10). HKDF's extract step is the same for every session.
func sessionKeys(secret []byte) func(sessionID string) []byte {
	prk := hkdf.Extract(sha256.New, secret, nil)
	return func(sessionID string) []byte {
		key := make([]byte, sha256.Size)
		_, _ = io.ReadFull(hkdf.Expand(sha256.New, prk, []byte(sessionID)), key) // it has 255 times as much
		return key
	}
}

// A sessionMAC is an HMAC that is ready for one session of one key. Making it
// takes longer than signing a step.
type sessionMAC struct {
	key       *Key
	sessionID string
	hash.Hash
}

// recentMACs holds one sessionMAC for each of its places, so nobody can make it
// grow. Whoever uses one takes it out meanwhile.
var (
	recentMACs [1024]atomic.Pointer[sessionMAC]
	macSeed    = maphash.MakeSeed()
)

func (k *Key) mac(sessionID string, input []byte) []byte {
	place := &recentMACs[maphash.String(macSeed, sessionID)%uint64(len(recentMACs))]
	m := place.Swap(nil)
	if m == nil || m.key != k || m.sessionID != sessionID {
		m = &sessionMAC{k, strings.Clone(sessionID), hmac.New(sha256.New, k.sessionKey(sessionID))}
	}
	defer place.Store(m)
	m.Reset()
	m.Write(input)
	return m.Sum(nil)
}
