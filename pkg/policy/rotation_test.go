package policy_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy"
)

// rotated is an agent whose key "first" became "second" and then "third".
var rotated = policy.Agent{KeyID: "third", Succeeds: []string{"second", "first"}, CountsAs: "first"}

func TestRulesAboutAKeyOutlastItsRotation(t *testing.T) {
	t.Parallel()
	const variables = `variables:
  who: agent.key_id
  loud: variables.who.upperAscii()
  banned: '["first"]'
  isBanned: variables.who in variables.banned
  caps: '{"first": {"most": 9}, "second": {"most": 5}}'
`
	// Each condition holds for the rotated key, and not for a stranger's.
	for _, condition := range []string{
		`agent.key_id == "first"`, `"second" == agent.key_id`, `agent.key_id == "third"`,
		`!(agent.key_id != "first")`, `!(agent.key_id != "third")`,
		`agent.key_id in ["first", "other"]`, `agent.key_id in variables.banned`,
		`agent.key_id.startsWith("fir")`, `agent.key_id.matches("^sec")`,
		`agent.?key_id.orValue("") == "first"`,
		`agent.key_id + ":" + tool.name == "first:pay"`,
		`variables.banned.exists(id, id == agent.key_id)`,
		`variables.who == "first" && variables.who == "third"`, `variables.loud == "SECOND"`, `variables.isBanned`,
		`agent.key_id in variables.caps && variables.caps[agent.key_id].most == 5`,
		`variables.caps[?agent.key_id].most.orValue(0) == 5`,
		`{"FIRST": true, "STRANGER": false}[agent.key_id.upperAscii()] == true`,
		`(agent.key_id == "first" ? 1 : 2) == 1`,
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			t.Log(condition)
			set, in := load(t, variables+denyWhen(condition)), call("pay", `{}`)
			in.Agent = rotated
			want(t, set, in, "deny r")
			in.Agent = policy.Agent{KeyID: "stranger"}
			want(t, set, in, "allow")
		})
	}
}

func TestOnlyBucketsSeeTheEarlierKeyID(t *testing.T) {
	t.Parallel()
	set := load(t, rules(`{id: r, decision: modify, when: 'agent.key_id == "first"', set: {by: agent.key_id}}`)+`
limits: [{id: l, when: 'agent.key_id == "second"', per: agent.key_id, max: 1}]
idempotency: [{id: i, key: '[agent.key_id, 7]'}]`)
	in := call("pay", `{}`)
	in.Agent = rotated
	if by := want(t, set, in, "modify r").Edits.Overrides["by"].Text(); by != "third" {
		t.Errorf("the argument is set to %q", by)
	}
	demands, _ := set.Demands(t.Context(), in, policy.Edits{})
	var keys []string
	for _, demand := range demands {
		keys = append(keys, demand.Key)
	}
	if got := strings.Join(keys, " "); got != `["first","7"] first` {
		t.Errorf("the call is counted under %s", got)
	}
}
