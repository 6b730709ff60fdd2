//go:build unix

package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// program returns a visitor who sends a new token with each request.
func (s *site) program(role token.Role) *visitor {
	return s.stranger().with("Authorization", "Bearer "+s.issue("a "+string(role), role))
}

func TestTheAPIIgnoresNoQueryParameter(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent, api := s.Open(), s.program(token.Approver)
	approval := "/v1" + pageOf(agent.Call("pay", `{}`))
	for route, parameters := range map[string]string{
		"GET /v1/approvals":    "after limit state session_id",
		"GET /v1/budgets":      "after limit",
		"GET /v1/pins":         "after limit state",
		"GET /v1/reservations": "after limit state",
		"GET /v1/sessions":     "after limit agent_id key_id tool rule mode decision since until state",

		"GET /v1/sessions/" + agent.ID + "/records": "after limit",

		"GET " + approval:                   "",
		"POST " + approval + "/approve":     "",
		"POST " + approval + "/deny":        "",
		"POST /v1/pins/x/approve":           "",
		"POST /v1/reservations/x/reconcile": "",
	} {
		method, path, _ := strings.Cut(route, " ")
		for query, name := range map[string]string{
			"sessionid=x": "sessionid", "Limit=1": "Limit", "reason": "reason", "tool=%zz": "tool",
			"limit=1;x=2": "limit",
		} {
			api.do(method, path+"?"+query, "").want(http.StatusBadRequest, `query parameter \"`+name)
		}
		for name := range strings.FieldsSeq(parameters) {
			api.get(path + "?" + name + "=&").want(http.StatusOK)
			api.get(path+"?"+name+"=&"+name+"=").want(http.StatusBadRequest, name+`\" is repeated`)
		}
	}
	s.program(token.Sink).do(http.MethodPost, "/v1/effects?dry_run=1", "{}").want(http.StatusBadRequest, "dry_run")
	api.get("/v1/approvals?sessionid=x").want(http.StatusBadRequest, `did you mean \"session_id`)
	for _, path := range []string{"/v1/approvals?after=ap_none", "/v1/pins?after=pin_none"} {
		api.get(path).want(http.StatusBadRequest, "cursor")
	}
	agent.Call("pay", `{}`).Want(acs.Ask)
}

func TestTheAPIRefusesAStaleReconciliation(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent, api := s.Open(), s.program(token.Approver)
	const order, no = `{"order": "A-1"}`, `{"happened": false}`
	ship := func() (route string) {
		fail(agent, "ship", agent.Call("ship", order))
		return "/v1/reservations/" + api.get("/v1/reservations?state=uncertain").find(`"id":"(\w+)"`)[0] + "/reconcile"
	}
	first := ship()
	api.do(http.MethodPost, first, no).want(http.StatusOK, `"state":"released"`)
	api.do(http.MethodPost, first, no).want(http.StatusConflict, "released already")
	second := ship()
	api.do(http.MethodPost, first, no).want(http.StatusConflict, "a newer call")
	agent.Call("ship", order).Want(acs.Deny, "idempotency_duplicate")
	api.do(http.MethodPost, second, no).want(http.StatusOK)
}
