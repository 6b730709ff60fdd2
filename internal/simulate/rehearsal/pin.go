package rehearsal

import (
	"context"
	"math"
	"slices"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// ApprovePin repeats the approval of a pin that a receipt tells of, if it does.
// The stage has other ids and digests, so the pin is found by what it covers.
func (s *Stage) ApprovePin(ctx context.Context, was *auditchain.Receipt) error {
	if was.Method != operator.PinApprovalMethod {
		return nil
	}
	held, err := s.store.Browser.Pins(ctx, store.Held, store.Page{Limit: math.MaxInt32})
	i := slices.IndexFunc(held, func(p store.Pin) bool {
		return p.Holder == was.KeyID && p.Server == was.Target && string(p.Kind) == was.Operation && p.Tool == was.Tool
	})
	if i < 0 {
		return err
	}
	approved := held[i].Seen
	if slices.Contains(was.ReasonCodes, operator.PinKept) && held[i].State == store.Changed {
		approved = held[i].Pinned
	}
	_, err = s.guardian.ApprovePin(ctx, held[i].ID, approved.Digest, "", "approver", "")
	return err
}
