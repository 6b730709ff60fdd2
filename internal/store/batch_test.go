package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A slowDisk takes a second over each batch, and notes when each began.
type slowDisk struct {
	database
	start time.Time

	mu      sync.Mutex
	batches []string
}

func (*slowDisk) Flushers() int       { return 2 }
func (*slowDisk) Interruptible() bool { return false }

func (d *slowDisk) Insert(_ context.Context, records []auditchain.Record, _ *mark.Precondition) (sessions []string, _ error) {
	for _, r := range records {
		sessions = append(sessions, r.SessionID)
	}
	d.mu.Lock()
	d.batches = append(d.batches, fmt.Sprint(time.Since(d.start), sessions))
	d.mu.Unlock()
	time.Sleep(time.Second)
	return sessions, nil
}

func TestWhenBatchesGo(t *testing.T) {
	for sessions, want := range map[string][]string{
		"a":        {"0s [a]"},
		"acb":      {"0s [a]", "10ms [b c]"},
		"abb":      {"0s [a]", "10ms [b]", "1.01s [b]"},
		"abcdefgh": {"0s [a]", "0s [b c d e f]", "1s [g h]"},
		"a-b":      {"0s [a]", "10ms [b]"}, // one that gives up is left out
	} {
		synctest.Test(t, func(t *testing.T) {
			disk := &slowDisk{start: time.Now()}
			b := &batcher{db: disk, recovery: new(Recovery)}
			var inserts sync.WaitGroup
			for _, session := range sessions {
				inserts.Go(func() {
					patience := map[bool]time.Duration{true: time.Millisecond, false: time.Minute}[session == '-']
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if inserted, err := b.insert(ctx, auditchain.Record{SessionID: string(session)}); inserted == (session == '-') {
						t.Errorf("%c of %s: %t, %v", session, sessions, inserted, err)
					}
				})
				synctest.Wait()
			}
			inserts.Wait()
			if b.stop(); !slices.Equal(disk.batches, want) {
				t.Errorf("%s went as %q, want %q", sessions, disk.batches, want)
			}
			if _, err := b.insert(t.Context(), auditchain.Record{}); !errors.Is(err, errClosed) {
				t.Errorf("after the stop: %v", err)
			}
		})
	}
}
