//go:build unix

package guardian_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestTextThatJSONBRefusesIsStoredUnchanged(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, guardiantest.AllowAll)
		s := g.Session()
		s.AgentID, s.Metadata["turn_id"] = "a\x00b", "\x00"
		s.Open()
		tools := []string{"read", "a\x00b", `a\u0000b`, "␀␛"}
		for i, value := range []string{`"a\u0000b"`, `{"k\u0000": 1}`, `"a\\u0000b"`, `1e-320`} {
			envelope := s.CallEnvelope(tools[i], `{"v": `+value+`}`)
			equal(t, "tool", g.Receipt(s.Send(envelope).Want(acs.Allow)).Tool, tools[i])
			equal(t, "payload", string(g.Records(s)[i+1].Payload), envelope.Get("params").String())
		}
		equal(t, "rows of the view", len(storetest.Column(t, storetest.SQL(t, at), `SELECT tool FROM decisions`)), len(tools))
		g.Verify()
	})
}

func TestSecretsAreMaskedInTheStoreOnly(t *testing.T) {
	g := start(t, rules(`
  - {id: seen, when: 'texts.exists(text, text.contains("FAKE9931"))', decision: deny}`))
	s := g.Open()
	token := "ghp_" + strings.Repeat("FAKE9931x", 4)
	for _, arguments := range []string{
		`{"token": "FAKE9931"}`,
		`{"options": {"password": ["FAKE9931", {"old": "FAKE9931"}], "then": "kept"}}`,
		`{"env": [{"name": "DB_PASSWORD", "value": "FAKE9931"}]}`,
		`{"argv": ["login", "--token", "FAKE9931"]}`,
		`{"command": "echo ` + token + `"}`,
		`{"by": {"` + token + `": 1}}`,
		`{"url": "https://ada:FAKE9931@example.test/` + token + `"}`,
	} {
		s.Call("api", strings.Replace(arguments, "{", `{"z": "kept", `, 1)).Want(acs.Deny, "seen")
		records := g.Records(s)
		r := records[len(records)-1]
		stored := guardiantest.JSON(string(r.Payload))
		if bytes.Contains(slices.Concat(r.Payload, r.Receipt, r.Change), []byte("FAKE9931")) || !stored.Get("signature").IsZero() ||
			stored.Get(redact.MaskedMember).IsZero() || stored.Get("payload", "arguments", "z", "value").Text() != "kept" {
			t.Errorf("%s was stored as %s with %s", arguments, r.Payload, r.Receipt)
		}
	}
	g.Verify()
}

func TestRetentionFullAndNone(t *testing.T) {
	t.Parallel()
	for _, retain := range []redact.Retention{redact.RetainFull, redact.RetainNone} {
		g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) { c.Retain = retain })
		s := g.Open()
		envelope := s.CallEnvelope("api", `{"token": "FAKE9931"}`)
		s.Send(envelope).Want(acs.Allow)
		want := map[redact.Retention]string{redact.RetainFull: envelope.Get("params").String()}[retain]
		equal(t, string(retain), string(g.Records(s)[1].Payload), want)
		g.Verify()
	}
}
