//go:build unix

package faulttest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
)

// The mutant's Append returns at once, and commits the records in order behind the answers.
const (
	mutatedFile = "../../store/append.go"
	mutatedLine = "func (s *Store) Append(ctx context.Context, r auditchain.Record, writes ...Write) error {"
	mutation    = `
		var behind = make(chan func(), 64)

		func init() {
			go func() {
				for commit := range behind {
					commit()
				}
			}()
		}
		` + mutatedLine + `
			behind <- func() { s.appendNow(context.Background(), r, writes...) }
			return nil
		}

		func (s *Store) appendNow(ctx context.Context, r auditchain.Record, writes ...Write) error {`
)

func TestCheckerCatchesAnAnswerBeforeItsCommit(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	l := startLoad(newCluster(t, buildMutant(t), at, at.URL, 1), "note")
	db, r := l.sql(), l.replicas[0]

	calls := l.since(time.Time{})
	await(t, "the mutant to store what it has answered, as it does until it is killed", func() bool {
		return lost(calls, l.receipts(db)) == nil
	})
	for kill := 1; kill <= 50; kill++ {
		r.kill()
		calls = l.since(time.Time{})
		r.launch()
		r.awaitListening()
		l.awaitService()
		if missing := lost(calls, l.receipts(db)); missing != nil {
			t.Logf("kill %d lost %d of %d decisions, such as: %s", kill, len(missing), len(calls), missing[0])
			return
		}
	}
	t.Error("the checker found nothing lost")
}

func buildMutant(t *testing.T) string {
	source, err := os.ReadFile(mutatedFile)
	if err != nil || strings.Count(string(source), mutatedLine) != 1 {
		t.Fatalf("%s no longer has the line to patch (%v); bring the mutation up to date:\n%s",
			mutatedFile, err, mutatedLine)
	}
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {mutatedFile: patched}}) // strings cannot fail
	if err := errors.Join(
		os.WriteFile(patched, []byte(strings.Replace(string(source), mutatedLine, mutation, 1)), 0o600),
		os.WriteFile(overlay, replace, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	mutant, err := build(dir, "-overlay", overlay)
	if err != nil {
		t.Fatal(err)
	}
	return mutant
}
