package acs

import (
	"errors"

	"github.com/guardian/guardian/internal/text/canon"
)

// A Decision is one of the five dispositions (section 6).
type Decision string

// The dispositions.
const (
	Allow  Decision = "allow"
	Modify Decision = "modify"
	Ask    Decision = "ask"
	Defer  Decision = "defer"
	Deny   Decision = "deny"
)

// A Result is a Guardian's decision on one step (section 6.1).
type Result struct {
	Type      string   `json:"type"`
	Version   string   `json:"acs_version"`
	RequestID string   `json:"request_id"`
	Decision  Decision `json:"decision"`

	Reasoning          string            `json:"reasoning,omitempty"`
	ReasonCodes        []string          `json:"reason_codes,omitempty"`
	PolicyReferences   []PolicyReference `json:"policy_references,omitempty"`
	PolicyData         Value             `json:"policy_data,omitzero"`
	CitedProvenanceIDs []string          `json:"cited_provenance_ids,omitempty"`

	Modifications *Modifications `json:"modifications,omitzero"`
	AskDetails    *AskDetails    `json:"ask_details,omitzero"`
	DeferDetails  *DeferDetails  `json:"defer_details,omitzero"`

	Payload   Value  `json:"payload,omitzero"`     // of a ping
	ChainHash string `json:"chain_hash,omitempty"` // the session's head after this step
}

// A PolicyReference names a rule that fired.
type PolicyReference struct {
	PolicyID      string `json:"policy_id,omitempty"`
	PolicyVersion string `json:"policy_version,omitempty"`
	RuleID        string `json:"rule_id,omitempty"`
}

// Modifications are the changes that a modify decision demands: either Content
// alone, or edits that do not overlap (section 6.3).
type Modifications struct {
	Content    *string          `json:"modified_content,omitzero"`
	Redactions []Redaction      `json:"redactions,omitempty"`
	Overrides  map[string]Value `json:"parameter_overrides,omitempty"` // by argument name
}

// A Redaction replaces the whole value at a JSON pointer into the payload.
type Redaction struct {
	Path        string `json:"path"`
	Replacement string `json:"replacement"`
}

// AskDetails tell the agent whom to ask, and what (section 9).
type AskDetails struct {
	Approver           Approver `json:"approver"`
	Question           string   `json:"question"`
	TimeoutSeconds     int64    `json:"timeout_seconds"`
	TimeoutDisposition Decision `json:"timeout_disposition,omitempty"`
}

// An Approver is who may answer an ask.
type Approver struct {
	Type string `json:"type"` // "human", "agent" or "service"
	ID   string `json:"id"`
}

// DeferDetails say why there is no verdict yet, and what happens if none comes.
type DeferDetails struct {
	Reason              string   `json:"reason"`
	ResolutionMethod    string   `json:"resolution_method"`
	ResolutionTimeoutMS int64    `json:"resolution_timeout_ms"`
	TimeoutDecision     Decision `json:"timeout_decision,omitempty"`
}

// Respond returns the unsigned response to the request with the given JSON-RPC
// id. The answer is a [Result], a [ServerHello] or an [*Error]. An id that is
// neither a string nor a number becomes null.
func Respond(id Value, answer any) (Value, error) {
	body, err := marshalAnswer(answer)
	if err != nil {
		return Value{}, err
	}
	if rpcID(id) != nil {
		id = Value{"null"}
	}
	if _, ok := answer.(*Error); ok {
		return Value{`{"error":` + string(body) + `,"id":` + id.text + `,"jsonrpc":"2.0"}`}, nil
	}
	return Value{`{"id":` + id.text + `,"jsonrpc":"2.0","result":` + string(body) + `}`}, nil
}

func marshalAnswer(answer any) ([]byte, error) {
	switch r := answer.(type) {
	case Result:
		return r.canonical()
	case *Result:
		if r != nil {
			return r.canonical()
		}
	}
	body, err := Marshal(answer)
	return body.Bytes(), err
}

// canonical returns what [Marshal] would. A test holds it to that.
func (r *Result) canonical() ([]byte, error) {
	o := canon.Begin(352)
	nested := func(name string, member any) {
		value, err := Marshal(member)
		o.Raw(name, value.text)
		o.Fail(err)
	}
	o.Required("acs_version", r.Version)
	if r.AskDetails != nil {
		nested("ask_details", r.AskDetails)
	}
	o.Text("chain_hash", r.ChainHash)
	o.Texts("cited_provenance_ids", r.CitedProvenanceIDs)
	o.Required("decision", string(r.Decision))
	if r.DeferDetails != nil {
		nested("defer_details", r.DeferDetails)
	}
	if r.Modifications != nil {
		nested("modifications", r.Modifications)
	}
	o.Raw("payload", r.Payload.text)
	o.Raw("policy_data", r.PolicyData.text)
	if len(r.PolicyReferences) > 0 {
		nested("policy_references", r.PolicyReferences)
	}
	o.Texts("reason_codes", r.ReasonCodes)
	o.Text("reasoning", r.Reasoning)
	o.Required("request_id", r.RequestID)
	o.Required("type", r.Type)
	return o.End()
}

// decisionDetails holds the shape of what an agent needs to act on a decision.
var decisionDetails = map[Decision]shape{
	Allow: anything,
	Deny:  anything,
	Modify: object(members{"modifications!": object(members{
		"modified_content":    text,
		"redactions":          listOf(object(members{"path!": jsonPointer, "replacement": text})),
		"parameter_overrides": anyObject,
	})}),
	Ask: object(members{"ask_details!": object(members{
		"approver!":           object(members{"type!": oneOf("human", "agent", "service"), "id!": text}),
		"question!":           text,
		"timeout_seconds!":    integerFrom(1),
		"timeout_disposition": oneOf("allow", "deny"),
	})}),
	Defer: object(members{"defer_details!": object(members{
		"reason!":                text,
		"resolution_method!":     text,
		"resolution_timeout_ms!": count,
		"timeout_decision":       oneOf("deny", "ask"),
	})}),
}

// readResult decodes the answer to req, or says why an agent cannot act on it.
func readResult(body Value, req *Request) (Result, error) {
	var r Result
	if err := body.Decode(&r); err != nil {
		return Result{}, err
	}
	details := decisionDetails[r.Decision]
	switch {
	case r.Type != "final" || !Compatible(r.Version):
		return Result{}, errors.New("it is not a final result of ACS " + Version)
	case r.RequestID != req.RequestID:
		return Result{}, errors.New("it decides another request_id")
	case details == nil:
		return Result{}, errors.New("its decision is unknown")
	}
	if f := details(body); f != nil {
		return Result{}, errors.New("result" + f.pointer + " " + f.problem)
	}
	if r.Decision != Modify {
		return r, nil
	}
	for i, redaction := range body.Get("modifications", "redactions").Elements() {
		if redaction.Get("replacement").IsZero() {
			r.Modifications.Redactions[i].Replacement = "[REDACTED]" // the standard's default
		}
	}
	switch m := r.Modifications; {
	case (m.Content != nil) == (len(m.Redactions)+len(m.Overrides) > 0):
		return Result{}, errors.New("it must modify by either modified_content or edits")
	case m.Overlap():
		return Result{}, errors.New("its redactions and overrides overlap")
	}
	return r, nil
}
