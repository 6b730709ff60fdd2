//go:build unix

package guardian_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestUnreadableMessages(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Open()
	good := s.CallEnvelope("read", `{"id": "n1"}`).String()
	with := func(value string) string { return strings.Replace(good, `"n1"`, value, 1) }
	for _, c := range []struct {
		name, message string
		code          acs.Code
	}{
		{"too large", good + strings.Repeat(" ", guardian.DefaultMaxBytes), acs.CodeInvalidRequest},
		{"too deep", with(strings.Repeat("[", 128) + strings.Repeat("]", 128)), acs.CodeInvalidRequest},
		{"long batch", "[" + strings.Repeat(good+",", 100) + good + "]", acs.CodeInvalidRequest},
		{"empty batch", "[]", acs.CodeInvalidRequest},
		{"nothing", "", acs.CodeParseError},
		{"cut", good[:len(good)-1], acs.CodeParseError},
		{"two texts", good + good, acs.CodeParseError},
		{"repeated member", with(`"n1","value":"n2"`), acs.CodeParseError},
		{"bad UTF-8", with("\"\xff\""), acs.CodeParseError},
		{"lone surrogate", with(`"\ud83d"`), acs.CodeParseError},
		{"overflow", with("1e999"), acs.CodeParseError},
		{"rounded integer", with("9007199254740993"), acs.CodeParseError},
		{"no object", "7", acs.CodeInvalidRequest},
		{"member in capitals", strings.Replace(good, `"method"`, `"Method"`, 1), acs.CodeInvalidRequest},
		{"request_id no UUID", set(guardiantest.JSON(good), `"7"`, "params", "request_id").String(), acs.CodeInvalidRequest},
		{"long session_id", strings.Replace(good, s.ID, strings.Repeat("s", 257), 1), acs.CodeInvalidRequest},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := s.Read(acs.Value{}, g.Raw([]byte(c.message)))
			equal(t, "code", a.WantRefusal(c.code, "").Refusal.Code, c.code)
			equal(t, "signed", a.Signed, false)
		})
	}
	equal(t, "records", len(g.Records(s)), 1)
	s.Send(guardiantest.JSON(good)).Want(acs.Allow)
}

// Where a case has two faults, the earlier check must be the one that speaks.
func TestOrderOfChecks(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		now := time.Now().Truncate(time.Second)
		g := guardiantest.Start(t, at, guardiantest.AllowAll, func(c *guardian.Config) { c.Now = clockAt(now) })
		otherKey := g.AddKey(keyring.Key{ID: "other"})
		type session = *guardiantest.Session
		call := func(s session) acs.Value { return s.CallEnvelope("read", `{"id": "n1"}`) }
		late := func(s session, by time.Duration) session { s.Now = clockAt(now.Add(by)); return s }
		used := func(s session, change func(acs.Value) acs.Value) acs.Value {
			first := s.Sign(set(call(s), `"0123456789abcdef"`, "params", "nonce"))
			s.Send(first).Want(acs.Allow)
			return s.Sign(change(first))
		}
		const past = guardian.DefaultSkewWindow + time.Second

		for _, c := range []struct {
			name           string
			make           func(session) acs.Value
			code           acs.Code
			reason         string
			signed, stored bool
		}{
			{"unsigned", func(s session) acs.Value { return unsigned(call(s)) }, acs.CodeSignatureInvalid, "signature_missing", false, false},
			{"unknown key", func(s session) acs.Value {
				return set(call(s), `"absent"`, "params", "signature", "key_id")
			}, acs.CodeSignatureInvalid, "key_unknown", false, false},
			{"changed after signing, and late", func(s session) acs.Value {
				return set(call(late(s, past)), `"n2"`, "params", "payload", "arguments", "id", "value")
			}, acs.CodeSignatureInvalid, "signature_mismatch", true, false},
			{"another algorithm", func(s session) acs.Value {
				return set(call(s), `"ML-DSA-65"`, "params", "signature", "algorithm")
			}, acs.CodeSignatureInvalid, "algorithm_mismatch", true, false},
			{"too old", func(s session) acs.Value { return call(late(s, -past)) }, acs.CodeTimestampOutOfWindow, "", true, false},
			{"too new, and invalid", func(s session) acs.Value {
				return late(s, past).Envelope("steps/toolCallRequest", "{}")
			}, acs.CodeTimestampOutOfWindow, "", true, false},
			{"another key's step", func(s session) acs.Value {
				return used(s, func(v acs.Value) acs.Value { s.Key = otherKey; return v })
			}, acs.CodeSessionRefused, "session_owned", true, false},
			{"another key's hello", func(s session) acs.Value {
				s.Key = otherKey
				return s.Envelope(acs.MethodHello, guardiantest.Offer())
			}, acs.CodeSessionRefused, "session_owned", true, false},
			{"same request_id in capitals, and not negotiated", func(s session) acs.Value {
				return used(s, func(v acs.Value) acs.Value {
					v = set(v, strings.ToUpper(v.Get("params", "request_id").String()), "params", "request_id")
					return set(set(v, `"another nonce, as long"`, "params", "nonce"), `"steps/other"`, "method")
				})
			}, acs.CodeReplayDetected, "", true, false},
			{"same nonce", func(s session) acs.Value {
				return used(s, func(v acs.Value) acs.Value { return set(call(s), v.Get("params", "nonce").String(), "params", "nonce") })
			}, acs.CodeReplayDetected, "", true, false},
			{"not negotiated, and invalid", func(s session) acs.Value {
				return s.Envelope("steps/memoryStore", "{}")
			}, acs.CodeCapabilityNotNegotiated, "method_not_negotiated", true, true},
			{"profile not negotiated", func(s session) acs.Value {
				return s.Envelope("agbom/snapshot", "{}")
			}, acs.CodeCapabilityNotNegotiated, "profile_not_negotiated", true, true},
			{"another version", func(s session) acs.Value {
				return s.Sign(set(call(s), `"0.2.0"`, "params", "acs_version"))
			}, acs.CodeUnsupportedVersion, "", true, true},
			{"no such method", func(s session) acs.Value { return s.Envelope("steps/invented", "{}") }, acs.CodeMethodNotFound, "", true, true},
			{"invalid payload", func(s session) acs.Value { return s.Envelope("steps/toolCallRequest", "{}") }, acs.CodeInvalidParams, "", true, true},
			{"invalid hello", func(s session) acs.Value { return s.Envelope(acs.MethodHello, "{}") }, acs.CodeInvalidRequest, "hello_invalid", true, true},
		} {
			t.Run(c.name, func(t *testing.T) {
				owner := guardiantest.NewSession(t, g.Key, g.Raw).Open(func(h *acs.ClientHello) {
					h.Methods = []string{"steps/toolCallRequest", "steps/invented", "agbom/snapshot"}
				})
				s := owner.Via(g.Raw)
				envelope := c.make(s)
				before := len(g.Records(s))
				a := s.Send(envelope).WantRefusal(c.code, c.reason)
				equal(t, "signed", a.Signed, c.signed)
				equal(t, "stored", len(g.Records(s)) > before, c.stored)
				if c.stored {
					s.Send(envelope).WantRefusal(acs.CodeReplayDetected, "")
				}
				late(owner, guardian.DefaultSkewWindow).Call("read", "{}").Want(acs.Allow)
			})
		}
		g.Verify()
	})
}

