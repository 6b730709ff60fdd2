package guardian

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// maxApprovals is how many a session keeps open. Beyond that the oldest lapses.
const maxApprovals = 256

// An approval is an ask that still matters to its session.
//
// It is part of the session's state, so using it is a record of that session.
// The compare-and-set on records then lets it be used only once.
type approval struct {
	store.Approval
	Action     auditchain.Hash `json:"action"`     // the digest of exactly what was asked
	Objections []string        `json:"objections"` // the rules and codes that asked
	Tool       string          `json:"tool"`
	Requests   []string        `json:"requests"` // the first that asked, and the latest
	// Prepaid is the latest request whose ask took the call's limits and keys, if any did.
	Prepaid string `json:"prepaid,omitempty"`
}

// approvals are those of one session, oldest first.
type approvals []approval

// find returns a copy of the last that matches, or nil.
func (all approvals) find(match func(*approval) bool) *approval {
	for i := range slices.Backward(all) {
		if match(&all[i]) {
			return new(all[i])
		}
	}
	return nil
}

// with returns all after a change to one. A refusal stays, to refuse again.
func (all approvals) with(a *approval) approvals {
	all = slices.DeleteFunc(all, func(other approval) bool { return other.ID == a.ID })
	if a.State != store.Pending && a.State != store.Approved && a.State != store.Denied {
		return all
	}
	if len(all) == maxApprovals {
		oldest := max(slices.IndexFunc(all, func(other approval) bool { return other.State == store.Pending }), 0)
		all = slices.Delete(all, oldest, oldest+1)
	}
	return append(all, *a)
}

// save has the outcome's record carry the new state of a.
func (o *outcome) save(a *approval) {
	o.change.Approval, o.writes = a, append(o.writes, a.Approval)
	o.receipt.ApprovalID, o.receipt.ApprovalExpires, o.receipt.Approver = a.ID, a.ExpiresAt, a.Approver
}

// decideCall turns the verdict on a call into its result. It may ask, use an
// approval, and take limits and idempotency keys.
func (j *judgement) decideCall(ctx context.Context, in *policy.Input, v *policy.Verdict) (acs.Result, error) {
	var a *approval
	if v.Decision == acs.Ask {
		a = j.consult(v)
	}
	result := j.fit(j.policy, v)
	if a != nil && a.State == store.Used && !goesAhead(result.Decision) {
		return result, nil // it is not spent on a call that this client cannot make
	}

	// A client that asks its own user runs the call without another word.
	local := result.Decision == acs.Ask && j.abilities().ask == keyring.AskLocal
	takes := local || goesAhead(result.Decision)
	if (takes || v.Decision == acs.Ask) && !j.g.config.Observe && j.continued == nil {
		d := drawing{judgement: j, takes: takes}
		if a != nil && a.State == store.Used {
			d.replaces = a.Prepaid
		}
		if denial, err := d.draw(ctx, in, v.Edits); denial != nil {
			return *denial, nil
		} else if err != nil {
			return result, err
		}
	}
	if a != nil {
		if local {
			a.Prepaid = strings.ToLower(j.RequestID)
		}
		result.PolicyData = acs.Value{}.With("approval", acs.Value{}.With("id", acs.Quote(a.ID)).With("state", acs.Quote(string(a.State))))
		if a.State == store.Pending && !local {
			result.Reasoning += fmt.Sprintf(" Once a person has granted the approval %s, send the same call again.", a.ID)
		}
		if a.State == store.Pending {
			a.KeyID = j.key.ID
			a.Target, a.Reasoning = j.forApprover(v.Target, result.Reasoning)
		}
		j.outcome.save(a)
	}
	return result, nil
}

// maxShownTarget is how much of a target an approver is shown, in bytes.
const maxShownTarget = 64 << 10

// forApprover returns the target and the reasoning of an ask as an approver sees
// them. Unlike a record, they keep account numbers, which are what must be checked.
func (j *judgement) forApprover(target, reasoning string) (string, string) {
	shown := auditchain.Receipt{Target: secret.MaskCredentials(clip(target, maxShownTarget)), Reasoning: reasoning}
	var kept retained
	if params, hidden := mask(j.Params, j.g.config.Mask, secret.MaskCredentials); params != j.Params {
		kept.shown, kept.hidden = params, hidden
	}
	kept.censor(&shown)
	return shown.Target, shown.Reasoning
}

