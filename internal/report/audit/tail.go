package audit

import (
	"context"
	"iter"
	"time"

	"github.com/guardian/guardian/internal/store"
)

const tailInterval = 200 * time.Millisecond

// Tail yields the last n records. If follow is set, it goes on to yield new
// ones until ctx ends.
func Tail(ctx context.Context, s *store.Store, n int, follow bool) iter.Seq2[store.Row, error] {
	return func(yield func(store.Row, error) bool) {
		var after int64
		through, err := s.Settled(ctx)
		if err == nil {
			after, err = s.Before(ctx, through, n)
		}
		for ; err == nil; through, err = s.Settled(ctx) {
			for row, err := range s.Between(ctx, after, through) {
				if ctx.Err() != nil || !yield(row, err) || err != nil {
					return
				}
			}
			if !follow {
				return
			}
			after = through
			time.Sleep(tailInterval)
		}
		if ctx.Err() == nil {
			yield(store.Row{}, err)
		}
	}
}
