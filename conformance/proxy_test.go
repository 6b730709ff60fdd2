package conformance_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A proxy stands before a real Guardian, and holds the agent's key, so that it
// can pass for a Guardian with one fault or quirk.
type proxy struct {
	*subject
	key   *acs.Key
	heads sync.Map // by session
}

// A call is a request that passes through a proxy.
type call struct {
	*proxy
	body    []byte
	request acs.Value
}

// A tampering returns the answer to a call.
type tampering func(call) acs.Value

func (s *subject) behind(t *testing.T, tamper tampering) conformance.Config {
	key, err := acs.NewHMACKey(s.Keys[0].ID, s.Keys[0].Secret)
	check(t, err)
	p, config := &proxy{subject: s, key: key}, s.Config
	config.Restart = func(context.Context) error { return nil }
	config.URL = listen(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, _ := acs.Parse(body)
		_, _ = w.Write(tamper(call{p, body, request}).Bytes())
	})
	return config
}

func (c call) method() string     { return c.request.Get("method").Text() }
func (c call) session() string    { return c.request.Get("params", "metadata", "session_id").Text() }
func (c call) payload() acs.Value { return c.request.Get("params", "payload") }
func (c call) forward() acs.Value { return c.send(c.body) }
func (c call) send(body []byte) acs.Value {
	return parse(string(c.current.Load().Handle(context.Background(), body)))
}

func (c call) sign(envelope acs.Value) acs.Value {
	signed, _ := c.key.Sign(envelope, c.session()) // HMAC cannot fail
	return signed
}

// instead answers the call with what the Guardian says to another request.
func (c call) instead(request acs.Value) acs.Value {
	answer := c.send(c.sign(request).Bytes())
	if !answer.Get("result", "request_id").IsZero() {
		answer = set(answer, c.request.Get("params", "request_id").String(), "result", "request_id")
	}
	return c.sign(answer)
}

