package audit

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// Operators is the stream of what operators did.
const Operators = "\x01operators"

// isStream reports whether name is of a chain that belongs to no session. Such a
// name starts with a control character, which no session_id may hold.
func isStream(name string) bool { return name != "" && name[0] < ' ' }

// Note adds a receipt, dated now, to the end of a stream, and commits the writes with it.
func Note(ctx context.Context, s *store.Store, stream string, receipt auditchain.Receipt, writes ...store.Write) error {
	for {
		head, err := s.HeadBefore(ctx, stream, math.MaxInt64)
		if err != nil {
			return err
		}
		receipt.Time = time.Now()
		record, err := head.Append(receipt, auditchain.Parts{})
		if err == nil {
			err = s.Append(ctx, record, writes...)
		}
		if !errors.Is(err, store.ErrStale) {
			return err
		}
	}
}
