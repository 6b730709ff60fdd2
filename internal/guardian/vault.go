package guardian

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A vault encrypts session state that may name a person or a target, such as an
// Intent. A session needs that text to go on, so it cannot be erased with the
// payloads. Only a holder of the digest key can read it.
type vault struct{ aead cipher.AEAD }

func newVault(key auditchain.Hash) *vault {
	aead, _ := chacha20poly1305.NewX(key[:]) // fails only for a key of another size
	return &vault{aead}
}

func (v *vault) encrypt(text []byte) []byte {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	rand.Read(nonce)
	return v.aead.Seal(nonce, nonce, text, nil)
}

func (v *vault) decrypt(data []byte) ([]byte, error) {
	const n = chacha20poly1305.NonceSizeX
	if len(data) < n {
		return nil, errors.New("the encrypted text is cut short")
	}
	return v.aead.Open(nil, data[:n], data[n:], nil)
}

// marshalChange returns the stored form of a change to s.
func (v *vault) marshalChange(s *state, c change) ([]byte, error) {
	if c == (change{}) {
		return nil, nil
	}
	// Sightings are keyed digests. Only under labels do they name their sources.
	var private change
	if st := c.Standing; st != nil && (st.Traits != nil || st.Lineage != nil || s.Terms.Labelled) {
		private.Standing, c.Standing = st, nil
	}
	if c.Approval != nil && c.Approval.Reason != "" {
		private.Approval, c.Approval = c.Approval, nil
	}
	if private != (change{}) {
		text, err := json.Marshal(private)
		if err != nil {
			return nil, err
		}
		c.Encrypted = base64.StdEncoding.EncodeToString(v.encrypt(text))
	}
	return json.Marshal(c, json.Deterministic(true))
}

// unmarshalChange reads a stored change. A nil vault leaves out what is encrypted.
func (v *vault) unmarshalChange(data []byte) (c change, err error) {
	if data == nil {
		return c, nil
	}
	if err = json.Unmarshal(data, &c, strictly); err != nil || c.Encrypted == "" || v == nil {
		return c, err
	}
	if data, err = base64.StdEncoding.DecodeString(c.Encrypted); err != nil {
		return c, err
	}
	if data, err = v.decrypt(data); err != nil {
		return c, err
	}
	err = json.Unmarshal(data, &c, strictly)
	return c, err
}
