//go:build unix

package guardian_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
}

// start makes t parallel, and returns a Guardian on SQLite.
func start(t *testing.T, policy string, changes ...func(*guardian.Config)) *guardiantest.Guardian {
	t.Helper()
	t.Parallel()
	return guardiantest.Start(t, guardiantest.SQLite(t), policy, changes...)
}

// rules returns a policy that allows whatever the rules leave alone.
func rules(list string) string { return "policy: test\ndefault: allow\nrules:" + list }

// set returns an envelope with JSON text at a path. It is not signed anew.
func set(envelope acs.Value, text string, path ...string) acs.Value {
	return guardiantest.Set(envelope, guardiantest.JSON(text), path...)
}

func unsigned(envelope acs.Value) acs.Value {
	return guardiantest.Set(envelope, acs.Value{}, "params", "signature")
}

func clockAt(now time.Time) func() time.Time { return func() time.Time { return now } }

// A syncBuffer is a log that background work may write to.
type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