// consult finds or opens the approval for a call that must be asked about, and
// changes the verdict by its state. It returns the approval as it then stands.
func (j *judgement) consult(v *policy.Verdict) *approval {
	now, objections := j.g.config.Now().UTC().Truncate(time.Microsecond), slices.Clone(v.ReasonCodes)
	// An approval that version 1 stored is bound to the labels too.
	action, labelled := j.action(j.withoutLabels()), j.action(j.step.Arguments)
	for _, m := range v.Matches {
		if m.Mode == policy.Enforce && m.Decision == acs.Ask {
			objections = append(objections, m.Name())
		}
	}
	a := j.session.Approvals.find(func(a *approval) bool {
		covers := !slices.ContainsFunc(objections, func(o string) bool { return !slices.Contains(a.Objections, o) })
		return (a.Action == action || a.Action == labelled) && (covers || a.State == store.Denied)
	})
	if a == nil {
		a = &approval{Action: action, Objections: objections, Tool: clean(j.step.Tool.Name, shortText), Approval: store.Approval{
			ID: "ap_" + strings.ToLower(rand.Text()[:16]), SessionID: j.SessionID, Seq: j.session.Head.Seq + 1, State: store.Pending,
			AskedAt: now, ExpiresAt: now.Add(cmp.Or(v.Timeout, askTimeout)), Announce: j.g.config.Announce,
		}}
	}
	j.hearVoucher(a, now)

	deny := func(code, format string, args ...any) {
		v.Decision, v.ReasonCodes, v.Reasoning = acs.Deny, []string{code}, fmt.Sprintf(format, args...)
	}
	switch {
	case a.State == store.Denied:
		deny("approval_denied", "%s refused this call: %s", a.Approver, cmp.Or(a.Reason, "no reason was given."))
	case !now.Before(a.ExpiresAt):
		a.State = store.Expired
		deny("approval_expired", "The approval %s expired before it was granted and used. Send the call again to ask anew.", a.ID)
	case a.State == store.Approved:
		a.State = store.Used
		v.Decision, v.ReasonCodes, v.Reasoning = acs.Allow, []string{"approved"}, strings.TrimSpace(a.Approver+" approved this call. "+a.Reason)
		if !v.Edits.IsZero() {
			v.Decision = acs.Modify
		}
	default:
		const kept = 8
		if a.Requests = append(slices.Clone(a.Requests), strings.ToLower(j.RequestID)); len(a.Requests) > kept {
			a.Requests = slices.Delete(a.Requests, 1, 2)
		}
		v.Timeout = max(a.ExpiresAt.Sub(now), time.Second)
	}
	return a
}

// labelArguments holds the arguments that only describe a call to its user, by
// platform and tool. An agent words them anew each time.
var labelArguments = map[string]map[string][]string{
	"claude-code": {
		"Bash": {"description"}, "PowerShell": {"description"}, "Monitor": {"description"},
		"Agent": {"description"}, "Task": {"description"}, "Workflow": {"description", "title"}, "ScheduleWakeup": {"reason"},
	},
	"codex":    {"Bash": {"description"}},
	"cursor":   {"Shell": {"description"}, "Task": {"description"}},
	"opencode": {"bash": {"description"}, "task": {"description"}},
}

// withoutLabels returns the arguments of the call that decide what it does.
func (j *judgement) withoutLabels() acs.Value {
	arguments := j.step.Arguments
	if !j.step.Wrapped {
		for _, name := range labelArguments[j.platform()][j.step.Tool.Name] {
			arguments = arguments.With(name, acs.Value{})
		}
	}
	return arguments
}

// action returns the digest of all that decides what the call does, where and for whom.
func (j *judgement) action(arguments acs.Value) auditchain.Hash {
	tool, payload, metadata := j.step.Tool, j.step.Payload, j.Metadata
	bound := []acs.Value{
		arguments, payload.Get("operation"), payload.Get("capability"), payload.Get("raw_command"),
		metadata.Get("cwd"), metadata.Get("workspace_path"), metadata.Get("environment"), metadata.Get("user_context", "user_id"),
	}
	if j.step.Wrapped {
		// Its _meta has a new progress token each time.
		bound = append(bound, payload.Get("params").With("_meta", acs.Value{}))
	}
	return j.g.keyed(fmt.Appendf(nil, "action %+q %+q %+q", j.AgentID, []string{tool.Name, tool.Provider, tool.Version}, bound))
}

// hearVoucher takes the word of a gateway that has asked a person itself. Only
// the gateway's own signature backs that, so its key must be allowed to vouch.
func (j *judgement) hearVoucher(a *approval, now time.Time) {
	answer := j.step.Payload.Get("x_acs_lab_ask_answer")
	if answer.IsZero() || a.State != store.Pending {
		return
	}
	if !j.key.Vouch || answer.Get("answer").Text() != "approve" || !slices.Contains(a.Requests, strings.ToLower(answer.Get("ask_request_id").Text())) {
		j.find("ask_answer_ignored", "it needs a key that may vouch, and a pending ask for the same call")
	} else if now.Before(a.ExpiresAt) {
		a.State, a.AnsweredAt = store.Approved, now
		a.Approver = fmt.Sprintf("%s (vouched for by key %s)", clean(answer.Get("approver", "id").Text(), shortText), j.key.ID)
	}
}

// noteResult closes the approval that a call has left open, now that its result has come.
func (j *judgement) noteResult(ctx context.Context) (*objection, error) {
	id := j.outcome.receipt.CallID
	if j.step.Hook != acs.ToolCallResult || id == "" {
		return nil, nil
	}
	a := j.session.Approvals.find(func(a *approval) bool { return slices.Contains(a.Requests, id) })
	if a == nil || j.outcomeOfCall() == store.Released {
		return nil, nil
	}
	if a.Prepaid == "" || a.State == store.Denied {
		j.find("ran_without_approval", a.ID)
	}
	switch {
	case a.State == store.Denied:
		if !j.hasFinding(resultOfStoppedCall.code) {
			j.find(resultOfStoppedCall.code, id)
		}
		return nil, nil
	case a.Prepaid != "" || a.State == store.Approved:
		a.State, a.AnsweredAt = store.ApprovedLocally, j.g.config.Now().UTC()
		if err := j.confirmDestinations(ctx, id); err != nil {
			return nil, err
		}
	default:
		a.State = store.RanUnapproved
	}
	j.outcome.save(a)
	return nil, nil
}

// outcomeOfCall reads a result. Only a call that was blocked is known not to have acted.
func (j *judgement) outcomeOfCall() store.ReservationState {
	payload := j.step.Payload
	status := payload.Get("exit_status").Text()
	switch {
	case j.step.Wrapped && payload.Get("error").IsZero() && payload.Get("result", "isError").String() != "true", !j.step.Wrapped && status == "success":
		return store.Confirmed
	case !j.step.Wrapped && status == "blocked":
		return store.Released
	}
	return store.Uncertain
}
