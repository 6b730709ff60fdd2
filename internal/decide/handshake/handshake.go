// Package handshake settles the terms of a session: its methods, profiles and signatures.
package handshake

import (
	"slices"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/pkg/acs"
)

const profileProvenance = "acs-provenance"

// Profiles are the conformance profiles that are built.
var Profiles = []string{
	acs.ProfileCore, profileProvenance, acs.ProfileInspect, acs.ProfileInspectDynamic,
	acs.ProfileTrace, acs.ProfileCrypto, acs.ProfileAudit,
}

// A Server is Guardian's side of a handshake.
type Server struct {
	Profiles           []string // Profiles are those that it accepts.
	Timeout            time.Duration
	SkewWindow         time.Duration
	Trace              acs.TraceEmission // With no sink, acs-trace is not accepted.
	RequiresProvenance bool
}

// A Hello is a client's side of a handshake.
type Hello struct {
	*acs.Request
	Key       *keyring.Key
	Transport string // Transport is the one that it came over: http, https or stdio.
}

// Negotiate returns the terms that follow from a hello and the answer to it, or else
// an [*acs.Error]. Before holds the session's terms so far, which are empty for a new one.
func (s Server) Negotiate(h Hello, before *Terms) (*Terms, *acs.ServerHello, error) {
	offer, err := h.Hello()
	if err != nil {
		return nil, nil, err
	}
	t := &Terms{
		KeyID:    h.Key.ID,
		AgentID:  h.AgentID,
		Platform: redact.Short(h.Metadata.Get("platform").Text()),
		Methods:  distinct(offer.Methods, func(string) bool { return true }),
		Labelled: offer.ProvenanceProducer == "deterministic",
	}
	if before.KeyID != "" {
		t.KeyID, t.AgentID = before.KeyID, before.AgentID
	}
	t.Profiles = distinct(offer.Profiles, func(p string) bool {
		possible := (p != profileProvenance || t.Labelled) && (p != acs.ProfileTrace || s.Trace != acs.TraceEmission{})
		return possible && slices.Contains(s.Profiles, p)
	})
	for _, wrapped := range offer.WrappedProtocols {
		if wrapped.Protocol == "MCP" {
			t.MCPVersions = append(t.MCPVersions, wrapped.Version)
		}
	}
	answer := AnswerAlgorithm(h.Request, h.Key)
	if answer != acs.HMACSHA256 {
		t.Answer = answer
	}
	transport := selectTransport(h.Transport, offer.Transports)

	refuse := func(reason, message string) (*Terms, *acs.ServerHello, error) {
		return nil, nil, acs.Errorf(acs.CodeSessionRefused, reason, "%s", message)
	}
	switch {
	case !slices.ContainsFunc(offer.Versions, acs.Compatible):
		return nil, nil, unsupportedVersion()
	case transport == "":
		return refuse("no_common_transport",
			"the hello came over "+h.Transport+", which it does not offer; add that to transports_supported")
	case !h.Key.Admits(h.AgentID):
		return refuse("identity_mismatch", "the key is restricted to other agent ids; use one of those")
	case !t.Admits(h.AgentID):
		return refuse("identity_mismatch", "the session belongs to another agent_id; use a new session_id")
	case before.Labelled && !t.Labelled:
		return refuse("provenance_dropped",
			"a later hello cannot drop provenance; keep provenance_producer, or use a new session_id")
	case len(offer.AnswerAlgorithms) > 0 && !slices.Contains(offer.AnswerAlgorithms, answer):
		return refuse("unsupported_signature_algorithm", "this key is answered with "+answer+
			", which the hello does not offer; offer it, or use a key with another answer setting")
	case Strength(answer) < Strength(before.Answer):
		return refuse("signing_weakened",
			"a later hello cannot weaken signing; ask for "+acs.MLDSA65+" answers again, or use a new session_id")
	case s.RequiresProvenance && !t.Labelled:
		return nil, nil, acs.Errorf(acs.CodeProvenanceRequired, "provenance_required",
			"the policy requires provenance; label all data, and set provenance_producer to deterministic")
	}
	return t, s.answer(t, h.Key, transport), nil
}

func (s Server) answer(t *Terms, key *keyring.Key, transport string) *acs.ServerHello {
	hello := &acs.ServerHello{
		Version:            acs.Version,
		Transport:          transport,
		Algorithms:         acs.Algorithms(),
		AnswerAlgorithm:    t.Answer,
		Timeout:            acs.TimeoutConfig{DefaultMS: s.Timeout.Milliseconds()},
		SkewWindowMS:       s.SkewWindow.Milliseconds(),
		OnDecisionFailure:  string(acs.Deny),
		ApproverTypes:      []string{"human"},
		Profiles:           t.Profiles,
		RequiresProvenance: s.RequiresProvenance,
		Trace:              s.Trace,
	}
	hello.Methods = distinct(t.Methods, func(method string) bool {
		hook := acs.HookOf(method)
		return hook != "" && hook.Under(t.Profiles) && t.Offers(method)
	})
	if key.Algorithm == acs.HMACSHA256 && !slices.Contains(t.Profiles, acs.ProfileCrypto) {
		hello.Algorithms = []string{acs.HMACSHA256}
	}
	if acs.AgBOMSnapshot.Under(s.Profiles) {
		hello.AgBOMFormats = agbom.Formats
	}
	return hello
}

// selectTransport prefers what the client sees. HTTP and HTTPS may stand in for
// each other: a proxy may end TLS, and some clients say http whatever they use.
func selectTransport(seen string, offered []string) string {
	usable := []string{seen, "http", "https"}
	if seen == "stdio" {
		usable = usable[:1]
	}
	for _, transport := range usable {
		if slices.Contains(offered, transport) {
			return transport
		}
	}
	return ""
}

func unsupportedVersion() *acs.Error {
	refusal := acs.Errorf(acs.CodeUnsupportedVersion, "unsupported_version", "this Guardian speaks ACS 0.1.x only")
	refusal.Data.SupportedVersions = []string{acs.Version}
	return refusal
}

// distinct returns the items to keep, in order and once each.
func distinct(items []string, keep func(string) bool) []string {
	var kept []string
	for _, item := range items {
		if !slices.Contains(kept, item) && keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
