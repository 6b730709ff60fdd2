package guardian

import (
	"cmp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

const profileProvenance = "acs-provenance"

// terms are what a session's handshakes settled.
type terms struct {
	// These are from the first hello, for good.
	KeyID   string `json:"key_id"`
	AgentID string `json:"agent_id"`

	Platform    string   `json:"platform,omitempty"`
	Methods     []string `json:"methods"` // as offered, known here or not
	MCPVersions []string `json:"mcp_versions,omitempty"`
	Profiles    []string `json:"profiles,omitempty"`
	Labelled    bool     `json:"labelled,omitzero"` // the agent labels all data with provenance
	Answer      string   `json:"answer,omitempty"`  // the algorithm of answers, unless that is HMAC
}

func (t *terms) offers(method string) bool {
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

// admits reports whether an agent of this id is the one that opened the session.
// Some clients derive the part after a colon from a working directory.
func (t *terms) admits(agentID string) bool {
	name, _, drifts := strings.Cut(t.AgentID, ":")
	return agentID == t.AgentID || drifts && strings.HasPrefix(agentID, name+":")
}

func (g *Guardian) negotiate(s *state, r *request) *outcome {
	offer, err := r.Hello()
	if err != nil {
		return &outcome{refusal: asRefusal(err)}
	}
	t := terms{
		KeyID:    r.key.ID,
		AgentID:  r.AgentID,
		Platform: clean(r.Metadata.Get("platform").Text(), shortText),
		Methods:  distinct(offer.Methods, func(string) bool { return true }),
		Labelled: offer.ProvenanceProducer == "deterministic",
	}
	t.Profiles = distinct(offer.Profiles, func(p string) bool {
		return slices.Contains(g.config.Profiles, p) && (p != profileProvenance || t.Labelled) &&
			(p != acs.ProfileTrace || g.config.Trace != acs.TraceEmission{})
	})
	answer, algorithms := r.asks(), acs.Algorithms()
	if answer != acs.HMACSHA256 {
		t.Answer = answer
	}
	if r.key.Algorithm == acs.HMACSHA256 && !slices.Contains(t.Profiles, acs.ProfileCrypto) {
		algorithms = []string{acs.HMACSHA256}
	}
	required := g.Policy().RequiresProvenance() && !g.config.Observe
	for _, wrapped := range offer.WrappedProtocols {
		if wrapped.Protocol == "MCP" {
			t.MCPVersions = append(t.MCPVersions, wrapped.Version)
		}
	}
	if s.exists() {
		t.KeyID, t.AgentID = s.Terms.KeyID, s.Terms.AgentID
	}

	transport := selectTransport(r.transport, offer.Transports)
	refuse := func(reason, format string, args ...any) *outcome {
		return &outcome{refusal: acs.Errorf(acs.CodeSessionRefused, reason, format, args...)}
	}
	switch {
	case !slices.ContainsFunc(offer.Versions, acs.Compatible):
		return &outcome{refusal: unsupportedVersion()}
	case transport == "":
		return refuse("no_common_transport", "the hello came over %s, which it does not offer; add that to transports_supported", cmp.Or(r.transport, "http"))
	case !r.key.Admits(r.AgentID):
		return refuse("identity_mismatch", "the key is restricted to other agent ids; use one of those")
	case !t.admits(r.AgentID):
		return refuse("identity_mismatch", "the session belongs to another agent_id; use a new session_id")
	case s.Terms.Labelled && !t.Labelled:
		return refuse("provenance_dropped", "a later hello cannot drop provenance; keep provenance_producer, or use a new session_id")
	case len(offer.AnswerAlgorithms) > 0 && !slices.Contains(offer.AnswerAlgorithms, answer):
		return refuse("unsupported_signature_algorithm", "this key is answered with %s, which the hello does not offer; offer it, or use a key with another answer setting", answer)
	case strength(answer) < strength(s.Terms.Answer):
		return refuse("signing_weakened", "a later hello cannot weaken signing; ask for %s answers again, or use a new session_id", acs.MLDSA65)
	case required && !t.Labelled:
		return &outcome{refusal: acs.Errorf(acs.CodeProvenanceRequired, "provenance_required",
			"the policy requires provenance; label all data, and set provenance_producer to deterministic")}
	}
	return &outcome{
		change: change{Terms: &t},
		hello: &acs.ServerHello{
			Version:            acs.Version,
			Methods:            distinct(t.Methods, func(m string) bool { return acs.HookOf(m) != "" && acs.HookOf(m).Under(t.Profiles) && t.offers(m) }),
			Transport:          transport,
			Algorithms:         algorithms,
			AnswerAlgorithm:    t.Answer,
			Timeout:            acs.TimeoutConfig{DefaultMS: Timeout.Milliseconds()},
			SkewWindowMS:       g.config.SkewWindow.Milliseconds(),
			OnDecisionFailure:  string(acs.Deny),
			ApproverTypes:      []string{"human"},
			Profiles:           t.Profiles,
			RequiresProvenance: required,
			AgBOMFormats:       g.agbomFormats(),
			Trace:              g.config.Trace,
		},
	}
}

// selectTransport prefers what the client sees. HTTP and HTTPS may stand in for
// each other: a proxy may end TLS, and some clients say http whatever they use.
func selectTransport(seen string, offered []string) string {
	usable := []string{cmp.Or(seen, "http"), "http", "https"}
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
