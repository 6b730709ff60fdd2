// Package decide decides an authentic request, and returns the answer once its record is
// committed. A step goes through the stages in pipeline.go. Guardian's own rules are the
// packages below this one, each of which owns its state, and checks.go lists them.
package decide

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/destination"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/inventory"
	"github.com/guardian/guardian/internal/decide/loss"
	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/taint"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

// A Config is what a Decider is made of.
type Config struct {
	Env       *step.Env
	Admission *admission.Controller
	Handshake handshake.Server
	// Sessions configures the Decider's manager of sessions, but for what Env holds.
	Sessions session.Config
	// FailureLog takes what may go wrong for every request at once.
	FailureLog *slog.Logger

	Pin          pins.Mode
	Self         policy.Guardian // Self is what rules are told about this Guardian.
	MaxDeferrals int
	LossDir      string
	Inspect      func(*policy.Input) // Inspect is shown each input before the policy is.
}

// A Decider decides requests. It is safe for concurrent use.
type Decider struct {
	*step.Env
	Sessions *session.Manager
	Losses   *loss.Keeper

	config       Config
	destinations destination.Cache
	lineageKey   provenance.Key
}

// New returns a Decider.
func New(config Config) (d *Decider, err error) {
	env := config.Env
	d = &Decider{Env: env, config: config, destinations: destination.NewCache()}
	d.lineageKey = provenance.Key(env.Digest.Sum([]byte("provenance fingerprints")).Bytes())
	env.Peek = d.peek
	d.Sessions = NewSessions(env, config.Sessions)
	d.Losses, err = loss.NewKeeper(config.LossDir, env.Store, config.FailureLog, d.flushLosses)
	return d, err
}

// NewSessions returns a manager of sessions whose state is a [State]. What env holds need not be
// in config.
func NewSessions(env *step.Env, config session.Config) *session.Manager {
	config.Store, config.Redactor, config.Now = env.Store, env.Redactor, env.Now
	config.NewState = func() session.State { return &State{key: env.Digest} }
	return session.New(config)
}

// An outcome is what a request comes to, before it is recorded. Exactly one of
// refusal, hello and result is set.
type outcome struct {
	refusal *acs.Error
	hello   *acs.ServerHello
	result  *acs.Result

	record  session.Record
	change  Change
	takenIn bool
}

// Decide returns an *acs.Result, an *acs.ServerHello or an *acs.Error. After an error,
// it is not known whether the request has a record.
func (d *Decider) Decide(ctx context.Context, r *step.Request) (answer any, err error) {
	r.Kept = d.Redactor.Keep(r.Params)
	r.Event.Request = d.Redactor.ForObservers(r.Request, cmp.Or(r.Kept.Masked, r.Params))
	turn, err := d.Sessions.Take(ctx, r.SessionID)
	if err != nil {
		return nil, err
	}
	defer turn.End()
	// Losses are read within the turn, so that none is missed while a step waits for it.
	if len(StateOf(turn.Session).Calls.Open) > 0 {
		d.Losses.AwaitOthers(ctx)
	}
	if err := d.recordLosses(ctx, turn); err != nil {
		return nil, err
	}

	var o *outcome
	stored, err := turn.Update(ctx, func(*session.Turn) (_ *session.Record, err error) {
		state := StateOf(turn.Session)
		if turn.Exists() && !r.Key.Continues(state.Terms.KeyID) {
			o = refuse(acs.Errorf(acs.CodeSessionRefused, "session_owned",
				"the session belongs to another key; use that key, or a new session_id"))
			return nil, nil
		}
		r.SessionAlgorithm = state.Terms.Answer
		if o, err = d.decide(ctx, turn, r); err != nil {
			return nil, err
		}
		if !turn.Exists() && o.hello == nil {
			d.Rejected.Add(r.Request)
			return nil, nil
		}
		return o.complete(turn.Session, r)
	})
	switch {
	case errors.Is(err, store.ErrReplay):
		return Replayed(), nil
	case err != nil:
		return nil, err
	case o.refusal != nil:
		r.Orphan = stored == nil
		return o.refusal, nil
	case o.hello != nil:
		r.SessionAlgorithm = o.change.Terms.Answer
		return o.hello, nil
	}
	r.TakenIn = o.takenIn
	o.result.ChainHash = stored.ChainHash.String()
	o.result.PolicyData = o.result.PolicyData.With("receipt", acs.Value{}.With("hash", acs.Quote(stored.Hash.String())))
	d.config.Sessions.Log.Debug("decided",
		"session_id", r.SessionID, "seq", stored.Seq, "method", r.Method, "decision", o.result.Decision)
	return o.result, nil
}

// InternalError is the denial of a step that made Guardian panic.
var InternalError = &step.Objection{
	Code:      "internal_error",
	Reasoning: "Guardian failed while deciding this step, so it cannot go ahead. Guardian's log has the cause.",
}