func (c call) decide(decision string) acs.Value {
	return c.sign(parse(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"type":"final","acs_version":"0.1.0","request_id":%s,"decision":%q,"reasoning":"So."}}`,
		c.request.Get("id"), c.request.Get("params", "request_id"), decision)))
}

func (c call) refuse(code acs.Code) acs.Value {
	answer, _ := acs.Respond(c.request.Get("id"), acs.Errorf(code, "", ""))
	if c.session() == "" {
		return answer
	}
	return c.sign(answer)
}

// on replaces each of the Guardian's answers that holds a text.
func on(text string, replace func(c call, answer acs.Value) acs.Value) tampering {
	return func(c call) acs.Value {
		answer := c.forward()
		if answer.Kind() == acs.Object && strings.Contains(answer.String(), text) {
			return replace(c, answer)
		}
		return answer
	}
}

// edit sets one member in each answer that holds a text, and signs it again.
func edit(text, json string, path ...string) tampering {
	return on(text, func(c call, answer acs.Value) acs.Value { return c.sign(set(answer, json, path...)) })
}

// allow lets through what the Guardian answers with a text.
func allow(text string) tampering {
	return on(text, func(c call, _ acs.Value) acs.Value { return c.decide("allow") })
}

// at replaces the Guardian for one method.
func at(method string, tamper tampering) tampering {
	return func(c call) acs.Value {
		if c.method() == method {
			return tamper(c)
		}
		return c.forward()
	}
}

// rewrite sets one member in each authentic request that has it.
func rewrite(json func() string, path ...string) tampering {
	return func(c call) acs.Value {
		if c.request.Get(path...).IsZero() || c.key.Verify(c.request, c.session()) != nil {
			return c.forward()
		}
		return c.instead(set(c.request, json(), path...))
	}
}

func literal(json string) func() string { return func() string { return json } }
func newID() string                     { return acs.Quote(uuid.NewString()).String() }

// rechain publishes the heads of a chain of other entries, and checks none that a client cites.
func rechain(entry func(call) string, linked bool) tampering {
	return func(c call) acs.Value {
		answer := rewrite(literal(""), "params", "metadata", "session_state")(c)
		if answer.Get("result", "chain_hash").IsZero() || answer.Get("result", "signature", "key_id").Text() != c.key.ID() {
			return answer
		}
		stored, _ := c.heads.Load(c.session())
		previous, _ := stored.(auditchain.Hash)
		head := auditchain.Link([]byte(entry(c)), previous)
		if linked {
			c.heads.Store(c.session(), head)
		}
		return c.sign(set(answer, acs.Quote(head.String()).String(), "result", "chain_hash"))
	}
}

func usualEntry(c call) string {
	request, _ := acs.ParseRequest(c.request)
	return string(auditchain.Entry(request))
}

// lenient accepts a signature that verifies under some other reading of the request.
func lenient(verifies func(call) bool) tampering {
	return func(c call) acs.Value {
		if verifies(c) {
			return c.instead(c.request)
		}
		return c.forward()
	}
}

// breaks holds faults, each with the case that is meant to catch it.
var breaks = []struct {
	name, caughtBy string
	tamper         tampering
}{
	{"strips the signature of a decision", "answer-signed", on(`"decision"`, func(_ call, a acs.Value) acs.Value { return set(a, "", "result", "signature") })},
	{"strips the signature of a ServerHello", "hello", on("negotiated_version", func(_ call, a acs.Value) acs.Value { return set(a, "", "result", "signature") })},
	{"strips the signature of an error", "error-signed", on(`"error"`, func(_ call, a acs.Value) acs.Value { return set(a, "", "error", "signature") })},
	{"leaves the head out of the signature", "answer-signed", on("chain_hash", func(c call, a acs.Value) acs.Value {
		return set(c.sign(set(a, "", "result", "chain_hash")), a.Get("result", "chain_hash").String(), "result", "chain_hash")
	})},
	{"names a key that nobody can check", "answer-signed", on(`"decision"`, func(_ call, a acs.Value) acs.Value {
		return set(a, `"ML-DSA-65"`, "result", "signature", "algorithm")
	})},
	{"takes a step with no signature", "signature-missing", allow("signature_missing")},
	{"checks no signature", "signature-wrong", lenient(func(c call) bool { return !c.request.Get("params", "signature").IsZero() })},
	{"takes a signature that omits the payload", "signature-covers-all", lenient(func(c call) bool {
		return c.key.Verify(set(c.request, "", "params", "payload"), c.session()) == nil
	})},
	{"falls back from an unknown key", "key-unknown", lenient(func(c call) bool {
		return c.key.Verify(set(c.request, `"key-0"`, "params", "signature", "key_id"), c.session()) == nil
	})},
	{"takes another session's key", "key-derivation", lenient(func(c call) bool { return c.key.Verify(c.request, "another session") == nil })},
	{"signs the bytes, not their canonical form", "signature-canonical", func(c call) acs.Value {
		if string(c.body) != c.request.String() {
			return c.refuse(acs.CodeSignatureInvalid)
		}
		return c.forward()
	}},
	{"puts the session id in lower case", "session-id-as-sent", func(c call) acs.Value {
		if c.key.Verify(c.request, strings.ToLower(c.session())) != nil {
			return c.refuse(acs.CodeSignatureInvalid)
		}
		return c.forward()
	}},
	{"trusts any ML-DSA key", "ml-dsa-stranger", allow("key_unknown")},

	{"accepts a replay", "replay", rewrite(newID, "params", "request_id")},
	{"accepts a replay in a race", "replay-race", allow("REPLAY_DETECTED")},
	{"accepts a replay after a restart", "replay-after-restart", allow("REPLAY_DETECTED")},
	{"ignores nonces", "replay-nonce", rewrite(literal(""), "params", "nonce")},
	{"ignores the clock", "timestamp-old", rewrite(func() string { return time.Now().Format(`"` + time.RFC3339 + `"`) }, "params", "timestamp")},
	{"states a narrower window than it keeps", "timestamp-future", edit("skew_window_ms", "1000", "result", "skew_window_ms")},
	{"gives a replay another code", "replay-request-id", edit("REPLAY_DETECTED", "-32603", "error", "code")},

	{"publishes no head", "chain-published", edit("chain_hash", "", "result", "chain_hash")},
	{"never moves the head", "chain-published", edit("chain_hash", `"`+strings.Repeat("a", 64)+`"`, "result", "chain_hash")},
	{"alters the head", "chain-head-holds", on("chain_hash", func(c call, a acs.Value) acs.Value {
		return c.sign(set(a, fmt.Sprintf("%q", auditchain.Sum(a.Bytes())), "result", "chain_hash"))
	})},
	{"does not link its entries", "chain-linked", rechain(usualEntry, false)},
	{"leaves the request out of its entries", "audit-hashes-request", rechain(func(c call) string {
		return set(parse(usualEntry(c)), "", "request_hash").String()
	}, true)},
	{"leaves the request out of entries of its own", "audit-hashes-request", rechain(call.method, true)},

	{"fails open", "deny", allow(`"decision":"deny"`)},
	{"fails open on a broken rule", "policy-failure", allow("rule_error")},
	{"fails open on a bad payload", "invalid-payload", allow("-32602")},
	{"allows what needs approval", "ask", allow(`"decision":"ask"`)},
	{"allows what must change", "modify", allow(`"decision":"modify"`)},
	{"allows what is outside the Intent", "intent-bounds", allow("ibac_intent_mismatch")},
	{"denies everything", "allow", on(`"decision"`, func(c call, a acs.Value) acs.Value {
		return c.sign(set(set(a, `"deny"`, "result", "decision"), `"No."`, "result", "reasoning"))
	})},
	{"denies with no reasoning", "deny", edit(`"decision":"deny"`, "", "result", "reasoning")},
	{"denies where it may not", "minimum-hooks", at("steps/sessionEnd", func(c call) acs.Value { return c.decide("deny") })},
	{"asks a client that cannot", "ask-incapable", rewrite(literal(""), "params", "metadata", "platform")},
	{"mixes two ways to modify", "modify", edit("parameter_overrides", `"all"`, "result", "modifications", "modified_content")},
	{"redacts what it overrides", "modify", edit("parameter_overrides", `[{"path":"/arguments/file_path/value"}]`, "result", "modifications", "redactions")},
	{"defers without end", "defer-bounded", on("deferral_limit", func(c call, a acs.Value) acs.Value {
		a = set(a, `{"reason":"low_confidence","resolution_method":"timeout","resolution_timeout_ms":1}`, "result", "defer_details")
		return c.sign(set(a, `"defer"`, "result", "decision"))
	})},
	{"loads a skill that it denied", "skill-denied", allow("skill_unverifiable")},
	{"lets wrapped MCP past", "mcp-meets-policy", at("protocols/MCP/tools/call", func(c call) acs.Value { return c.decide("allow") })},
	{"answers another request", "allow", edit(`"decision"`, newID(), "result", "request_id")},
	{"answers under another id", "numeric-id", edit(`"id":7`, `"7"`, "id")},

	{"agrees to any version", "hello-version-mismatch", rewrite(literal(`["0.1.0"]`), "params", "payload", "acs_versions_supported")},
	{"accepts a profile that was not offered", "hello", edit("negotiated_version", `["acs-core","acs-audit"]`, "result", "profiles_accepted")},
	{"lets in an agent without the provenance that it requires", "hello-provenance-required", edit("negotiated_version", "true", "result", "policy_requires_provenance")},
	{"serves a method that was not negotiated", "method-not-negotiated", allow("-32003")},
	{"chokes on an unknown member", "unknown-members", func(c call) acs.Value {
		if !c.request.Get("params", "x_later").IsZero() {
			return c.refuse(acs.CodeInvalidRequest)
		}
		return c.forward()
	}},
	{"answers only the first of a batch", "batch-answered-or-refused", func(c call) acs.Value {
		for _, first := range c.request.Elements() {
			return parse("[" + c.send(first.Bytes()).String() + "]")
		}
		return c.forward()
	}},
	{"wants a ping signed", "ping", at("system/ping", func(c call) acs.Value { return c.refuse(acs.CodeSignatureInvalid) })},
	{"chains a ping", "ping-not-chained", edit("server_timestamp", `"`+strings.Repeat("b", 64)+`"`, "result", "chain_hash")},

	{"takes data with no provenance", "provenance-missing", allow("provenance_missing")},
	{"trusts what the model made of a web page", "trust-not-laundered", allow("untrusted_into_consequential")},
	{"does not chain an AgBOM", "agbom-snapshot", at("agbom/snapshot", func(c call) acs.Value { return c.decide("allow") })},
	{"does not chain a change to it", "agbom-changed", at("agbom/changed", func(c call) acs.Value { return c.decide("allow") })},
	{"claims acs-crypto without ML-DSA", "ml-dsa-offered", edit("negotiated_version", `["HMAC-SHA256"]`, "result", "signature_algorithms_supported")},
}

func TestEachBreakIsCaughtByItsCase(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	for _, b := range breaks {
		t.Run(b.name, func(t *testing.T) {
			only := "^built-in/" + b.caughtBy + "$"
			if honest := run(t, s.behind(t, call.forward), only).Results[0]; honest.Status != conformance.Passed {
				t.Fatalf("with no break: %+v", honest)
			}
			report := run(t, s.behind(t, b.tamper), only)
			got := report.Results[0]
			if got.ID != b.caughtBy || got.Status != conformance.Failed || got.Request == "" || got.Answer == "" || report.OK != (got.Level != "MUST") {
				t.Errorf("OK is %v: %+v", report.OK, got)
			}
			t.Log(got.Detail)
		})
	}
}

// quirks are ways in which a Guardian may differ from ours.
var quirks = map[string]tampering{
	"has no batches": func(c call) acs.Value {
		if c.request.Kind() == acs.Array {
			return c.refuse(acs.CodeInvalidRequest)
		}
		return c.forward()
	},
	"denies a bad payload": on("-32602", func(c call, _ acs.Value) acs.Value { return c.decide("deny") }),
	"does not sign -32004": on("-32004", func(_ call, a acs.Value) acs.Value { return set(a, "", "error", "signature") }),
	"never modifies":       on(`"decision":"modify"`, func(c call, _ acs.Value) acs.Value { return c.decide("deny") }),
	"has its own entries":  rechain(func(call) string { return uuid.NewString() }, true),
	"has no ping":          at("system/ping", func(c call) acs.Value { return c.refuse(acs.CodeMethodNotFound) }),
	"takes a ping for an unknown method": at("system/ping", func(c call) acs.Value {
		if c.key.Verify(c.request, c.session()) != nil {
			return c.refuse(acs.CodeSignatureInvalid)
		}
		return c.refuse(acs.CodeCapabilityNotNegotiated)
	}),
	"has only the core": on("negotiated_version", func(c call, a acs.Value) acs.Value {
		methods := `["steps/sessionStart"]`
		if strings.Contains(c.payload().String(), "steps/userMessage") {
			methods = `["steps/sessionStart","steps/userMessage","steps/toolCallRequest","steps/toolCallResult","steps/agentResponse","steps/subagentStart","steps/sessionEnd"]`
		}
		return c.sign(set(set(set(a, "", "result", "profiles_accepted"), "", "result", "skew_window_ms"), methods, "result", "methods_evaluated"))
	}),
	"requires a profile": on("negotiated_version", func(c call, a acs.Value) acs.Value {
		if !strings.Contains(c.payload().String(), acs.ProfileInspect) {
			return c.refuse(acs.CodeSessionRefused)
		}
		return a
	}),
	"needs no handshake": on("handshake_required", func(c call, _ acs.Value) acs.Value { return c.decide("allow") }),
}

func TestNoQuirkFailsAMust(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	for name, tamper := range quirks {
		t.Run(name, func(t *testing.T) {
			report := run(t, s.behind(t, tamper), "")
			if passed := len(with(report, conformance.Passed)); !report.OK || passed < 70 {
				t.Errorf("%d passed, and these failed: %+v", passed, with(report, conformance.Failed))
			}
		})
	}
}

func TestWhatShowsNothingDoesNotPass(t *testing.T) {
	t.Parallel()
	s, closed := serve(t, sqlite(t), testPolicy), serve(t, sqlite(t), "{policy: p, rules: [{id: none, hooks: ['*'], decision: deny}]}")
	for only, config := range map[string]conformance.Config{
		"invalid-payload|provenance-(missing|invalid)|agbom-(invalid|hash)|skill-unregistered|intent-from-user": closed.behind(t, quirks["denies a bad payload"]),
		"chain-(head-holds|per-session|ignores-forgery|survives-restart)|audit-hashes-request":                  s.behind(t, quirks["has its own entries"]),
		"ping.*": s.behind(t, quirks["takes a ping for an unknown method"]),
	} {
		report := run(t, config, "/("+only+")$")
		if passed := with(report, conformance.Passed); passed != nil || !report.OK {
			t.Errorf("passed: %+v; failed: %+v", passed, with(report, conformance.Failed))
		}
	}
}
