package acs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/hkdf"
)

// HMACSHA256 is the baseline signature algorithm (section 10).
const HMACSHA256 = "HMAC-SHA256"

// minSecret is the shortest secret that section 10 allows, in bytes.
const minSecret = 32

// A Key signs and verifies envelopes. The algorithm belongs to the key: what
// an envelope says about it is checked, never obeyed.
type Key struct {
	id string
	// The secret lives in a closure, where no way of printing a Key reaches it.
	sessionKey func(sessionID string) []byte
}

// NewHMACKey returns the key that an agent and a Guardian share under the
// label id. The secret is used as it is, and must be 32 random bytes or more.
func NewHMACKey(id string, secret []byte) (*Key, error) {
	if !isLabel(id) {
		return nil, errors.New("a key id must be " + labelRule)
	}
	if len(secret) < minSecret {
		return nil, fmt.Errorf("the secret has %d bytes, but needs %d or more; make one with `openssl rand -hex 32`", len(secret), minSecret)
	}
	return &Key{id: id, sessionKey: sessionKeys(secret)}, nil
}

// ID returns the key's label.
func (k *Key) ID() string { return k.id }

// Algorithm returns the ACS name of the key's algorithm.
func (k *Key) Algorithm() string { return HMACSHA256 }

// Sign returns a request or a response with its signature for the session.
func (k *Key) Sign(envelope Value, sessionID string) Value {
	name, body := signedBody(envelope)
	signature := Value{}.
		With("algorithm", Quote(k.Algorithm())).
		With("key_id", Quote(k.id)).
		With("value", Quote(mac(k.sessionKey(sessionID), signingInput(envelope))))
	return envelope.With(name, body.With("signature", signature))
}

// Verify checks that k signed the envelope for the session. The error is an
// [*Error].
func (k *Key) Verify(envelope Value, sessionID string) error {
	_, body := signedBody(envelope)
	signature := body.Get("signature")
	switch {
	case signature.IsZero():
		return Errorf(CodeSignatureInvalid, "signature_missing", "there is no signature; every envelope needs one")
	case signature.Get("key_id").Text() != k.id:
		return Errorf(CodeSignatureInvalid, "key_mismatch", "the signature must name the key %q", k.id)
	case signature.Get("algorithm").Text() != k.Algorithm():
		return Errorf(CodeSignatureInvalid, "algorithm_mismatch", "the key %q signs with %s only", k.id, k.Algorithm())
	case onlyNames("algorithm", "key_id", "value")(signature) != nil:
		// The schema admits others, but no MAC covers them: anyone on the path
		// could add one, and so change the request's hash and its record.
		return Errorf(CodeSignatureInvalid, "signature_malformed", "a signature has no members but algorithm, key_id and value")
	}
	// Comparing the encoded form admits one spelling of the MAC.
	want := mac(k.sessionKey(sessionID), signingInput(envelope))
	if !hmac.Equal([]byte(signature.Get("value").Text()), []byte(want)) {
		return Errorf(CodeSignatureInvalid, "signature_mismatch",
			"the signature does not match; check that both sides hold the same secret for %q, in the same encoding", k.id)
	}
	return nil
}

// sessionKeys returns the HKDF of a secret. Its extract step is the same for
// every session, so that is done once.
func sessionKeys(secret []byte) func(sessionID string) []byte {
	prk := hkdf.Extract(sha256.New, secret, nil)
	return func(sessionID string) []byte {
		key := make([]byte, sha256.Size)
		_, _ = io.ReadFull(hkdf.Expand(sha256.New, prk, []byte(sessionID)), key) // fails only past 255 blocks
		return key
	}
}

func mac(key []byte, input Value) string {
	h := hmac.New(sha256.New, key)
	h.Write(input.Bytes())
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// signingInput returns the whole envelope less its signature.
func signingInput(envelope Value) Value {
	name, body := signedBody(envelope)
	return envelope.With(name, body.With("signature", Value{}))
}

// signedBody returns the member of an envelope that carries the signature.
func signedBody(envelope Value) (name string, body Value) {
	for name, body := range envelope.Members() {
		if name == "params" || name == "result" || name == "error" {
			return name, body
		}
	}
	return "params", Value{}
}
