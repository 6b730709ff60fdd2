//go:build unix

package guardian_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const forcePush = "git push --force origin topic"

func lift(t *testing.T, g *guardiantest.Guardian, ask *guardiantest.Answer, scope approval.Scope, want error) {
	t.Helper()
	if err := g.Lift(t.Context(), approvalOf(ask), "ada", scope); !errors.Is(err, want) {
		t.Fatalf("lifting with the scope %s gave %v, want %v", scope, err, want)
	}
}

func codingSession(g *guardiantest.Guardian) *guardiantest.Session {
	s := g.Session()
	s.Metadata = map[string]any{"platform": "claude-code", "cwd": "/home/ada/shop"}
	return s.Open()
}

func TestALiftForTheSessionCoversOnlyItsLike(t *testing.T) {
	t.Parallel()
	var c clock
	g := guardiantest.Start(t, guardiantest.SQLite(t), "builtin:default", c.drives)
	s := codingSession(g)
	ask := runs(s, forcePush).Want(acs.Ask)
	lift(t, g, ask, approval.Session, nil)
	c.move(time.Hour)
	again := s.Call("Bash", `{"command": "`+forcePush+`", "description": "Again", "timeout": 9000}`).Want(acs.Allow)
	equal(t, "the lift that was used", g.Receipt(again).ApprovalID, approvalOf(ask))
	runs(s, forcePush).Want(acs.Allow)

	runs(s, forcePush+"; git push --force origin main").Want(acs.Ask)
	runs(s, "git push --force origin main").Want(acs.Ask)
	runs(codingSession(g), forcePush).Want(acs.Ask)
	s.Metadata["cwd"] = "/home/ada/blog"
	runs(s, forcePush).Want(acs.Ask)

	write := s.Call("Write", `{"file_path": "/home/ada/.zshrc", "content": "a"}`).Want(acs.Ask)
	lift(t, g, write, approval.Session, nil)
	s.Call("Write", `{"file_path": "/home/ada/.zshrc", "content": "b"}`).Want(acs.Allow)
	s.Call("Write", `{"file_path": "/home/ada/.bashrc", "content": "a"}`).Want(acs.Ask)
	g.Verify()
}

func TestALiftForOneTimeIsUsedOnceAndCanBeWidened(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), "builtin:default")
	s := codingSession(g)
	ask := runs(s, "cat .env").Want(acs.Ask)
	lift(t, g, ask, approval.Once, nil)
	used := g.Receipt(runs(s, "cat .env").Want(acs.Allow, "approved"))
	equal(t, "the approver", used.Approver, "ada")
	runs(s, "cat .env").Want(acs.Ask)

	lift(t, g, ask, approval.Once, operator.ErrSettled)
	lift(t, g, ask, approval.Session, nil)
	runs(s, "cat .env").Want(acs.Allow)
}

func TestALiftHeedsARefusalAndARulesOwnTimeout(t *testing.T) {
	t.Parallel()
	var c clock
	g := guardiantest.Start(t, guardiantest.SQLite(t), rules(`
  - {id: urgent, tools: [refund], decision: ask, timeout: 1m}
  - {id: plain, tools: [deploy, wipe], decision: ask}
`), c.drives)
	s := g.Open()
	urgent, plain, refused := s.Call("refund", `{}`), s.Call("deploy", `{}`), s.Call("wipe", `{}`)
	if _, err := g.Answer(t.Context(), approvalOf(refused), "ann", operator.Answer{}); err != nil {
		t.Fatal(err)
	}
	c.move(time.Hour)
	for _, scope := range approval.Scopes {
		lift(t, g, urgent, scope, operator.ErrSettled)
		lift(t, g, refused, scope, operator.ErrSettled)
	}
	lift(t, g, plain, approval.Once, nil)
	s.Call("deploy", `{}`).Want(acs.Allow, "approved")
	s.Call("wipe", `{}`).Want(acs.Deny, "approval_denied")
}

func TestEvidenceCountsLiftsAndExceptionsAsApprovals(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), rules(`
  - {id: sure, tools: [delete_record], decision: ask}
exceptions:
  - {rule: test/sure, project: /home/ada/shop, tool: delete_record, arguments: {id: "4417", hard: true}}
`))
	s := codingSession(g)
	s.Step(acs.KnowledgeRetrieval, fmt.Sprintf(
		`{"source": {"name": "wiki"}, "query": {"value": "how"}, "results": [{"value": %q}]}`, manyPlaces))
	lift(t, g, s.Call("delete_record", `{"id": "4417"}`).Want(acs.Ask), approval.Session, nil)
	for _, arguments := range []string{`{"id": "4417"}`, `{"id": "4417"}`, `{"id": "4417", "hard": true}`} {
		call := g.Receipt(s.Call("delete_record", arguments).Want(acs.Allow))
		equal(t, "whether untrusted content steers the call", len(call.Untrusted) > 0 && call.Untrusted[0].Steers, true)
	}

	report, err := evidence.Run(t.Context(), store.Selection{}, audit.Verifier{},
		func(v audit.Verifier) (*audit.Report, error) { return v.Store(t.Context(), g.Store) })
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "violations", fmt.Sprint(report.Violations), "[]")
}
