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
	cookiePrefix   = "guardian"
	signInLifetime = 8 * time.Hour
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

// A cookieCipher makes tickets unreadable and unforgeable.
type cookieCipher struct {
	aead cipher.AEAD
	key  [32]byte
}

func newCookieCipher(key [32]byte) cookieCipher {
	block, _ := aes.NewCipher(key[:])              // It fails only for another size.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for another cipher.
	return cookieCipher{aead, key}
}

func (c cookieCipher) seal(t ticket) (string, error) {
	plain, err := json.Marshal(t)
	return base64.RawURLEncoding.EncodeToString(c.aead.Seal(nil, nil, plain, nil)), err
}

// open returns a ticket that c has sealed, unless it has expired.
func (c cookieCipher) open(text string, now time.Time) (t ticket, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return ticket{}, false
	}
	plain, err := c.aead.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &t) != nil || !now.Before(t.Expires) {
		return ticket{}, false
	}
	return t, true
}

// name returns the name of the cookie that this Guardian sets at a host and
// port. All ports of a host share their cookies, so with one name for all, two
// Guardians would sign each other out.
func (c cookieCipher) name(host string) string {
	mac := hmac.New(sha256.New, c.key[:])
	mac.Write([]byte(host))
	return fmt.Sprintf("%s_%x", cookiePrefix, mac.Sum(nil)[:4])
}

// tickets returns those in a request's cookies, first the one that was set at this
// address. Another may be a replica's, which a proxy knows by another address.
func (c *console) tickets(r *request) (tickets []ticket) {
	own := c.cookies.name(r.Host)
	for _, cookie := range r.Cookies() {
		t, ok := c.cookies.open(cookie.Value, r.now)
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

func (c *console) setCookie(r *request, value string, maxAge int) {
	http.SetCookie(r.w, &http.Cookie{
		Name:     c.cookies.name(r.Host),
		Value:    value,
		Path:     c.base + "/",
		MaxAge:   maxAge,
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		// The Origin tells of TLS that a proxy has ended.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}
