package auditchain

import (
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// A Kind says what made a record.
type Kind string

// The kinds of record.
const (
	KindHello    Kind = "hello"    // a handshake that was accepted
	KindStep     Kind = "step"     // a step that was decided
	KindRefusal  Kind = "refusal"  // an authenticated request that got an error
	KindOperator Kind = "operator" // what an operator did; it belongs to no session

	KindApproval       Kind = "approval"       // an approver's answer to an ask
	KindReconciliation Kind = "reconciliation" // an operator's word on whether a call happened
	KindLoss           Kind = "loss"           // that steps of the session were sent and not recorded
	KindEffect         Kind = "effect"         // what a target system saw; it is in the stream of its sink
)

// A Receipt says what Guardian did with one request. It is stored as canonical
// JSON and can never be erased, so it holds no secret. Its target, its user and
// whatever quotes them are stored beside it, and [Record.Read] puts them back.
// Only a receipt of version 1, which has neither digest, holds those itself.
//
// Its strings are stored with each NUL written as "␀", and each "␀" or "␛"
// preceded by "␛". That keeps them readable in SQL, where text cannot hold NUL.
type Receipt struct {
	// [Head.Append] fills in these.
	SessionID     string `json:"session_id"`
	Seq           int64  `json:"seq"`
	Previous      Hash   `json:"previous,omitzero"`       // of the receipt before
	ChainHash     Hash   `json:"chain_hash,omitzero"`     // of the record's ACS entry
	ChangeDigest  Hash   `json:"change_digest,omitzero"`  // of the record's state change
	PayloadDigest Hash   `json:"payload_digest,omitzero"` // of the payload as it was stored
	DetailsDigest Hash   `json:"details_digest,omitzero"` // of its [Details]
	UserDigest    Hash   `json:"user_digest,omitzero"`    // of its [User]

	Kind        Kind      `json:"kind"`
	Time        time.Time `json:"time"` // by Guardian's clock, to the microsecond
	RequestID   string    `json:"request_id,omitempty"`
	NonceDigest Hash      `json:"nonce_digest,omitzero"`
	Method      string    `json:"method,omitempty"`
	TurnID      string    `json:"turn_id,omitempty"`

	// These say who asked. Only KeyID is proven; the others are the agent's claims.
	KeyID   string `json:"key_id,omitempty"`
	AgentID string `json:"agent_id,omitempty"`
	UserID  string `json:"user_id,omitempty"`

	// For a subagent, these are the session that spawned it and how many stand above it.
	ParentSessionID string `json:"parent_session_id,omitempty"`
	Depth           int    `json:"depth,omitzero"`

	// These say what was asked.
	Hook            acs.Hook `json:"hook,omitempty"`
	Tool            string   `json:"tool,omitempty"`
	Operation       string   `json:"operation,omitempty"`
	Capability      string   `json:"capability,omitempty"`
	Target          string   `json:"target,omitempty"`          // a URL, a path or a recipient, normalised
	ArgumentsDigest Hash     `json:"arguments_digest,omitzero"` // keyed, so that it cannot be guessed
	CallID          string   `json:"call_id,omitempty"`         // the request_id of the call that a result answers
	CitedID         string   `json:"cited_id,omitempty"`        // the request_id that it names, if no call was found
	ExitStatus      string   `json:"exit_status,omitempty"`     // of a result

	Permit Permit `json:"permit,omitzero"` // of a call
	Effect Effect `json:"effect,omitzero"`

	// These say where its data came from.
	Labels    []Label    `json:"labels,omitempty"`    // the first 32 labels
	Untrusted []Argument `json:"untrusted,omitempty"` // a call's first 32 untrusted arguments
	Taints    bool       `json:"taints,omitzero"`     // it brought untrusted content in
	Tainted   bool       `json:"tainted,omitzero"`    // an earlier step brought some in

	// These say what was answered, and why.
	Decision    acs.Decision `json:"decision,omitempty"`
	ErrorCode   acs.Code     `json:"error_code,omitzero"`
	Reasoning   string       `json:"reasoning,omitempty"`
	ReasonCodes []string     `json:"reason_codes,omitempty"`
	Findings    []Finding    `json:"findings,omitempty"`

	// These name the approval that a step asked for or used, or that the record answers.
	ApprovalID      string    `json:"approval_id,omitempty"`
	ApprovalExpires time.Time `json:"approval_expires,omitzero"`
	Approver        string    `json:"approver,omitempty"` // or the operator who reconciled
	// Extension is what a grant added to the session's Intent.
	Extension []Capability `json:"intent_extension,omitempty"`
	// These say what a call took. The keys are named by keyed digests.
	Charges         []Charge `json:"charges,omitempty"`
	IdempotencyKeys []string `json:"idempotency_keys,omitempty"`

	PolicyVersion  string `json:"policy_version,omitempty"`
	RulesEvaluated int    `json:"rules_evaluated,omitzero"` // 0 if no rule applied to the step
	Rules          []Rule `json:"rules,omitempty"`          // those that fired
	// ShadowDecision is set if enforcing every rule would have decided otherwise.
	ShadowDecision acs.Decision `json:"shadow_decision,omitempty"`
}

// A Rule is a rule that fired.
type Rule struct {
	Policy   string       `json:"policy"`
	ID       string       `json:"rule"`
	Decision acs.Decision `json:"decision"`
	Shadow   bool         `json:"shadow,omitzero"`   // it was not enforced
	Failure  string       `json:"failure,omitempty"` // why it could not be evaluated
}

// Name returns "POLICY/RULE".
func (r Rule) Name() string { return r.Policy + "/" + r.ID }

// A Label is the provenance that an agent declared for a field (section 7), with
// the trust that Guardian derived.
type Label struct {
	ID          string   `json:"provenance_id"`
	Origin      string   `json:"origin"`
	SourceID    string   `json:"source_id,omitempty"`
	DerivedFrom []string `json:"derived_from,omitempty"` // the first 32
	Trusted     bool     `json:"trusted"`
}

// An Argument is an untrusted argument of a call.
type Argument struct {
	Name   string   `json:"name"`
	Steers bool     `json:"steers,omitzero"` // it decides whom or what the call acts on
	Cited  []string `json:"cited,omitempty"` // the labels that make it untrusted

	// With no label, these name the record that brought its value in.
	Inferred  bool   `json:"inferred,omitzero"`
	SessionID string `json:"session_id,omitempty"`
	Seq       int64  `json:"seq,omitzero"`
}

// A Capability is an entry of an Intent (section 9.1).
type Capability struct {
	Tool      string `json:"tool,omitempty"`
	Operation string `json:"operation,omitempty"`
	Resource  string `json:"resource,omitempty"`
}

// A Charge is what a call drew on a limit.
type Charge struct {
	Limit  string `json:"limit"`  // as POLICY/ID
	Amount string `json:"amount"` // an exact decimal
}

// A Finding is something irregular about a step, whatever was decided.
type Finding struct {
	Code   string `json:"code"`
	Detail string `json:"detail,omitempty"`
}
