package guardian

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// The record of a pin's approval has this method, and the reason code if the old definition stays.
const (
	PinApprovalMethod = "pins/approve"
	PinKept           = "pin_kept"
)

// ApprovePin pins the definition that has the digest: the one that was seen last,
// or the one that is pinned, for a server that has gone back to it. A pin belongs
// to no session, so the record goes among those of operators.
//
// Seen, unless it is empty, is the digest of what the approver was shown as seen last.
// Without it, a late approval of what is pinned by now would dismiss a newer change.
func (g *Guardian) ApprovePin(ctx context.Context, id, digest, seen, approver, reason string) (*store.Pin, error) {
	reason, err := operatorReason(reason)
	if err != nil {
		return nil, err
	}
	// A caller that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Deadline)
	defer cancel()
	st := g.config.Store
	pins, err := st.PinsByID(ctx, id)
	if err != nil {
		return nil, err
	}
	pin, known := pins[id]
	if !known {
		return nil, fmt.Errorf("%w: there is no pin %q; see `guardian pins list`", ErrNotFound, id)
	}
	attempt := func() error {
		head, err := st.HeadBefore(ctx, audit.Operators, math.MaxInt64)
		if err != nil {
			return err
		}
		tx, err := st.Lock(ctx, pinLock(pin.Holder))
		if err != nil {
			return err
		}
		defer tx.Close()
		if pins, err = tx.PinsByID(ctx, id); err != nil {
			return err
		}
		var codes []string
		switch pin = pins[id]; {
		case pin.State == store.Pinned:
			return fmt.Errorf("%w: %s awaits no approval", ErrSettled, id)
		case seen != "" && seen != pin.Seen.Digest:
			return fmt.Errorf("%w: the server has changed it since you looked; review %s again", ErrSettled, id)
		case digest == pin.Seen.Digest:
			pin.Pinned = pin.Seen
		case digest == pin.Pinned.Digest && digest != "":
			pin.Seen, pin.Findings, codes = pin.Pinned, nil, []string{PinKept}
		default:
			return fmt.Errorf("%w: that is not the digest of what was seen last; review %s again", ErrSettled, id)
		}
		pin.State, pin.Approver = store.Pinned, approver
		record, err := head.Append(auditchain.Receipt{
			Kind: auditchain.KindOperator, Time: g.config.Now(), Method: PinApprovalMethod, Decision: acs.Allow, Approver: approver,
			KeyID: pin.Holder, Tool: pin.Tool, Target: pin.Server, Operation: string(pin.Kind), ApprovalID: id + "@" + digest,
			Reasoning: reason, ReasonCodes: codes,
		}, auditchain.Parts{})
		if err != nil {
			return err
		}
		return tx.Append(ctx, record, pin)
	}
	for err = store.ErrStale; errors.Is(err, store.ErrStale); {
		err = attempt()
	}
	return &pin, err
}
