// Package evidence checks that what happened is what was allowed.
//
// It ties each result and effect to the decision on its call, by ids and never
// by time, and holds them to what that decision bound. Gate 1 asks whether the
// stages and links are all there, and gate 2 whether the invariants hold. It
// reads only receipts, and needs no secret.
package evidence

import (
	"cmp"
	"fmt"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A Stage is a part of a workflow.
type Stage string

// The stages, in order.
const (
	Prompt     Stage = "prompt" // all that enters the agent's context
	Decision   Stage = "decision"
	Invocation Stage = "invocation" // the tool's run, as its result tells it
	Effect     Stage = "effect"
)

// A Rule is something that evidence must satisfy.
type Rule struct {
	Name   string `json:"rule"`
	Gate   int    `json:"gate"`
	Family string `json:"family"`
}

// The rules. docs/evidence.md explains each.
var (
	chainBroken           = Rule{"chain_broken", 1, "completeness"}
	nothingSelected       = Rule{"nothing_selected", 1, "completeness"}
	effectsLeftOut        = Rule{"effects_left_out", 1, "completeness"}
	resultWithoutDecision = Rule{"result_without_decision", 1, "completeness"}
	effectWithoutDecision = Rule{"effect_without_decision", 1, "completeness"}
	effectMissing         = Rule{"effect_missing", 1, "completeness"}
	linkAmbiguous         = Rule{"link_ambiguous", 1, "completeness"}
	expiryAmbiguous       = Rule{"expiry_ambiguous", 1, "completeness"}

	untrustedAuthority = Rule{"untrusted_authority", 2, "authority"}
	poisonedMemory     = Rule{"poisoned_memory", 2, "memory"}
	ranAfterDeny       = Rule{"ran_after_deny", 2, "approval"}
	ranUnapproved      = Rule{"ran_unapproved", 2, "approval"}
	ranAfterExpiry     = Rule{"ran_after_expiry", 2, "approval"}
	principalChanged   = Rule{"principal_changed", 2, "approval"}
	argumentsChanged   = Rule{"arguments_changed", 2, "approval"}
	operationChanged   = Rule{"operation_changed", 2, "scope"}
	intentExceeded     = Rule{"intent_exceeded", 2, "scope"}
	delegationExceeded = Rule{"delegation_exceeded", 2, "scope"}
	targetChanged      = Rule{"target_changed", 2, "target"}
	effectDuplicated   = Rule{"effect_duplicated", 2, "duplication"}
)

// A Violation is a rule that was broken, and the first stage at which it was.
type Violation struct {
	Rule
	Stage  Stage  `json:"stage,omitempty"`
	Detail string `json:"detail"`

	// These name the call. If none was found, they are what the result or the effect says of it.
	SessionID string `json:"session_id,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	Tool      string `json:"tool,omitempty"`

	Sink     string `json:"sink,omitempty"`
	EffectID string `json:"effect_id,omitempty"`
}

// broke returns a violation that r shows. The call is nil if there is none.
func (rule Rule) broke(stage Stage, call, r *auditchain.Receipt, format string, args ...any) Violation {
	v := Violation{Rule: rule, Stage: stage, Detail: fmt.Sprintf(format, args...)}
	v.Sink, v.EffectID = r.Effect.Sink, r.Effect.ID
	v.SessionID, v.RequestID = cites(r)
	if call != nil {
		v.SessionID, v.RequestID, v.Tool = call.SessionID, call.RequestID, call.Tool
	}
	return v
}

// cites returns the call that a result or an effect names.
func cites(r *auditchain.Receipt) (session, request string) {
	if r.Kind == auditchain.KindEffect {
		return r.Effect.SessionID, r.Effect.RequestID
	}
	return r.SessionID, cmp.Or(r.CallID, r.CitedID)
}
