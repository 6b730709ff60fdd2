package acs

import (
	"bytes"
	"crypto/hmac"
	"encoding/base64"
	"errors"
	"fmt"
)

// minSecret is the shortest secret that section 10 allows, in bytes.
const minSecret = 32

var errKeyID = errors.New("a key id must be " + labelRule)

// A Key signs and verifies envelopes. The algorithm belongs to the key: what
// an envelope says about it is checked, never obeyed.
type Key struct {
	id, algorithm string
	public        []byte

	// Secrets live in closures, where no way of printing a Key reaches them.
	sessionKey func(sessionID string) []byte // for HMAC; the others are then nil
	sign       signer                        // nil for a public key
	verify     verifier
}

// NewHMACKey returns the key that an agent and a Guardian share under the
// label id. The secret is used as it is, and must be 32 random bytes or more.
func NewHMACKey(id string, secret []byte) (*Key, error) {
	if !isLabel(id) {
		return nil, errKeyID
	}
	if len(secret) < minSecret {
		return nil, fmt.Errorf("the secret has %d bytes, but needs %d or more; "+
			"make one with `openssl rand -hex 32`", len(secret), minSecret)
	}
	return &Key{id: id, algorithm: HMACSHA256, sessionKey: sessionKeys(secret)}, nil
}

// GeneratePrivateKey returns new private bytes for [NewPrivateKey].
func GeneratePrivateKey(algorithm string) ([]byte, error) {
	s, err := schemeOf(algorithm)
	if err != nil {
		return nil, err
	}
	return s.generate()
}

// NewPrivateKey returns a key that signs and verifies with a public-key
// algorithm. The constants for the algorithms give the form of its bytes.
func NewPrivateKey(id, algorithm string, private []byte) (*Key, error) {
	s, err := schemeOf(algorithm)
	if err != nil {
		return nil, err
	}
	if len(private) != s.privateSize {
		return nil, fmt.Errorf("the private key has %d bytes, but %s needs %d", len(private), algorithm, s.privateSize)
	}
	sign, public, err := s.signer(bytes.Clone(private))
	if err != nil {
		return nil, fmt.Errorf("it is not a private key for %s", algorithm)
	}
	k, err := NewPublicKey(id, algorithm, public)
	if err == nil {
		k.sign = sign
	}
	return k, err
}

// NewPublicKey returns a key that only verifies.
func NewPublicKey(id, algorithm string, public []byte) (*Key, error) {
	s, err := schemeOf(algorithm)
	switch {
	case err != nil:
		return nil, err
	case !isLabel(id):
		return nil, errKeyID
	case len(public) != s.publicSize:
		return nil, fmt.Errorf("the public key has %d bytes, but %s needs %d", len(public), algorithm, s.publicSize)
	}
	k := &Key{id: id, algorithm: algorithm, public: bytes.Clone(public)}
	if k.verify, err = s.verifier(k.public); err != nil {
		return nil, fmt.Errorf("it is not a public key for %s", algorithm)
	}
	return k, nil
}

// ID returns the key's label.
func (k *Key) ID() string { return k.id }

// Algorithm returns the ACS name of the key's algorithm.
func (k *Key) Algorithm() string { return k.algorithm }

// Public returns the bytes for [NewPublicKey], or nil for an HMAC key.
func (k *Key) Public() []byte { return bytes.Clone(k.public) }

// Sign returns a request or a response with its signature for the session.
func (k *Key) Sign(envelope Value, sessionID string) (Value, error) {
	var value []byte
	var err error
	place := signatureIn(envelope)
	if k.sessionKey != nil {
		value = k.mac(sessionID, signingInput(place))
	} else {
		value, err = k.SignMessage(signingInput(place))
	}
	if err != nil {
		return Value{}, err
	}
	signature := `{"algorithm":"` + k.algorithm + `","key_id":` + Quote(k.id).text +
		`,"value":"` + base64.StdEncoding.EncodeToString(value) + `"}`
	return place.fill(`"signature"`, Value{signature}), nil
}

