package guardian_test

import (
	"testing"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestRulesSeeEachDigitOfABigNumber(t *testing.T) {
	t.Parallel()
	s := guardiantest.Start(t, guardiantest.SQLite(t), `
policy: ids
default: allow
rules:
  - id: listed
    when: args.n in [1234567890123456789, 1234567890123456800, 18446744073709551615u, -9007199254740993]
    decision: deny
    reason: It is listed.
  - {id: huge, when: 'type(args.n) == double && args.n > 1e20', decision: deny, reason: It is huge.}
  - {id: seven, when: 'args.n == 7', decision: deny, reason: It is seven.}
`).Open()
	big := func(literal string) string { return acs.BigNumber(literal).String() }
	for n, want := range map[string]acs.Decision{
		big("1234567890123456789"): acs.Deny, big("1234567890123456788"): acs.Allow, `"1234567890123456789"`: acs.Allow,
		big("18446744073709551615"): acs.Deny, big("18446744073709551614"): acs.Allow,
		big("-9007199254740993"): acs.Deny, "-9007199254740992": acs.Allow,
		"1234567890123456800": acs.Deny, big("1234567890123456768"): acs.Allow,
		big("123456789012345678901234"): acs.Deny, big("1e400"): acs.Deny,
		big("7"): acs.Allow, // a number that ACS can carry has no other spelling
	} {
		if got := s.Call("post", `{"n":`+n+`}`); got.Decision != want {
			t.Errorf("%s: got %s, want %s: %s", n, got.Decision, want, got.Reasoning)
		}
	}
}

func TestApprovalsAndKeysCoverOneBigNumber(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), `
policy: ids
default: allow
rules: [{id: posts, tools: [post], decision: ask}]
idempotency: [{id: once, tools: [pay], key: '[args.n]'}]
`)
	s := g.Open()
	one := `{"n":` + acs.BigNumber("1234567890123456789").String() + `}`
	next := `{"n":` + acs.BigNumber("1234567890123456790").String() + `}`
	id := s.Call("post", one).Want(acs.Ask).PolicyData.Get("approval", "id").Text()
	if _, err := g.Answer(t.Context(), id, "ann", operator.Answer{Approve: true}); err != nil {
		t.Fatal(err)
	}
	s.Call("post", next).Want(acs.Ask)
	s.Call("post", one).Want(acs.Allow)

	s.Call("pay", one).Want(acs.Allow)
	s.Call("pay", next).Want(acs.Allow)
	s.Call("pay", `{"n":"1234567890123456789"}`).Want(acs.Deny, "idempotency_conflict")
}
