package decide

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/inventory"
	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/pkg/acs"
)

// A pipeline takes one valid step through the stages. It is used for one attempt.
type pipeline struct {
	step.Step
	decider *Decider
	turn    *session.Turn
	state   *State // It is only read.

	// These are the concerns at work on the step, and what they will add to the state.
	traits    Traits
	taint     taint.Tracker
	calls     calls.Tracker
	approvals approval.Tracker
	inventory inventory.Tracker
	pins      pins.Tracker
	ends      bool
}

func (d *Decider) newPipeline(turn *session.Turn, r *step.Request, parsed *acs.Step) *pipeline {
	state := StateOf(turn.Session)
	p := &pipeline{decider: d, turn: turn, state: state, traits: state.Traits}
	p.Step = step.Step{Env: d.Env, Request: r, Step: parsed, Terms: &state.Terms, Head: turn.Head}
	p.Policy = d.InForce.Load()
	p.Facts = step.Facts{
		WasTainted:      p.traits.Taint.Tainted,
		HasLostResult:   p.traits.Taint.HasLostResult,
		Absorb:          p.taint.Absorb,
		Intent:          p.traits.Intent.Intent,
		InTurn:          len(p.traits.Turn.Open) > 0,
		SelfNamedServer: p.traits.Pins.Server,
	}
	p.taint = taint.Track(&state.Taint, &p.traits.Taint, &d.lineageKey)
	p.calls = calls.Tracker{State: &state.Calls}
	p.approvals = approval.Tracker{State: state.Approvals, Consents: state.Consents}
	p.inventory = inventory.Tracker{Before: state.Inventory}
	p.pins = pins.Tracker{State: &p.traits.Pins, Mode: d.config.Pin}
	return p
}

// run takes the step through its stages: check, policy, enforce. The error is the store's.
func (p *pipeline) run(ctx context.Context) (*outcome, error) {
	result, err := p.judge(ctx)
	if objection, ok := errors.AsType[*step.Objection](err); ok {
		result, err = p.denial(objection), nil
	}
	if err != nil {
		return nil, err
	}
	o := p.conclude(result)
	return o, p.lock(ctx)
}

func (p *pipeline) judge(ctx context.Context) (acs.Result, error) {
	if err := p.check(ctx); err != nil {
		return acs.Result{}, err
	}
	in := p.input()
	verdict, err := p.applyPolicy(ctx, in)
	if err != nil {
		return acs.Result{}, err
	}
	if p.Hook == acs.ToolCallRequest {
		return p.enforce(ctx, in, &verdict)
	}
	p.taint.NoteRedactions(&p.Step, &verdict)
	withheld := p.pins.Withhold(&p.Step, &verdict)
	result := p.fit(&verdict)
	if withheld != nil {
		names, _ := acs.Marshal(withheld) // They came from valid JSON.
		result.PolicyData = result.PolicyData.With("withheld_tools", names)
	}
	return result, nil
}

// lock starts the record's transaction, if the checks have asked for one.
func (p *pipeline) lock(ctx context.Context) error {
	if p.Locks == nil {
		return nil
	}
	tx, err := p.turn.Lock(ctx, p.Locks...)
	if err != nil {
		return err
	}
	for _, holds := range p.Preconditions {
		if err := holds(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) denial(o *step.Objection) acs.Result {
	result := p.Result(acs.Deny)
	result.Reasoning, result.ReasonCodes = o.Reasoning, []string{o.Code}
	return result
}

// conclude makes result the answer, and works out what that adds to the session.
func (p *pipeline) conclude(result acs.Result) *outcome {
	receipt, canDeny := &p.Receipt, p.Hook.Admits(acs.Deny)
	if !p.Hook.Admits(result.Decision) {
		// What a hook cannot carry out is a denial, if it admits that.
		result.Decision, result.AskDetails, result.DeferDetails, result.Modifications = acs.Deny, nil, nil, nil
		if !canDeny {
			result.Decision = acs.Allow
		}
	}
	// Of all denials, a shadow rule could lift only the default.
	final := result.Decision == acs.Deny && !slices.Contains(result.ReasonCodes, "default_deny")
	if final || receipt.ShadowDecision == result.Decision {
		receipt.ShadowDecision = ""
	}
	p.Decided(result.Decision)
	p.taint.Finish(&p.Step, step.GoesAhead(result.Decision))

	// Where nothing can be denied, a reason code is the only way to tell the client.
	for _, finding := range receipt.Findings {
		if !canDeny && !slices.Contains(result.ReasonCodes, finding.Code) {
			result.ReasonCodes = append(result.ReasonCodes, finding.Code)
		}
	}
	receipt.Hook, receipt.Tool = p.Hook, redact.Short(p.Tool.Name)
	receipt.Operation = redact.Short(p.Payload.Get("operation").Text())
	receipt.PolicyVersion = p.Policy.Version()
	receipt.ParentSessionID, receipt.Depth = p.traits.Subagent.ParentID(), len(p.traits.Subagent.Ancestors)
	receipt.Decision, receipt.Reasoning, receipt.ReasonCodes = result.Decision, result.Reasoning, result.ReasonCodes
	if p.Hook == acs.ToolCallRequest {
		receipt.ArgumentsDigest = p.Digest.Arguments(p.Arguments)
	}
	p.calls.Finish(&p.Step)

	if result.Decision == acs.Allow {
		result.Reasoning = "" // Clients would show it to the model.
	}
	return &outcome{
		result:  &result,
		record:  session.Record{Receipt: p.Receipt, Writes: p.Writes},
		change:  p.change(),
		takenIn: p.taint.TakenIn,
	}
}

// change collects what each concern adds to the session's state.
func (p *pipeline) change() Change {
	c := Change{
		End:       p.ends,
		Deferred:  p.Receipt.Decision == acs.Defer,
		Calls:     p.calls.Change,
		Approval:  p.approvals.Change,
		Inventory: p.inventory.Change,
	}
	x := ContextChange{Taint: p.taint.Change}
	if !reflect.DeepEqual(&p.traits, &p.state.Traits) {
		x.Traits = &p.traits
	}
	if x.Traits != nil || x.Taint.Lineage != nil || x.Taint.Sightings != nil {
		c.Context = new(x)
	}
	return c
}
