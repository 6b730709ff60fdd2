package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/loss"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/subagent"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

// orphanStarts is the stream that records the refused starts of subagents whose
// parent is no session of the key that sent them.
const orphanStarts = "\x01starts"

// Lose notes what is lost with an authentic request that was not taken in, if anything.
func (d *Decider) Lose(ctx context.Context, r *step.Request) {
	_, overloaded := errors.AsType[admission.Limit](r.Failure)
	ownFault := overloaded || errors.Is(r.Failure, session.ErrPanic) || errors.Is(r.Failure, store.ErrStale)
	storeIsDown := r.Failure != nil && !ownFault
	// A short outage can fall between two probes. One that lasts past a deadline cannot.
	if storeIsDown && ctx.Err() == nil && d.Store.Remote() {
		d.Losses.NoteOutage()
	}
	l, matters := loss.Of(d.Digest, r.Request)
	if !matters {
		return
	}
	if l.Hook == acs.SubagentStart && r.Orphan {
		l.SessionID = orphanStarts
	}
	d.Losses.Add(ctx, l, storeIsDown)
}

// flushLosses takes a session's turn, and records its losses.
func (d *Decider) flushLosses(ctx context.Context, sessionID string) error {
	turn, err := d.Sessions.Take(ctx, sessionID)
	if err != nil {
		return err
	}
	defer turn.End()
	return d.recordLosses(ctx, turn)
}

// recordLosses adds a record to a session for its waiting losses, if they change anything.
func (d *Decider) recordLosses(ctx context.Context, turn *session.Turn) error {
	id := turn.Head.SessionID
	waiting := d.Losses.Waiting(id)
	if waiting == nil {
		return nil
	}
	_, err := turn.Update(ctx, func(*session.Turn) (*session.Record, error) {
		p := d.newPipeline(turn, &step.Request{Request: &acs.Request{SessionID: id}}, new(acs.Step))
		return p.lossRecord(ctx, waiting)
	})
	if err == nil {
		d.Losses.Remove(id, len(waiting))
	}
	return err
}

func (p *pipeline) lossRecord(ctx context.Context, losses []loss.Loss) (_ *session.Record, err error) {
	for _, l := range losses {
		p.Key = cmp.Or(p.Keys.Find(l.KeyID), &keyring.Key{ID: l.KeyID}) // It may have been revoked since.
		isOwn := p.Terms.KeyID != "" && p.Key.Continues(p.Terms.KeyID)
		if !isOwn && (p.SessionID != orphanStarts || l.Hook != acs.SubagentStart) {
			continue
		}
		if err := p.applyLoss(ctx, l); err != nil {
			return nil, err
		}
	}
	if p.Receipt.Findings == nil {
		return nil, nil
	}
	record := &session.Record{Receipt: p.Receipt, Writes: p.Writes}
	record.Receipt.Kind, record.Receipt.KeyID = auditchain.KindLoss, cmp.Or(p.Terms.KeyID, p.Key.ID)
	record.Receipt.AgentID = redact.Long(p.Terms.AgentID)
	record.Receipt.Reasoning = "The agent sent a step that Guardian could not read or record."
	if record.Parts.Change, err = p.state.Marshal(p.change()); err != nil {
		return nil, err
	}
	return record, p.lock(ctx)
}

// applyLoss adds to the record what one loss means for its session.
func (p *pipeline) applyLoss(ctx context.Context, l loss.Loss) error {
	if l.RequestID != "" {
		// The commit may have landed after all, or somebody has replayed an old step.
		r, err := p.Store.Find(ctx, l.SessionID, l.RequestID)
		takenIn := r != nil && r.Kind == auditchain.KindStep && !slices.Contains(r.ReasonCodes, InternalError.Code)
		if takenIn || err != nil {
			return err
		}
	}
	switch {
	case l.Hook == acs.SubagentStart && l.Subagent != "" && l.RequestID != "":
		return subagent.LoseStart(ctx, &p.Step, l.Subagent)
	case l.Hook == acs.SubagentStart,
		l.Hook == acs.SubagentStop && p.traits.Subagent.LoseStop(&p.Step, l.Subagent),
		l.InBatch && len(p.state.Calls.Open) == 0:
		return nil
	}

	call, err := p.state.Calls.OfLostResult(ctx, &p.Step, l.CallID, l.MCPID)
	if call == nil || err != nil {
		return err
	}
	flags, what := &p.traits.Taint, strings.TrimSpace(string(l.Hook)+" "+call.Tool)
	// A local ask holds its limits and keys only while its result is known to be missing.
	if l.OnlyMedia && !call.AskedLocally {
		if !l.Empty && !flags.Tainted {
			flags.Tainted = true
			p.Find("step_lost", what)
		}
		return nil
	}
	if !flags.AddLost(call.RequestID, l.Content) {
		return nil
	}
	_, web := provenance.Reads(call.Tool)
	flags.Private = flags.Private || !web && l.Hook != ""
	p.Find("step_lost", what)
	return p.state.Calls.Retake(ctx, &p.Step, call, store.Uncertain)
}
