//go:build unix

package trace_test

import (
	"log/slog"
	"os"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/observe/metrics"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
)

// BenchmarkObserve measures what an answer waits for.
func BenchmarkObserve(b *testing.B) {
	var event *observe.Event
	guardiantest.Start(b, guardiantest.SQLite(b), guardiantest.AllowAll, func(c *guardian.Config) {
		c.Observers = []observe.Observer{func(e *observe.Event) { event = e }}
	}).Open().Call("forbidden", "{}")

	m := metrics.New(nil)
	sinks := func(file string) observe.Observer {
		s := must(trace.Open(b.Context(), trace.Config{Getenv: os.Getenv, OCSFFile: file, Log: slog.New(slog.DiscardHandler), Dropped: m.Dropped}))
		b.Cleanup(func() { s.Close(b.Context()) })
		return s.Observe
	}
	for name, observe := range map[string]observe.Observer{"metrics": m.Observe, "no sink": sinks(""), "a sink": sinks(os.DevNull)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				observe(event)
			}
		})
	}
}
