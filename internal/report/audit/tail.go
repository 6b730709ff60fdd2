package audit

import (
	"context"
	"iter"
	"time"

	"github.com/guardian/guardian/internal/store"
)

// all is more records than any log has.
const all = 1 << 60

const tailInterval = 200 * time.Millisecond

// Tail yields the last n records. If follow is set, it goes on to yield new
// ones until ctx ends.
func Tail(ctx context.Context, s *store.Store, n int, follow bool) iter.Seq2[store.Row, error] {
	return func(yield func(store.Row, error) bool) {
		for after, n := int64(0), int64(n); ; time.Sleep(tailInterval) {
			through, err := s.Settled(ctx)
			if err != nil {
				if ctx.Err() == nil {
					yield(store.Row{}, err)
				}
				return
			}
			for row, err := range s.Between(ctx, after, through, n) {
				if ctx.Err() != nil || !yield(row, err) || err != nil {
					return
				}
			}
			if !follow {
				return
			}
			after, n = through, all
		}
	}
}
