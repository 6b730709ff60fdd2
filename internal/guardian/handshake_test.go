//go:build unix

package guardian_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestServerHelloComesFromTheOffer(t *testing.T) {
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) { c.Profiles = []string{acs.ProfileCore} })
	hello := g.Session().Hello(func(h *acs.ClientHello) {
		h.Versions = []string{"2.0.0", "0.1.5"}
		h.Methods = []string{"steps/turnEnd", "steps/invented", "steps/turnEnd", "protocols/MCP/tools/call", "wrapped:mcp-2025-06-18/ping"}
		h.Profiles = []string{"acs-crypto", acs.ProfileCore}
	}).Hello
	equal(t, "terms", fmt.Sprintln(hello.Version, hello.Methods, hello.Profiles, hello.Timeout.DefaultMS, hello.SkewWindowMS, hello.OnDecisionFailure),
		"0.1.0 [steps/turnEnd protocols/MCP/tools/call] [acs-core] 5000 300000 deny\n")

	bare := g.Session().Hello(func(h *acs.ClientHello) { h.Methods, h.Profiles = nil, nil }).Hello
	equal(t, "terms of an empty offer", fmt.Sprintln(bare.Version, bare.Methods, bare.Profiles), "0.1.0 [] []\n")

	s := g.Session()
	refusal := s.Hello(func(h *acs.ClientHello) { h.Versions = []string{"0.2.0", "1.0.0"} }).WantRefusal(acs.CodeUnsupportedVersion, "").Refusal
	equal(t, "supported versions", fmt.Sprint(refusal.Data.SupportedVersions), "[0.1.0]")
	equal(t, "records", len(g.Records(s)), 0)
}

func TestTransportIsWhatTheClientSees(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	for _, c := range []struct{ seen, offered, want string }{
		{"http", "https http", "http"},
		{"https", "http https", "https"},
		{"https", "http", "http"},
		{"stdio", "http stdio", "stdio"},
		{"http", "stdio", ""},
		{"stdio", "http https", ""},
	} {
		s := g.Session().Via(func(message []byte) []byte { return g.Handle(guardian.Via(t.Context(), c.seen), message) })
		a := s.Hello(func(h *acs.ClientHello) { h.Transports = strings.Fields(c.offered) })
		if equal(t, fmt.Sprint(c), a.Hello.Transport, c.want); c.want == "" {
			a.WantRefusal(acs.CodeSessionRefused, "no_common_transport")
		}
	}
}

func TestSessionBelongsToItsFirstAgent(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	for _, c := range []struct {
		first, then string
		same        bool
	}{
		{"agent-red", "agent-blue", false},
		{"cursor:1a", "cursor:2b", true},
		{"cursor:1a", "codex:1a", false},
		{"cursor:1a", "cursor", false},
		{"cursor", "cursor:1a", false},
	} {
		s := g.Session()
		s.AgentID = c.first
		s.Open().AgentID = c.then
		if c.same {
			s.Open().Call("read", "{}").Want(acs.Allow)
			continue
		}
		s.Hello().WantRefusal(acs.CodeSessionRefused, "identity_mismatch")
		s.Call("read", "{}").Want(acs.Deny, "identity_mismatch")
		s.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow, "identity_mismatch")
		s.AgentID = c.first
		s.Call("read", "{}").Want(acs.Allow)
	}

	s := g.Session()
	s.Key = g.AddKey(keyring.Key{ID: "ci", Agents: []string{"ci-*"}})
	s.Hello().WantRefusal(acs.CodeSessionRefused, "identity_mismatch")
	s.AgentID = "ci-7"
	s.Open()
}

func TestSessionIDsAreComparedExactly(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	for _, id := range []string{"chat", "Chat", "chat ", "é'; --%_\\", strings.Repeat("s", 256)} {
		s := g.Session()
		s.ID = id
		s.Call("read", "{}").WantRefusal(acs.CodeCapabilityNotNegotiated, "handshake_required")
		s.Open().Call("read", "{}").Want(acs.Allow)
	}
}

func TestKeysCanBeRotated(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	old := g.Session()
	old.Key = g.AddKey(keyring.Key{ID: "old"})
	next := old.Open().Via(g.Raw)
	next.Key = g.AddKey(keyring.Key{ID: "new", Succeeds: []string{"old"}})
	next.Call("read", "{}").Want(acs.Allow)
	old.Call("read", "{}").Want(acs.Allow)

	if _, err := g.Store.Establish(t.Context(), store.Revocation, "old", []byte("2026-01-01T00:00:00Z")); err != nil {
		t.Fatal(err)
	}
	if err := g.Ring.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	equal(t, "signed", old.Call("read", "{}").WantRefusal(acs.CodeSignatureInvalid, "key_unknown").Signed, false)
	next.Call("read", "{}").Want(acs.Allow)
}

func TestLaterHelloReopensAndResetsNothing(t *testing.T) {
	g := start(t, rules(`
  - {id: once, when: session.calls.allowed > 0, decision: deny}`))
	s := g.Open()
	s.Call("read", "{}").Want(acs.Allow)
	s.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow)
	s.Call("read", "{}").Want(acs.Deny, "session_ended")

	s.Open(func(h *acs.ClientHello) { h.Methods = []string{"steps/toolCallRequest"} })
	s.Call("read", "{}").Want(acs.Deny, "once")
	s.Step(acs.SessionStart, "{}").WantRefusal(acs.CodeCapabilityNotNegotiated, "")

	s.Open(func(h *acs.ClientHello) { h.ProvenanceProducer = "deterministic" })
	s.Hello().WantRefusal(acs.CodeSessionRefused, "provenance_dropped")
}

func TestClaimedChainHashMustBeTheHead(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Open()
	claim := func(hash string) *guardiantest.Answer {
		s.Metadata["session_state"] = map[string]string{"chain_hash": hash}
		return s.Call("read", "{}")
	}
	first := s.Call("read", "{}").ChainHash
	s.Open() // neither a hello nor a refusal moves the head
	s.Step(acs.TurnEnd, "{}").WantRefusal(acs.CodeInvalidParams, "")
	claim(first).Want(acs.Allow)
	claim(claim(first).Want(acs.Deny, "chain_mismatch").ChainHash).Want(acs.Allow)
}
