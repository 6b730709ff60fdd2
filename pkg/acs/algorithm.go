package acs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/maphash"
	"io"
	"math/big"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/slhdsa"
	"golang.org/x/crypto/hkdf"
)

// The signature algorithms (section 10.1). ML-DSA and SLH-DSA are pure, with an
// empty context.
const (
	// HMACSHA256 is the baseline. Both sides hold its secret.
	HMACSHA256 = "HMAC-SHA256"
	// MLDSA65 has a 32-byte seed for its private key, and 1,952 public bytes.
	MLDSA65 = "ML-DSA-65"
	// SLHDSA128s is the SHA2 set, with 64 private bytes and 32 public ones.
	// Signing takes hundreds of milliseconds.
	SLHDSA128s = "SLH-DSA-128s"
	// ECDSAP256 signs a SHA-256 digest, as r and s of 32 bytes each. Its keys
	// are a 32-byte scalar and an uncompressed point.
	ECDSAP256 = "ECDSA-P256"
	// MLDSA65ECDSAP256 signs with both, and both must verify (section 10.2). Each
	// of its keys is the ML-DSA one followed by the ECDSA one.
	MLDSA65ECDSAP256 = MLDSA65 + "+" + ECDSAP256
)

// Algorithms returns the names of the algorithms that a [Key] can have.
func Algorithms() []string {
	return []string{HMACSHA256, MLDSA65, SLHDSA128s, ECDSAP256, MLDSA65ECDSAP256}
}

type (
	signer   func(message []byte) ([]byte, error)
	verifier func(message, signature []byte) bool
)

// A scheme is a public-key algorithm. Its functions get keys of the right size.
type scheme struct {
	privateSize, publicSize int

	generate func() ([]byte, error)
	signer   func(private []byte) (_ signer, public []byte, _ error)
	verifier func(public []byte) (verifier, error)
}

var schemes = map[string]*scheme{MLDSA65: &mlDSA, SLHDSA128s: &slhDSA, ECDSAP256: &ecDSA, MLDSA65ECDSAP256: &hybrid}

func schemeOf(algorithm string) (*scheme, error) {
	if s := schemes[algorithm]; s != nil {
		return s, nil
	}
	choices := strings.Join(Algorithms()[1:], ", ")
	return nil, fmt.Errorf("%q is not a public-key algorithm; choose from %s", algorithm, choices)
}

var mlDSA = scheme{
	privateSize: mldsa65.SeedSize, publicSize: mldsa65.PublicKeySize,
	generate: func() ([]byte, error) {
		seed := make([]byte, mldsa65.SeedSize)
		_, err := rand.Read(seed)
		return seed, err
	},
	signer: func(seed []byte) (signer, []byte, error) {
		public, private := mldsa65.NewKeyFromSeed((*[mldsa65.SeedSize]byte)(seed))
		return func(message []byte) ([]byte, error) {
			signature := make([]byte, mldsa65.SignatureSize)
			return signature, mldsa65.SignTo(private, message, nil, true, signature)
		}, public.Bytes(), nil
	},
	verifier: func(public []byte) (verifier, error) {
		key := new(mldsa65.PublicKey)
		return func(message, signature []byte) bool {
			return len(signature) == mldsa65.SignatureSize && mldsa65.Verify(key, message, nil, signature)
		}, key.UnmarshalBinary(public)
	},
}

const slhSignatureSize = 7856

var slhDSA = scheme{
	privateSize: 64, publicSize: 32,
	generate: func() ([]byte, error) {
		_, key, err := slhdsa.GenerateKey(rand.Reader, slhdsa.SHA2_128s)
		if err != nil {
			return nil, err
		}
		return key.MarshalBinary()
	},
	signer: func(private []byte) (signer, []byte, error) {
		key := &slhdsa.PrivateKey{ID: slhdsa.SHA2_128s}
		return func(message []byte) ([]byte, error) {
			return key.Sign(rand.Reader, message, crypto.Hash(0))
		}, private[32:], key.UnmarshalBinary(private)
	},
	verifier: func(public []byte) (verifier, error) {
		key := &slhdsa.PublicKey{ID: slhdsa.SHA2_128s}
		return func(message, signature []byte) bool {
			return len(signature) == slhSignatureSize && slhdsa.Verify(key, slhdsa.NewMessage(message), signature, nil)
		}, key.UnmarshalBinary(public)
	},
}

const scalarSize = 32

var ecDSA = scheme{
	privateSize: scalarSize, publicSize: 1 + 2*scalarSize,
	generate: func() ([]byte, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		return key.Bytes()
	},
	signer: func(private []byte) (signer, []byte, error) {
		key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), private)
		if err != nil {
			return nil, nil, err
		}
		public, err := key.PublicKey.Bytes()
		return func(message []byte) ([]byte, error) {
			digest := sha256.Sum256(message)
			r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, scalarSize)), s.FillBytes(make([]byte, scalarSize))...), nil
		}, public, err
	},
	verifier: func(public []byte) (verifier, error) {
		key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), public)
		return func(message, signature []byte) bool {
			if len(signature) != 2*scalarSize {
				return false
			}
			digest := sha256.Sum256(message)
			r, s := new(big.Int).SetBytes(signature[:scalarSize]), new(big.Int).SetBytes(signature[scalarSize:])
			return ecdsa.Verify(key, digest[:], r, s)
		}, err
	},
}

var hybrid = scheme{
	privateSize: mlDSA.privateSize + ecDSA.privateSize, publicSize: mlDSA.publicSize + ecDSA.publicSize,
	generate: func() ([]byte, error) {
		first, err1 := mlDSA.generate()
		second, err2 := ecDSA.generate()
		return slices.Concat(first, second), errors.Join(err1, err2)
	},
	signer: func(private []byte) (signer, []byte, error) {
		first, public1, err1 := mlDSA.signer(private[:mlDSA.privateSize])
		second, public2, err2 := ecDSA.signer(private[mlDSA.privateSize:])
		return func(message []byte) (both []byte, _ error) {
			for _, sign := range []signer{first, second} {
				signature, err := sign(message)
				if err != nil {
					return nil, err
				}
				both = append(binary.BigEndian.AppendUint32(both, uint32(len(signature))), signature...)
			}
			return both, nil
		}, slices.Concat(public1, public2), errors.Join(err1, err2)
	},
	verifier: func(public []byte) (verifier, error) {
		first, err1 := mlDSA.verifier(public[:mlDSA.publicSize])
		second, err2 := ecDSA.verifier(public[mlDSA.publicSize:])
		return func(message, rest []byte) bool {
			for _, verify := range []verifier{first, second} {
				if len(rest) < 4 {
					return false
				}
				end := 4 + int64(binary.BigEndian.Uint32(rest))
				if end > int64(len(rest)) || !verify(message, rest[4:end]) {
					return false
				}
				rest = rest[end:]
			}
			return len(rest) == 0
		}, errors.Join(err1, err2)
	},
}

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
