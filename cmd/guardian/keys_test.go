//go:build unix

package main

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// The secret is 64 hexadecimal digits, which are taken as text unless told otherwise.
func TestKeysAreDerivedAsSpecifiedAndRotate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	p := m.serve()
	sessions := map[string]*guardiantest.Session{}
	for id, secret := range map[string]string{"old": strings.Repeat("0a", 32), "new": strings.Repeat("1b", 32)} {
		m.save("secret", secret+"\n")
		m.run("keys", "import", id, "secret")
		s := p.session()
		s.Key, _ = acs.NewHMACKey(id, []byte(secret))
		answer := s.Open().Call("clock", "{}").Want(acs.Allow).Envelope

		derived, _ := hkdf.Key(sha256.New, []byte(secret), nil, s.ID, 32)
		mac := hmac.New(sha256.New, derived)
		mac.Write(guardiantest.Set(answer, acs.Value{}, "result", "signature").Bytes())
		signature := answer.Get("result", "signature")
		if signature.Get("key_id").Text() != id || signature.Get("value").Text() != base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s was answered with %s", id, signature)
		}
		sessions[id] = s
	}
	m.run("keys", "revoke", "old")
	sessions["old"].Call("clock", "{}").WantRefusal(acs.CodeSignatureInvalid, "key_unknown")
	sessions["new"].Call("clock", "{}").Want(acs.Allow)
}

func (m *machine) save(name, content string) {
	if err := os.WriteFile(filepath.Join(m.home, name), []byte(content), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

func TestTheLogOutlivesARevokedSigningKey(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	p := m.serve()
	published := func(file string) acs.Value {
		response, err := http.Get(strings.Replace(p.url, "/acs", "/keys", 1))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		document, _ := io.ReadAll(response.Body) // a cut one does not parse
		m.save(file, string(document))
		return guardiantest.JSON(string(document))
	}
	p.session().Open()
	m.save("checkpoint", "\uFEFF"+strings.ReplaceAll(m.run("audit", "checkpoint"), "\n", "\r\n"))
	before := published("before.json")
	if before.Get("revoked").String() != "[]" {
		t.Errorf("other ACS tools need an empty list, not %s", before.Get("revoked"))
	}
	m.run("audit", "verify", "--complete", "--checkpoint", "checkpoint", "--keys", "before.json")

	m.run("keys", "revoke", before.Get("guardian_id").Text()+"-1")
	published("after.json")
	m.run("audit", "verify", "--keys", "after.json")
	if out, err := m.command("audit", "verify", "--checkpoint", "checkpoint").Output(); exitCode(err) != "1" || !strings.Contains(string(out), "revoked") {
		t.Errorf("the revoked key's checkpoint: %v: %s", err, out)
	}
}
