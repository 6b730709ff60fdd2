package handshake

import (
	"cmp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
)

// Terms are what a session's handshakes settled.
type Terms struct {
	// KeyID and AgentID are from the first hello, and never change.
	KeyID   string `json:"key_id"`
	AgentID string `json:"agent_id"`

	Platform    string   `json:"platform,omitempty"`
	Methods     []string `json:"methods"` // as offered, whether Guardian knows them or not
	MCPVersions []string `json:"mcp_versions,omitempty"`
	Profiles    []string `json:"profiles,omitempty"`
	Labelled    bool     `json:"labelled,omitzero"` // The agent labels all data with provenance.
	Answer      string   `json:"answer,omitempty"`  // the algorithm of answers, unless that is HMAC
}

// Check returns the refusal of a step that the terms do not cover, or nil.
func (t *Terms) Check(r *acs.Request) *acs.Error {
	var reason, message string
	switch {
	case t.KeyID == "":
		reason, message = "handshake_required", "this session has had no handshake; send "+acs.MethodHello+" first"
	case !acs.Compatible(r.Version):
		return unsupportedVersion()
	case !t.Offers(r.Method):
		reason = "method_not_negotiated"
		message = "the handshake did not settle this method; send a new " + acs.MethodHello +
			" that offers it (and, for a pinned MCP version, lists that in wrapped_protocols)"
	case !acs.HookOf(r.Method).Under(t.Profiles):
		reason = "profile_not_negotiated"
		message = "this method needs a profile that the handshake did not settle: " +
			"acs-inspect for a snapshot, acs-inspect-dynamic for a change"
	default:
		return nil
	}
	refusal := acs.Errorf(acs.CodeCapabilityNotNegotiated, reason, "%s", message)
	refusal.Data.Method = r.Method
	return refusal
}

// Offers reports whether the client has said that it sends a method.
func (t *Terms) Offers(method string) bool {
	name, version := acs.SplitMCP(method)
	if version != "" && !slices.Contains(t.MCPVersions, version) {
		return false
	}
	return slices.ContainsFunc(t.Methods, func(offered string) bool {
		if offered == method || name == "" {
			return offered == method
		}
		offeredName, offeredVersion := acs.SplitMCP(offered)
		return (offeredName == name || offeredName == "*") && (offeredVersion == "" || offeredVersion == version)
	})
}

// Admits reports whether an agent of this id is the one that opened the session.
// Some clients derive the part after a colon from a working directory, so that may differ.
func (t *Terms) Admits(agentID string) bool {
	name, _, hasColon := strings.Cut(t.AgentID, ":")
	return agentID == t.AgentID || hasColon && strings.HasPrefix(agentID, name+":")
}

// Strength orders the algorithms of answers. Under HMAC an agent could write
// its own answer, and under ECDSA a quantum computer could.
func Strength(algorithm string) int {
	switch algorithm {
	case "", acs.HMACSHA256:
		return 0
	case acs.ECDSAP256:
		return 1
	}
	return 2
}

// AtLeast returns algorithm, or ML-DSA-65 if that is needed to match floor. Only
// a key's settings can choose any other.
func AtLeast(algorithm, floor string) string {
	if Strength(algorithm) < Strength(floor) {
		return acs.MLDSA65
	}
	return algorithm
}

// AnswerAlgorithm returns the algorithm that r would be answered with in a new session.
func AnswerAlgorithm(r *acs.Request, key *keyring.Key) string {
	offer := r.Metadata.Get(acs.AnswerAlgorithmsMember)
	if r.Method == acs.MethodHello {
		offer = cmp.Or(r.Payload.Get(acs.AnswerAlgorithmsMember), offer)
	}
	if slices.Contains(slices.Collect(offer.Strings()), acs.MLDSA65) {
		return AtLeast(key.AnswerAlgorithm(), acs.MLDSA65)
	}
	return key.AnswerAlgorithm()
}
