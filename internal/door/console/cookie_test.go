package console

import (
	"testing"
	"time"
)

func TestCookieCipher(t *testing.T) {
	t.Parallel()
	now, s := time.Now(), newCookieCipher([32]byte{1})
	sealed, err := s.seal(ticket{Token: "gdn_x", Expires: now.Add(signInLifetime)})
	if got, ok := s.open(sealed, now); err != nil || !ok || got.Token != "gdn_x" {
		t.Fatalf("opened %+v, %v, %v", got, ok, err)
	}
	for name, c := range map[string]struct {
		cookieCipher
		text string
		at   time.Time
	}{
		"expired":     {s, sealed, now.Add(signInLifetime)},
		"another key": {newCookieCipher([32]byte{2}), sealed, now},
		"cut":         {s, sealed[:len(sealed)-4], now},
		"empty":       {s, "", now},
	} {
		if got, ok := c.open(c.text, c.at); ok || got.Token != "" {
			t.Errorf("%s: opened %+v", name, got)
		}
	}
}
