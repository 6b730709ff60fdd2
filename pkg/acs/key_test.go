package acs_test

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/acs"
)

func TestNewHMACKey(t *testing.T) {
	for _, tt := range []struct{ id, secret, want string }{
		{"k", secret[:31], "has 31 bytes"},
		{"", secret, "key id"},
		{"a\nb", secret, "key id"},
		{"\xff", secret, "key id"},
		{strings.Repeat("k", 257), secret, "key id"},
	} {
		if _, err := acs.NewHMACKey(tt.id, []byte(tt.secret)); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q: got %v, want %q", tt.id, err, tt.want)
		}
	}
	if k, err := acs.NewHMACKey("k", []byte(secret[:32])); err != nil || k.ID() != "k" {
		t.Errorf("got %v, %v for 32 bytes", k, err)
	}
}

func TestKeyDoesNotPrint(t *testing.T) {
	prk := must(hkdf.Extract(sha256.New, []byte(secret), nil))
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		printed := fmt.Sprintf(verb, []any{key, *key, acs.Client{Key: key}})
		for _, hidden := range [][]byte{prk[:4], []byte(secret[:4])} {
			for _, form := range []string{"%s", "%x", "%d"} {
				if strings.Contains(printed, strings.Trim(fmt.Sprintf(form, hidden), "[]")) {
					t.Errorf("%s shows the secret: %s", verb, printed)
				}
			}
		}
	}
}

func TestVerify(t *testing.T) {
	signed := must(key.Sign(value(fullEnvelope), sessionID))
	mac := signed.Get("params", "signature", "value").Text()
	withMAC := func(mac string) acs.Value { return set(signed, "/params/signature/value", acs.Quote(mac)) }
	for name, tt := range map[string]struct {
		envelope acs.Value
		want     string
	}{
		"absent":          {acs.Value{}, "no signature"},
		"unsigned":        {set(signed, "/params/signature", acs.Value{}), "no signature"},
		"not an object":   {set(signed, "/params/signature", acs.Quote(mac)), "must name the key"},
		"another key id":  {set(signed, "/params/signature/key_id", acs.Quote("K1")), "must name the key"},
		"no algorithm":    {set(signed, "/params/signature/algorithm", acs.Quote("none")), "HMAC-SHA256 only"},
		"extra member":    {set(signed, "/params/signature/note", acs.Quote("unsigned")), "no members but"},
		"another session": {must(key.Sign(signed, strings.ToUpper(sessionID))), "does not match"},
		"another secret":  {must(must(acs.NewHMACKey("k1", []byte(secret+"\n"))).Sign(signed, sessionID)), "does not match"},
		"empty MAC":       {withMAC(""), "does not match"},
		"no padding":      {withMAC(mac[:43]), "does not match"},
		"line break":      {withMAC(mac + "\n"), "does not match"},
		"spare bits set":  {withMAC(mac[:42] + string(rune(mac[42]+1)) + "="), "does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			err := key.Verify(tt.envelope, sessionID)
			wantRefusal(t, err, acs.CodeSignatureInvalid, tt.want)
			if strings.Contains(fmt.Sprint(err), mac[:8]) {
				t.Errorf("%v gives the right MAC away", err)
			}
		})
	}
}

func TestAnyChangeBreaksTheSignature(t *testing.T) {
	bodies := []string{"params", "result", "error"}
	rapid.Check(t, func(t *rapid.T) {
		envelope := value(`{"jsonrpc":"2.0","id":1}`).With(rapid.SampledFrom(bodies).Draw(t, "body"), fromModel(objectModel.Draw(t, "members")))
		session := texts.Draw(t, "session")
		signed := must(key.Sign(envelope, session))
		if err := key.Verify(value(spell(t, signed.Any())), session); err != nil {
			t.Fatalf("another spelling: %v", err)
		}
		to, added := fromModel(anyModel.Draw(t, "to")), rapid.OneOf(texts, rapid.SampledFrom(bodies)).Draw(t, "added")
		for _, pointer := range slices.Sorted(maps.Keys(places(signed))) {
			for _, changed := range []acs.Value{set(signed, pointer, acs.Value{}), set(signed, pointer, to), set(signed, pointer+"/"+escape(added), to)} {
				if changed != signed && key.Verify(changed, session) == nil {
					t.Fatalf("%s\nverifies as\n%s", signed, changed)
				}
			}
		}
	})
}

// Keys share a table of the sessions that were last used.
func TestKeysThatShareSessionsKeepTheirOwnSecrets(t *testing.T) {
	envelope := value(`{"params":{}}`)
	var signing sync.WaitGroup
	for i := range 4 {
		own := fmt.Append(nil, secret, i%2)
		k := must(acs.NewHMACKey("k", own))
		signing.Go(func() {
			for n := range 6000 {
				session := fmt.Sprint(n / 2 % 2000)
				mac := hmac.New(sha256.New, must(hkdf.Key(sha256.New, own, nil, session, 32)))
				mac.Write(envelope.Bytes())
				if got := must(k.Sign(envelope, session)).Get("params", "signature", "value").Text(); got != base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
					t.Errorf("key %d signed session %s wrongly", i, session)
					return
				}
			}
		})
	}
	signing.Wait()
}
