// Package approval turns an ask into an approval that a person can grant, and lets
// that approval be used once, for exactly the call that was asked about.
package approval

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/consent"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	// DefaultTimeout is how long an ask waits if no rule says otherwise.
	DefaultTimeout = 10 * time.Minute
	// maxOpen is how many approvals a session keeps open. Beyond that the oldest lapses.
	maxOpen = 256
	// maxRequests is how many of the requests that asked an approval remembers.
	maxRequests = 8
)

// An Approval is an ask that still matters to its session.
//
// It is part of the session's state, so using it is a record of that session.
// The compare-and-set on records then lets it be used only once.
type Approval struct {
	store.Approval
	Action     auditchain.Hash `json:"action"`     // the digest of exactly what was asked
	Objections []string        `json:"objections"` // the rules and codes that asked
	Tool       string          `json:"tool"`
	Requests   []string        `json:"requests"` // the first that asked, and the latest ones
	// Prepaid is the latest request whose ask took the call's limits and keys, if any did.
	Prepaid string `json:"prepaid,omitempty"`
	// Covers has the digests of what a grant also approves for the rest of the session.
	Covers []auditchain.Hash `json:"covers,omitempty"`
	// Like is the digest of the call's like, which a lift for the session approves too.
	Like auditchain.Hash `json:"like,omitzero"`
	// Scope is set if `guardian allow` has granted it.
	Scope Scope `json:"scope,omitempty"`
}

// IsGranted reports whether a person has said yes to a.
func (a *Approval) IsGranted() bool {
	return a.State == store.Approved || a.State == store.Used || a.State == store.ApprovedLocally
}

// Note names a in the receipt of the record that changes it, and returns the write of its row.
func (a *Approval) Note(r *auditchain.Receipt) store.Write {
	r.ApprovalID, r.ApprovalExpires, r.Approver = a.ID, a.ExpiresAt, a.Approver
	return a.Approval
}

// State is a session's approvals, the oldest first.
type State []Approval

// Find returns a copy of the last approval that matches, or nil.
func (t State) Find(match func(*Approval) bool) *Approval {
	for i := range slices.Backward(t) {
		if match(&t[i]) {
			return new(t[i])
		}
	}
	return nil
}

// With returns t after a change to one approval. A refusal stays, to refuse again.
func (t State) With(a *Approval) State {
	t = slices.DeleteFunc(t, func(other Approval) bool { return other.ID == a.ID })
	if a.State != store.Pending && a.State != store.Approved && a.State != store.Denied {
		return t
	}
	if len(t) == maxOpen {
		oldest := max(slices.IndexFunc(t, func(other Approval) bool { return other.State == store.Pending }), 0)
		t = slices.Delete(t, oldest, oldest+1)
	}
	return append(t, *a)
}

// A Tracker follows one step's effect on a session's approvals.
type Tracker struct {
	State    State         // State is only read.
	Consents consent.State // Consents is only read.
	Change   *Approval     // Change is the approval that the step's record changes, if any.
}

// Consult finds or opens the approval for a call that must be asked about, and changes
// the verdict by its state. It returns the approval as it would then stand, or nil if
// earlier approvals cover the call.
func (t *Tracker) Consult(s *step.Step, v *policy.Verdict) *Approval {
	now := s.Now().UTC().Truncate(time.Microsecond)
	a := t.findOrOpen(s, v, now)
	takeGatewaysWord(s, a, now)
	isUnanswered := a.State == store.Pending || a.State == store.Approved && !now.Before(a.ExpiresAt)
	if isUnanswered && (t.Consents.LiftLike(s, v, likeDigest(s, objectionsOf(v))) || t.Consents.Lift(s, v)) {
		return nil
	}

	deny := func(code, reasoning string) {
		v.Decision, v.ReasonCodes, v.Reasoning = acs.Deny, []string{code}, reasoning
	}
	switch {
	case a.State == store.Denied:
		deny("approval_denied", a.Approver+" refused this call: "+cmp.Or(a.Reason, "no reason was given."))
	case !now.Before(a.ExpiresAt):
		a.State = store.Expired
		deny("approval_expired",
			"The approval "+a.ID+" expired before it was granted and used. Send the call again to ask anew.")
	case a.State == store.Approved:
		a.State = store.Used
		step.Lift(v, strings.TrimSpace(a.Approver+" approved this call. "+a.Reason), "approved")
	default:
		a.Requests = append(slices.Clone(a.Requests), s.CallID())
		if len(a.Requests) > maxRequests {
			a.Requests = slices.Delete(a.Requests, 1, 2)
		}
		v.Timeout = max(a.ExpiresAt.Sub(now), time.Second)
	}
	return a
}

// objectionsOf returns the codes and the rules that ask.
func objectionsOf(v *policy.Verdict) []string {
	objections := slices.Clone(v.ReasonCodes)
	for _, m := range v.Matches {
		if m.Mode == policy.Enforce && m.Decision == acs.Ask {
			objections = append(objections, m.Name())
		}
	}
	return objections
}

func (t *Tracker) findOrOpen(s *step.Step, v *policy.Verdict, now time.Time) *Approval {
	objections := objectionsOf(v)
	// An approval that version 1 stored is bound to the call's labels too.
	action, labelled := actionDigest(s, withoutLabels(s)), actionDigest(s, s.Arguments)
	found := t.State.Find(func(a *Approval) bool {
		covers := !slices.ContainsFunc(objections, func(o string) bool { return !slices.Contains(a.Objections, o) })
		return (a.Action == action || a.Action == labelled) && (covers || a.State == store.Denied)
	})
	if found != nil {
		return found
	}
	row := store.Approval{
		ID:        "ap_" + strings.ToLower(rand.Text()[:16]),
		SessionID: s.SessionID,
		Seq:       s.Seq(),
		State:     store.Pending,
		AskedAt:   now,
		ExpiresAt: now.Add(cmp.Or(v.Timeout, DefaultTimeout)),
		Announce:  s.Announce,
	}
	return &Approval{
		Approval:   row,
		Action:     action,
		Objections: objections,
		Tool:       redact.Short(s.Tool.Name),
		Covers:     consent.Digests(s, v.Subjects),
		Like:       likeDigest(s, objections),
	}
}