func TestStepBeforeHelloMakesNoSessionAndCannotBeReplayed(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session()
	early := s.CallEnvelope("clock.now", "{}")
	equal(t, "signed", s.Send(early).WantRefusal(acs.CodeCapabilityNotNegotiated, "handshake_required").Signed, true)
	equal(t, "records", len(g.Records(s)), 0)
	s.Open().Send(early).WantRefusal(acs.CodeReplayDetected, "")
	s.Call("clock.now", "{}").Want(acs.Allow)
}

func TestPingIsSignedOnlyIfItsOwnSignatureVerifies(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session()
	ping := s.Envelope(acs.MethodPing, `{"echo": "hi"}`)
	for name, envelope := range map[string]acs.Value{
		"authentic":        ping,
		"unsigned":         unsigned(ping),
		"altered":          set(ping, `"other"`, "id"),
		"unknown key":      set(ping, `"absent"`, "params", "signature", "key_id"),
		"malformed":        set(ping, `{"key_id":`+acs.Quote(g.Key.ID()).String()+`}`, "params", "signature"),
		"made from a call": set(set(s.CallEnvelope("forbidden", "{}"), `"system/ping"`, "method"), `{"echo": "hi"}`, "params", "payload"),
	} {
		a := s.Send(envelope)
		if a.Decision != acs.Allow || a.Signed != (envelope == ping) || a.ChainHash != "" || a.Payload.Get("echo").Text() != "hi" {
			t.Errorf("%s: got %s", name, a.Envelope)
		}
	}
	equal(t, "a false ping's refusal is signed", s.Send(set(ping, "7", "params", "payload", "echo")).WantRefusal(acs.CodeInvalidParams, "").Signed, false)
	equal(t, "records", len(g.Records(s)), 0)
}

func TestBatchIsAnsweredInOrder(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session()
	call := s.CallEnvelope("read", "{}")
	batch := []acs.Value{s.Envelope(acs.MethodHello, guardiantest.Offer()), call, call, guardiantest.JSON("[]"), unsigned(call)}
	for len(batch) < 100 {
		batch = append(batch, s.CallEnvelope("forbidden", "{}"))
	}
	message, err := acs.Marshal(batch)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for i, element := range guardiantest.JSON(string(g.Raw(message.Bytes()))).Elements() {
		a := s.Read(batch[i], element.Bytes())
		got = append(got, fmt.Sprint(a.Hello.Version, a.Decision, " ", a.Refusal.Code))
	}
	want := append([]string{"0.1.0 0", "allow 0", " -32005", " -32600", " -32004"}, slices.Repeat([]string{"deny 0"}, 95)...)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	equal(t, "records", len(g.Records(s)), 97)
}
