package operator

import (
	"context"
	"fmt"

	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// The record of a pin's approval has this method, and this reason code if the old definition stays.
const (
	PinApprovalMethod = "pins/approve"
	PinKept           = "pin_kept"
)

// ApprovePin pins the definition that has the digest: the one that was seen last,
// or the one that is pinned, for a server that has gone back to it.
//
// Seen, unless it is empty, is the digest of what the approver was shown as seen last.
// Without it, a late approval of what is pinned by now would dismiss a newer change.
func (o *Service) ApprovePin(ctx context.Context, id, digest, seen, approver, reason string) (*store.Pin, error) {
	reason, err := cleanReason(reason)
	if err != nil {
		return nil, err
	}
	found, err := o.env.Store.PinsByID(ctx, id)
	if err != nil {
		return nil, err
	}
	pin, known := found[id]
	if !known {
		return nil, fmt.Errorf("%w: there is no pin %q; see `guardian pins list`", ErrNotFound, id)
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	_, err = o.sessions.Update(ctx, session.Operators, func(turn *session.Turn) (*session.Record, error) {
		tx, err := turn.Lock(ctx, pins.LockName(pin.Holder))
		if err != nil {
			return nil, err
		}
		locked, err := tx.PinsByID(ctx, id)
		if err != nil {
			return nil, err
		}
		pin = locked[id]
		var codes []string
		switch {
		case pin.State == store.Pinned:
			return nil, fmt.Errorf("%w: %s awaits no approval", ErrSettled, id)
		case seen != "" && seen != pin.Seen.Digest:
			return nil, fmt.Errorf("%w: the server has changed it since you looked; review %s again", ErrSettled, id)
		case digest == pin.Seen.Digest:
			pin.Pinned = pin.Seen
		case digest == pin.Pinned.Digest && digest != "":
			pin.Seen, pin.Findings, codes = pin.Pinned, nil, []string{PinKept}
		default:
			return nil, fmt.Errorf("%w: that is not the digest of what was seen last; review %s again", ErrSettled, id)
		}
		pin.State, pin.Approver = store.Pinned, approver
		receipt := auditchain.Receipt{
			Kind:        auditchain.KindOperator,
			Method:      PinApprovalMethod,
			Decision:    acs.Allow,
			Approver:    approver,
			ApprovalID:  id + "@" + digest,
			KeyID:       pin.Holder,
			Tool:        pin.Tool,
			Target:      pin.Server,
			Operation:   string(pin.Kind),
			Reasoning:   reason,
			ReasonCodes: codes,
		}
		return &session.Record{Receipt: receipt, Writes: []store.Write{pin}}, nil
	})
	return &pin, err
}
