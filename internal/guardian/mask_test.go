//go:build unix

package guardian_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMaskedValuesAreNowhereAndChangeNothing(t *testing.T) {
	t.Parallel()
	policy := rules(`
  - {id: seen, tools: [api.get], when: 'texts.exists(text, text.lowerAscii().contains("9931"))', decision: ask}
  - {id: fails, tools: [api.broken], when: 'int(args.pin) > 0', decision: allow}
  - {id: quotes, tools: [api.lookup], when: '{"a": true}[args.pin]', decision: allow}`)
	var masks []redact.Mask
	for _, text := range []string{"pin", "URL", "/arguments/cards/value/*/number", "/operation", "/metadata/user_context", "/request_id_ref"} {
		mask, err := redact.ParseMask(text)
		equal(t, text, err, nil)
		masks = append(masks, mask)
	}
	for _, retain := range []redact.Retention{redact.RetainMasked, redact.RetainFull, redact.RetainNone} {
		var log bytes.Buffer
		g := guardiantest.Start(t, guardiantest.SQLite(t), policy, func(c *guardian.Config) {
			c.Mask, c.Retain, c.Log = masks, retain, slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			c.Observers = append(c.Observers, func(e *observe.Event) { fmt.Fprintln(&log, e.Request.Envelope, e.Request.Params, e.Receipt) })
		})
		s := g.Open()
		s.Metadata["user_context"] = map[string]string{"user_id": "FAKE 9931"}
		for _, arguments := range []string{
			`{"pin": "FAKE-9931"}`,
			`{"options": {"pin": [9931, "FAKE 9931"]}}`,
			`{"cards": [{"number": "FAKE 9931"}]}`,
			`{"url": "HTTPS://FAKE.example.test:443/a/../%46AKE/9931"}`,
			`{"pin": "FAKE-9931", "path": "/srv/xFAKE-9931"}`,
		} {
			s.Call("api.get", arguments).Want(acs.Ask, "seen")
		}
		s.Call("api.broken", `{"pin": "FAKE-9931"}`).Want(acs.Deny, "rule_error")
		s.Call("api.lookup", `{"pin": "FAKE-9931"}`).Want(acs.Deny, "rule_error")
		s.Step(acs.ToolCallRequest, `{"tool": {"name": "t"}, "operation": "FAKE `+strings.Repeat("x", 300)+`", "arguments": {}}`).Want(acs.Allow)
		const reference = "00000000-0000-4000-8000-00000000c0de"
		s.Step(acs.ToolCallResult, `{"tool": {"name": "t"}, "request_id_ref": "`+reference+`", "exit_status": "success", "outputs": []}`).Want(acs.Allow)

		// An agent cannot hide what it does by calling it a secret.
		kept := g.Receipt(s.Call("Read", `{"pin": ["/etc/shadow", "Read", "shadow"], "path": "/etc/shadow"}`))
		equal(t, "the tool", kept.Tool, "Read")
		equal(t, "the target is kept", kept.Target == "/etc/shadow", retain != redact.RetainNone)

		for _, r := range g.Records(s) {
			log.Write(slices.Concat(r.Receipt, r.Payload, r.Change, r.Details, r.User))
		}
		if leaks := leak.FindAllString(log.String(), -1); leaks != nil {
			t.Errorf("%s: %q", retain, leaks)
		}
		g.Verify()
	}
}

func TestAMaskedAmountIsChargedButNotInTheReceipt(t *testing.T) {
	mask, _ := redact.ParseMask("salary") // a name always parses
	g := start(t, `
policy: test
default: allow
limits: [{id: spend, tools: [pay], per: agent.id, amount: 'has(args.salary) ? args.salary : args.fee', max: 5000}]`,
		func(c *guardian.Config) { c.Mask = []redact.Mask{mask} })
	s := g.Open()
	for arguments, want := range map[string]string{
		`{"salary": 4321.5}`:                   secret.Hidden,
		`{"salary": "12.50"}`:                  secret.Hidden, // it is charged as 12.5
		`{"fee": 250.75, "password": "50.75"}`: "250.75",
	} {
		equal(t, arguments, g.Receipt(s.Call("pay", arguments).Want(acs.Allow)).Charges[0].Amount, want)
	}
	s.Call("pay", `{"salary": 415.26}`).Want(acs.Deny, "limit_exceeded")
	s.Call("pay", `{"salary": 415.25}`).Want(acs.Allow)
	g.Verify()
}