// decide works out the outcome of a request. It changes nothing.
func (d *Decider) decide(ctx context.Context, turn *session.Turn, r *step.Request) (o *outcome, err error) {
	terms := &StateOf(turn.Session).Terms
	if r.Method == acs.MethodHello {
		return d.negotiate(r, terms), nil
	}
	if refusal := terms.Check(r.Request); refusal != nil {
		return refuse(refusal), nil
	}
	parsed, err := r.Step()
	if refusal, ok := errors.AsType[*acs.Error](err); ok && refusal.Data.Reason == "mcp_malformed" {
		reasoning := "The wrapped MCP message is malformed: " + refusal.Data.Message + "."
		p := d.newPipeline(turn, r, &acs.Step{Hook: acs.MCP})
		return p.conclude(p.denial(&step.Objection{Code: refusal.Data.Reason, Reasoning: reasoning})), nil
	}
	if err == nil && terms.Labelled {
		err = checkLabels(parsed)
	}
	if err != nil {
		return refuse(err), nil
	}

	err = session.Recover(func() (err error) {
		o, err = d.newPipeline(turn, r, parsed).run(ctx)
		return err
	})
	if errors.Is(err, session.ErrPanic) {
		d.LogFailure(r, err)
		p := d.newPipeline(turn, r, parsed)
		return p.conclude(p.denial(InternalError)), nil
	}
	return o, err
}

func (d *Decider) negotiate(r *step.Request, before *handshake.Terms) *outcome {
	server := d.config.Handshake
	server.RequiresProvenance = d.InForce.Load().RequiresProvenance() && !d.Observe
	offer := handshake.Hello{Request: r.Request, Key: r.Key, Transport: r.Transport}
	terms, hello, err := server.Negotiate(offer, before)
	if err != nil {
		return refuse(err)
	}
	return &outcome{hello: hello, change: Change{Terms: terms}}
}

// checkLabels refuses a step that an agent which labels all its data has left partly
// unlabelled (section 7). What cannot be denied is recorded whatever it lacks.
func checkLabels(s *acs.Step) error {
	missing := taint.Unlabelled(s)
	if inventory.IsAgBOM(s.Hook) {
		missing = inventory.Unlabelled(s)
	}
	if missing == "" || !s.Hook.Admits(acs.Deny) {
		return nil
	}
	return acs.Errorf(acs.CodeInvalidParams, "provenance_missing",
		"payload%s is required, because the handshake declared a deterministic producer", missing)
}

// complete fills in what the record of an outcome says of its request, and returns it.
func (o *outcome) complete(s *session.Session, r *step.Request) (_ *session.Record, err error) {
	record, receipt := &o.record, &o.record.Receipt
	r.Kept.Censor(receipt)
	receipt.RequestID, receipt.NonceDigest, receipt.Method = r.RequestID, auditchain.Sum([]byte(r.Nonce)), r.Method
	receipt.KeyID, receipt.AgentID = r.Key.ID, redact.Long(r.AgentID)
	receipt.UserID = r.Kept.Without(redact.Short(r.Metadata.Get("user_context", "user_id").Text()))
	receipt.TurnID = r.Kept.Without(redact.Short(r.Metadata.Get("turn_id").Text()))
	switch {
	case o.refusal != nil:
		receipt.Kind, receipt.ErrorCode = auditchain.KindRefusal, o.refusal.Code
		receipt.Reasoning, receipt.ReasonCodes = redact.Long(o.refusal.Data.Message), []string{o.refusal.Data.Reason}
	case o.hello != nil:
		receipt.Kind = auditchain.KindHello
	default:
		receipt.Kind, record.Parts.Entry = auditchain.KindStep, auditchain.Entry(r.Request)
	}
	record.Parts.Payload, record.Event = r.Kept.Payload, r.Event

	// A change is read back from its record, so that the code which recovers a session is
	// the code that always runs. The exception is the usual step, which adds only a call.
	state := StateOf(s)
	if o.change == (Change{Calls: calls.Change{Call: o.change.Calls.Call}}) {
		record.Fold = func(stored auditchain.Record) { state.apply(s.Head, stored, &o.change) }
	}
	record.Parts.Change, err = state.Marshal(o.change)
	return record, err
}

// LogFailure says why a request was denied for a failure.
func (d *Decider) LogFailure(r *step.Request, cause error) {
	d.config.FailureLog.Error("denied after a failure", "key_id", r.Key.ID, "session_id", r.SessionID,
		"request_id", r.RequestID, "cause", r.Kept.Without(cause.Error()))
}

func refuse(err error) *outcome { return &outcome{refusal: AsRefusal(err)} }

// AsRefusal returns the *acs.Error that the parsers of package acs fail with.
func AsRefusal(err error) *acs.Error {
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return refusal
	}
	return acs.Errorf(acs.CodeInvalidRequest, "envelope_invalid", "the request cannot be read")
}

// Replayed returns the refusal of a request that was sent before.
func Replayed() *acs.Error {
	return acs.Errorf(acs.CodeReplayDetected, "replay_detected",
		"this session has used the request_id or the nonce before; send the step with new ones")
}