// SignMessage signs bytes with a private key. Whoever can choose them can have
// an envelope signed, so they must not be able to start with "{".
func (k *Key) SignMessage(message []byte) ([]byte, error) {
	if k.sign == nil {
		return nil, fmt.Errorf("the key %q has no private half to sign with", k.id)
	}
	return k.sign(message)
}

// VerifyMessage reports whether signature is from [Key.SignMessage].
func (k *Key) VerifyMessage(message, signature []byte) bool {
	return k.verify != nil && k.verify(message, signature)
}

// Verify checks that k signed the envelope for the session. The error is an
// [*Error].
func (k *Key) Verify(envelope Value, sessionID string) error {
	place := signatureIn(envelope)
	var algorithm, id, text string
	var extra bool
	for name, member := range place.member.Members() {
		switch name {
		case "algorithm":
			algorithm = member.sharedText()
		case "key_id":
			id = member.sharedText()
		case "value":
			text = member.sharedText()
		default:
			extra = true
		}
	}
	switch {
	case place.member.IsZero():
		return Errorf(CodeSignatureInvalid, "signature_missing", "there is no signature; every envelope needs one")
	case id != k.id:
		return Errorf(CodeSignatureInvalid, "key_mismatch", "the signature must name the key %q", k.id)
	case algorithm != k.algorithm:
		return Errorf(CodeSignatureInvalid, "algorithm_mismatch", "the key %q signs with %s only", k.id, k.algorithm)
	case extra:
		// The schema admits others, but nothing signs them: anyone on the path
		// could add one, and so change the request's hash and its record.
		return Errorf(CodeSignatureInvalid, "signature_malformed",
			"a signature has no members but algorithm, key_id and value")
	}
	value, _ := base64.StdEncoding.DecodeString(text)
	if base64.StdEncoding.EncodeToString(value) != text {
		value = nil // a signature has one spelling
	}
	switch input := signingInput(place); {
	case k.sessionKey == nil && !k.VerifyMessage(input, value):
		return Errorf(CodeSignatureInvalid, "signature_mismatch",
			"the signature does not match; check that the public key %q is the signer's", k.id)
	case k.sessionKey != nil && !hmac.Equal(value, k.mac(sessionID, input)):
		return Errorf(CodeSignatureInvalid, "signature_mismatch",
			"the signature does not match; check that both sides hold the same secret for %q, in the same encoding",
			k.id)
	}
	return nil
}

// signingInput returns the whole envelope less its signature.
func signingInput(signature slot) []byte {
	input := make([]byte, 0, len(signature.before)+len(",")+len(signature.after))
	return append(append(append(input, signature.before...), signature.separator()...), signature.after...)
}

// signatureIn returns the place of an envelope's signature. If its body is no
// object, that is in an empty one.
func signatureIn(envelope Value) slot {
	name, start := bodyOf(envelope)
	if start == 0 || envelope.text[start] != '{' {
		return signatureIn(envelope.With(name, Value{"{}"}))
	}
	return slotIn(envelope.text, start, `"signature"`)
}

// bodyOf returns the name of the member of an envelope that carries the signature,
// and where its value starts, or 0 if there is none.
func bodyOf(envelope Value) (name string, start int) {
	if envelope.Kind() != Object {
		return "params", 0
	}
	for rest := envelope.text[1:]; len(rest) > 1; _, rest = next(rest) {
		n := stringLen(rest)
		if name, rest = rest[1:n-1], rest[n+1:]; name == "params" || name == "result" || name == "error" {
			return name, len(envelope.text) - len(rest)
		}
	}
	return "params", 0
}

func signedBody(envelope Value) (name string, body Value) {
	name, _ = bodyOf(envelope)
	return name, envelope.Get(name)
}
