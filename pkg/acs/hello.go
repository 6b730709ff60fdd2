package acs

import "strings"

// Conformance profiles.
const (
	ProfileCore   = "acs-core"   // every Guardian supports it
	ProfileCrypto = "acs-crypto" // post-quantum signatures
	ProfileAudit  = "acs-audit"  // each entry of the chain hashes its request
	ProfileTrace  = "acs-trace"  // each step is sent to OpenTelemetry or as OCSF

	ProfileInspect        = "acs-inspect"         // agbom/snapshot
	ProfileInspectDynamic = "acs-inspect-dynamic" // that, and agbom/changed
)

// A ClientHello is what an agent offers in the handshake (section 4).
type ClientHello struct {
	Versions           []string          `json:"acs_versions_supported"`
	Methods            []string          `json:"methods_implemented"`
	Transports         []string          `json:"transports_supported"`
	ProvenanceProducer string            `json:"provenance_producer"` // "deterministic" or "none"
	WrappedProtocols   []WrappedProtocol `json:"wrapped_protocols,omitempty"`
	Profiles           []string          `json:"profiles_supported,omitempty"`
	// AnswerAlgorithms asks for answers under a public key of the Guardian.
	AnswerAlgorithms []string `json:"x_acs_lab_response_algorithms,omitempty"`
}

// A WrappedProtocol pins the version of a protocol that an agent wraps in ACS.
type WrappedProtocol struct {
	Protocol string `json:"protocol"`
	Version  string `json:"version"`
}

// A ServerHello is what a Guardian accepts of a [ClientHello].
type ServerHello struct {
	Version            string        `json:"negotiated_version"`
	Methods            []string      `json:"methods_evaluated"`
	Transport          string        `json:"selected_transport"`
	Algorithms         []string      `json:"signature_algorithms_supported"`
	Timeout            TimeoutConfig `json:"timeout_config"`
	SkewWindowMS       int64         `json:"skew_window_ms"`
	OnDecisionFailure  string        `json:"on_decision_failure"`
	ApproverTypes      []string      `json:"approver_types_supported,omitempty"`
	RequiresProvenance bool          `json:"policy_requires_provenance"`
	Profiles           []string      `json:"profiles_accepted"`
	AgBOMFormats       []string      `json:"agbom_serializations_supported,omitempty"`
	Trace              TraceEmission `json:"trace_emission,omitzero"`
	// AnswerAlgorithm is set if answers are signed with a public key.
	AnswerAlgorithm string `json:"x_acs_lab_response_algorithm,omitempty"`
}

// TraceEmission says in which forms a Guardian reports steps.
type TraceEmission struct {
	OTel bool `json:"otel_enabled"`
	OCSF bool `json:"ocsf_enabled"`
}

// TimeoutConfig says how long an agent should wait for a decision.
type TimeoutConfig struct {
	DefaultMS   int64            `json:"default_ms"`
	PerMethodMS map[string]int64 `json:"per_method_ms,omitempty"`
}

// A session keeps what its hello offered, so the offer is bounded.
var boundedOffer = mustBe("under 32 KiB", func(v Value) bool { return len(v.text) < 32<<10 })

var clientHelloShape = object(members{
	"acs_versions_supported!": all(boundedOffer, someOf(semver)),
	"methods_implemented!":    all(boundedOffer, listOf(methodName)),
	"transports_supported!":   all(boundedOffer, someOf(oneOf("http", "https", "stdio"))),
	"provenance_producer!":    oneOf("deterministic", "none"),
	"max_payload_size_bytes":  integerFrom(1),
	"wrapped_protocols": all(boundedOffer, listOf(object(members{
		"protocol!": oneOf("MCP", "A2A"),
		"version!":  text,
	}))),
	"profiles_supported": all(boundedOffer, listOf(oneOf(
		ProfileCore, ProfileTrace, ProfileInspect, ProfileInspectDynamic, "acs-provenance", ProfileCrypto, ProfileAudit,
	))),
	AnswerAlgorithmsMember: all(boundedOffer, texts),
})

// Hello checks and returns the payload of a handshake/hello. The error is an
// [*Error].
func (r *Request) Hello() (ClientHello, error) {
	var hello ClientHello
	if f := clientHelloShape(r.Payload); f != nil {
		return hello, f.refuse(CodeInvalidRequest, "hello_invalid", "ClientHello")
	}
	err := r.Payload.Decode(&hello)
	return hello, err
}

// Compatible reports whether version is a release of the ACS that this package
// speaks. Before 1.0 a new minor version may break, so only 0.1.x is.
func Compatible(version string) bool { return strings.HasPrefix(version, "0.1.") && isVersion(version) }