var leak = regexp.MustCompile(`(?i).{0,40}(fake[- ./]|[\[/ ]9931\b|0000c0de)`)

func TestCardsAndAccountsAreStoredByTheirLastFourCharacters(t *testing.T) {
	g := start(t, rules(`
  - {id: whole, when: 'texts.exists(text, text.contains("[REDACTED"))', decision: deny}`))
	s := g.Open()
	for _, arguments := range []string{
		`{"card": "4111 1111 1111 1111"}`,
		`{"card": 4111111111111111}`,
		`{"cards": {"4111111111111111": true}}`,
		`{"recipient": "GB82WEST12345698765432"}`,
	} {
		s.Call("pay", arguments).Want(acs.Allow)
	}
	var stored []byte
	for _, r := range g.Records(s) {
		stored = slices.Concat(stored, r.Receipt, r.Payload, r.Change)
	}
	if whole := regexp.MustCompile(`(?i)4111 ?1111|WEST1234`).Find(stored); whole != nil {
		t.Errorf("%s was stored", whole)
	}
	for _, end := range []string{"1111", "5432"} {
		equal(t, "shows "+end, bytes.Contains(stored, []byte(`"`+secret.Hidden+end+`"`)), true)
	}
	g.Verify()
}

func TestPasswordsAreKnownByTheirPlace(t *testing.T) {
	g := start(t, "policy: test\ndefault: allow")
	s := g.Open()
	for _, arguments := range []string{
		`{"command": "mysql -u root -pswordfish shop && mkdir -p kept"}`,
		`{"command": ["sshpass", "-p", "swordfish", "ssh", "-p", "kept", "host"]}`,
		`{"command": ["bash", "-lc", "curl -u kept:swordfish https://example.test"]}`,
		`{"command": "/usr/bin/curl", "args": ["-u", "kept:swordfish"]}`,
		`{"dsn": "Server=kept;Uid=app;Pwd=swordfish"}`,
		`{"SECRET_KEY_BASE": "swordfish1a2b3c4d5e6f", "token_budget": "kept"}`,
		`{"env": [{"name": "GITHUB_TOKEN_CI", "value": "swordfish1a2b3c4d5e6f"}], "pageToken": "kept"}`,
	} {
		s.Call("run", arguments)
		records := g.Records(s)
		last := records[len(records)-1]
		stored := slices.Concat(last.Receipt, last.Payload, last.Change)
		if bytes.Contains(stored, []byte("swordfish")) || !bytes.Contains(last.Payload, []byte("kept")) {
			t.Errorf("%s was stored as %s", arguments, stored)
		}
	}
	g.Verify()
}

// The session holds each answer to the standard's schemas, which allow only a string here.
func TestAHiddenNameIsAnsweredWithItsObjectAsText(t *testing.T) {
	g := start(t, rules(`
  - {id: hide, hooks: [toolCallResult], decision: modify, redact: 'builtin:secrets'}`))
	output := `{"owners": {"AKIAIOSFODNN7EXAMPLE": "ada"}, "count": 1}`
	answer := g.Open().Step(acs.ToolCallResult, `{"tool": {"name": "t"}, "exit_status": "success", "outputs": [{"value": `+output+`}]}`)
	redactions := answer.Want(acs.Modify, "hide").Modifications.Redactions
	equal(t, "redactions", fmt.Sprint(redactions), `[{/outputs/0/value/owners {"[REDACTED]":"ada"}}]`)
}
