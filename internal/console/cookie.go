package console

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	cookieName = "guardian"
	signInLife = 8 * time.Hour
)

// A ticket is what the cookie holds. Nothing else is kept of a sign-in, so it
// holds on every replica, and ends the moment that its token does.
//
// A browser sends a cookie to every port of a host, and an agent may listen on
// one. So the ticket is sealed, and changes nothing without its proof.
type ticket struct {
	Token   string
	Expires time.Time
	CSRF    string // what the pages put in their forms
	Proof   string // what static/proof.js adds to them; no page has it
}

// A sealer makes tickets unreadable and unforgeable.
type sealer struct{ aead cipher.AEAD }

func newSealer(key [32]byte) sealer {
	block, _ := aes.NewCipher(key[:])              // fails only for another size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return sealer{aead}
}

func (s sealer) seal(t ticket) (string, error) {
	plain, err := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, nil)), err
}

// open returns a ticket that s has sealed, unless it has expired.
func (s sealer) open(text string, now time.Time) (t ticket, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return ticket{}, false
	}
	plain, err := s.aead.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &t) != nil || !now.Before(t.Expires) {
		return ticket{}, false
	}
	return t, true
}

func (v *visit) setCookie(value string, maxAge int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The Origin tells of TLS that a proxy has ended.
		Secure: v.TLS != nil || strings.HasPrefix(v.Header.Get("Origin"), "https://"),
	})
}
