package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	cookiePrefix = "guardian"
	signInLife   = 8 * time.Hour
)

// A ticket is what the cookie holds. The store keeps nothing of a sign-in but its
// end, so it holds on every replica, and ends the moment that its token does.
//
// A browser sends a cookie to every port of a host, and an agent may listen on
// one. So the ticket is sealed, and changes nothing without its proof.
type ticket struct {
	Token   string
	Expires time.Time
	CSRF    string // what the pages put in their forms; it also names the sign-in
	Proof   string // what static/proof.js adds to them; no page has it
}

// A sealer makes tickets unreadable and unforgeable.
type sealer struct {
	aead cipher.AEAD
	key  [32]byte
}

func newSealer(key [32]byte) sealer {
	block, _ := aes.NewCipher(key[:])              // fails only for another size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // fails only for another cipher
	return sealer{aead, key}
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

// cookieName returns the name of the cookie that this Guardian sets at a host and
// port. All ports of a host share their cookies, so with one name for all, two
// Guardians would sign each other out.
func (s sealer) cookieName(host string) string {
	mac := hmac.New(sha256.New, s.key[:])
	mac.Write([]byte(host))
	return fmt.Sprintf("%s_%x", cookiePrefix, mac.Sum(nil)[:4])
}

// tickets returns those in a visit's cookies, first the one that was set at this
// address. Another may be a replica's, which a proxy knows by another address.
func (c *console) tickets(v *visit) (tickets []ticket) {
	own := c.sealer.cookieName(v.Host)
	for _, cookie := range v.Cookies() {
		t, ok := c.sealer.open(cookie.Value, v.now)
		switch {
		case !ok:
		case cookie.Name == own:
			tickets = slices.Insert(tickets, 0, t)
		case strings.HasPrefix(cookie.Name, cookiePrefix):
			tickets = append(tickets, t)
		}
	}
	return tickets
}

func (c *console) setCookie(v *visit, value string, maxAge int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: c.sealer.cookieName(v.Host), Value: value, Path: c.base + "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The Origin tells of TLS that a proxy has ended.
		Secure: v.TLS != nil || strings.HasPrefix(v.Header.Get("Origin"), "https://"),
	})
}
