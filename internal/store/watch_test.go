package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/auditchain"
)

// BenchmarkWatch reports the median time of an append with and without the watch. The two
// take turns, so that whatever else the machine does affects both alike.
func BenchmarkWatch(b *testing.B) {
	for name, url := range map[string]func(testing.TB) string{
		"sqlite":   func(testing.TB) string { return "" },
		"postgres": pgtest.URL,
	} {
		b.Run(name, func(b *testing.B) {
			var stores [2]*store.Store
			for i := range stores {
				stores[i] = storetest.Create(b, store.Location{Dir: b.TempDir(), URL: url(b)})
			}
			if err := stores[1].Recovery.Watch(b.Context()); err != nil {
				b.Fatal(err)
			}
			if err := stores[1].Recovery.SaveMarks(); err != nil {
				b.Fatal(err)
			}
			var took [2][]time.Duration
			for head := (auditchain.Head{SessionID: "s"}); b.Loop(); {
				record := step(b, head, auditchain.Receipt{})
				for i, s := range stores {
					start := time.Now()
					if err := s.Append(b.Context(), record); err != nil {
						b.Fatal(err)
					}
					took[i] = append(took[i], time.Since(start))
				}
				head = head.Advance(record)
			}
			for i, unit := range []string{"µs-unwatched", "µs-watched"} {
				slices.Sort(took[i])
				b.ReportMetric(float64(took[i][len(took[i])/2].Microseconds()), unit)
			}
		})
	}
}
