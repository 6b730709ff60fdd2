package acs

// Some vectors give intermediate values, or keys that NewHMACKey refuses.
var SessionKeys = sessionKeys

func SigningInput(envelope Value) Value { return Value{string(signingInput(signatureIn(envelope)))} }

// MaxAnswer is the size of the largest answer that a Client reads.
const MaxAnswer = maxAnswer

// RawKey returns a Key that uses secret for every session, without HKDF.
func RawKey(id string, secret []byte) *Key {
	return &Key{id: id, algorithm: HMACSHA256, sessionKey: func(string) []byte { return secret }}
}
