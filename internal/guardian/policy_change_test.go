//go:build unix

package guardian_test

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

const countingPolicy = `policy: shop
default: allow
limits: [{id: texts, tools: [sms], max: 1}]
idempotency: [{id: once, tools: [pay], key: args.order}]
`

// spend uses up the limit and a key of countingPolicy, and wantSpent checks that they are.
func spend(g *guardiantest.Guardian) {
	g.Open().Call("sms", `{}`).Want(acs.Allow)
	g.Open().Call("pay", `{"order": 7}`).Want(acs.Allow)
}

func wantSpent(g *guardiantest.Guardian) {
	g.Open().Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
	g.Open().Call("pay", `{"order": 7}`).Want(acs.Deny, "idempotency_duplicate")
}

func warningsTo(log *bytes.Buffer) func(*guardian.Config) {
	return func(c *guardian.Config) {
		c.Log = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
}

func TestRenamedRulesKeepTheirCounts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var log bytes.Buffer
		g := guardiantest.Start(t, at, countingPolicy, warningsTo(&log))
		spend(g)
		reloaded := strings.NewReplacer("texts", "messages", "once", "single").Replace(countingPolicy)
		if err := g.SetPolicy(t.Context(), guardiantest.Policy(t, reloaded)); err != nil {
			t.Fatal(err)
		}
		wantSpent(g)
		wantSpent(guardiantest.Start(t, at, reloaded, warningsTo(&log)))
		wantSpent(guardiantest.Start(t, at, strings.Replace(reloaded, "shop", "store", 1), warningsTo(&log)))
		equal(t, "warnings", log.String(), "")
	})
}

func TestARenameIsSeenInAStoreWithoutAHistory(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	spend(guardiantest.Start(t, at, countingPolicy))
	storetest.Exec(t, storetest.Tamper(t, at), `DELETE FROM facts WHERE kind = 'policy_history'`)
	wantSpent(guardiantest.Start(t, at, strings.Replace(countingPolicy, "shop", "store", 1)))
}

func TestDroppedCountsAreReportedAndCanBeCarried(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	spend(guardiantest.Start(t, at, countingPolicy))

	var log bytes.Buffer
	rewritten := strings.Replace(countingPolicy, "id: texts, tools: [sms]", "id: messages, tools: [sms, mms]", 1)
	g := guardiantest.Start(t, at, rewritten, warningsTo(&log))
	recorded := g.Records(&guardiantest.Session{ID: session.Operators})
	if len(recorded) != 1 {
		t.Fatalf("the change left %d records", len(recorded))
	}
	receipt, err := recorded[0].Read()
	if err != nil {
		t.Fatal(err)
	}
	for _, report := range []string{log.String(), receipt.Reasoning} {
		if !strings.Contains(report, "`counter: shop/texts`") || strings.Contains(report, "shop/once") {
			t.Errorf("the change was reported as %q", report)
		}
	}
	g.Verify()
	wantSpent(guardiantest.Start(t, at, strings.Replace(rewritten, "id: messages", "id: messages, counter: shop/texts", 1)))
}