// takeGatewaysWord grants an approval for a gateway that has asked a person itself.
// Only the gateway's own signature backs that, so its key must be allowed to vouch.
func takeGatewaysWord(s *step.Step, a *Approval, now time.Time) {
	answer := s.Payload.Get("x_acs_lab_ask_answer")
	if answer.IsZero() || a.State != store.Pending {
		return
	}
	wasAsked := slices.Contains(a.Requests, strings.ToLower(answer.Get("ask_request_id").Text()))
	if !s.Key.Vouch || answer.Get("answer").Text() != "approve" || !wasAsked {
		s.Find("ask_answer_ignored", "it needs a key that may vouch, and a pending ask for the same call")
	} else if now.Before(a.ExpiresAt) {
		a.State, a.AnsweredAt = store.Approved, now
		a.Approver = redact.Short(answer.Get("approver", "id").Text()) + " (vouched for by key " + s.Key.ID + ")"
	}
}

// Save has the step's record carry the approval that [Tracker.Consult] returned, and
// tells the agent of it in the result.
func (t *Tracker) Save(s *step.Step, a *Approval, target string, result *acs.Result) {
	if s.IsLocalAsk(result.Decision) {
		a.Prepaid = s.CallID()
	} else if a.State == store.Pending {
		result.Reasoning += retryAdvice(a.ID)
	}
	summary := acs.Value{}.With("id", acs.Quote(a.ID)).With("state", acs.Quote(string(a.State)))
	result.PolicyData = acs.Value{}.With("approval", summary)
	if a.State == store.Pending {
		a.KeyID = s.Key.ID
		a.Target, a.Reasoning = s.Redactor.ForApprover(s.Params, target, result.Reasoning)
	}
	t.Change = a
	s.Write(a.Note(&s.Receipt))
}

// CannotAsk starts the reasoning of an ask that is denied because its client cannot ask.
const CannotAsk = "This needs approval, and this client cannot ask for it."

func retryAdvice(id string) string {
	return " Once a person has granted the approval " + id + ", send the same call again."
}

// RulesReasoning returns the reasoning of the ask with an id, less what is only for its client.
func RulesReasoning(reasoning, id string) string {
	return strings.TrimPrefix(strings.TrimSuffix(reasoning, retryAdvice(id)), CannotAsk+" ")
}

// CloseOnResult closes the approval that a call has left open, now that its result has come.
func (t *Tracker) CloseOnResult(_ context.Context, s *step.Step) error {
	id := s.Receipt.CallID
	if s.Hook != acs.ToolCallResult || id == "" {
		return nil
	}
	a := t.State.Find(func(a *Approval) bool { return slices.Contains(a.Requests, id) })
	if a == nil || s.Outcome() == store.Released {
		return nil
	}
	if a.Prepaid == "" || a.State == store.Denied {
		s.Find("ran_without_approval", a.ID)
	}
	switch {
	case a.State == store.Denied:
		if !s.HasFinding(calls.ResultOfStoppedCall) {
			s.Find(calls.ResultOfStoppedCall, id)
		}
		return nil
	case a.Prepaid != "" || a.State == store.Approved:
		a.State, a.AnsweredAt = store.ApprovedLocally, s.Now().UTC()
		s.UserApproved = true
	default:
		a.State = store.RanUnapproved
	}
	t.Change = a
	s.Write(a.Note(&s.Receipt))
	return nil
}

// labelArguments holds the arguments that only describe a call to its user, by
// platform and tool. An agent words them anew each time.
var labelArguments = map[string]map[string][]string{
	"claude-code": {
		"Bash": {"description"}, "PowerShell": {"description"}, "Monitor": {"description"},
		"Agent": {"description"}, "Task": {"description"},
		"Workflow": {"description", "title"}, "ScheduleWakeup": {"reason"},
	},
	"codex":    {"Bash": {"description"}},
	"cursor":   {"Shell": {"description"}, "Task": {"description"}},
	"opencode": {"bash": {"description"}, "task": {"description"}},
}

// withoutLabels returns the arguments of the call that decide what it does.
func withoutLabels(s *step.Step) acs.Value {
	arguments := s.Arguments
	if !s.Wrapped {
		for _, name := range labelArguments[s.Platform()][s.Tool.Name] {
			arguments = arguments.With(name, acs.Value{})
		}
	}
	return arguments
}

// actionDigest returns the digest of all that decides what the call does, where and for whom.
func actionDigest(s *step.Step, arguments acs.Value) auditchain.Hash {
	bound := []acs.Value{
		arguments, s.Payload.Get("operation"), s.Payload.Get("capability"), s.Payload.Get("raw_command"),
		s.Metadata.Get("cwd"), s.Metadata.Get("workspace_path"), s.Metadata.Get("environment"),
		s.Metadata.Get("user_context", "user_id"),
	}
	if s.Wrapped {
		// Its _meta has a new progress token each time.
		bound = append(bound, s.Payload.Get("params").With("_meta", acs.Value{}))
	}
	tool := []string{s.Tool.Name, s.Tool.Provider, s.Tool.Version}
	return s.Digest.Sum(fmt.Appendf(nil, "action %+q %+q %+q", s.AgentID, tool, bound))
}
