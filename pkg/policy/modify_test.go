package policy_test

import (
	"testing"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// mcpResult returns the reply to a wrapped tools/call, whose result is given as JSON.
func mcpResult(result string) *policy.Input {
	request := acs.Request{Method: "protocols/MCP/tools/call"}
	request.Payload = must(acs.Parse([]byte(`{"jsonrpc": "2.0", "id": 1, "result": ` + result + `}`)))
	return &policy.Input{Step: must(request.Step()), Method: request.Method}
}

func TestModifications(t *testing.T) {
	t.Parallel()
	set := func(id, values string) string { return "{id: " + id + ", decision: modify, set: {" + values + "}}" }
	redact := func(id, patterns string) string {
		return "{id: " + id + ", decision: modify, hooks: [toolCallRequest, toolCallResult], redact: " + patterns + "}"
	}
	rawOnly := callPayload("t", `{}`)
	rawOnly["raw_command"] = "echo T1"
	for name, tt := range map[string]struct {
		rules       []string
		in          *policy.Input
		want, edits string
	}{
		"computed values": {
			[]string{set("a", `n: args.n * 2, o: '{"k": [true, null]}', s: '"x"'`)}, call("t", `{"n": 2}`),
			"modify a", `{"parameter_overrides":{"n":4,"o":{"k":[true,null]},"s":"x"}}`,
		},
		"rules merge, and each sees the call as sent": {
			[]string{set("a", "n: 7"), set("b", "m: args.n, n: 7.0")}, call("t", `{"n": 2}`),
			"modify a b", `{"parameter_overrides":{"m":2,"n":7}}`,
		},
		"two values":           {[]string{set("a", "n: 1"), set("b", "n: 2")}, call("t", `{}`), "deny modify_conflict", ""},
		"a value that fails":   {[]string{set("a", "n: args.missing")}, call("t", `{}`), "deny rule_error", ""},
		"a value without JSON": {[]string{set("a", "n: '{1: 2}'")}, call("t", `{}`), "deny rule_error", ""},
		"nothing to redact":    {[]string{redact("a", "T1")}, result(`"fine"`), "allow", `{}`},
		"only empty matches":   {[]string{redact("a", "'x*'")}, result(`"fine"`), "allow", `{}`},
		"every string": {
			[]string{redact("a", `'T\d'`)}, result(`{"a/b": ["T1 and T2", 1], "c": "\u00543"}`), "modify a",
			`{"redactions":[{"path":"/outputs/0/value/a~1b/0","replacement":"[REDACTED] and [REDACTED]"},{"path":"/outputs/0/value/c","replacement":"[REDACTED]"}]}`,
		},
		"overlaps leave nothing over": {
			[]string{redact("a", "abc"), redact("b", "[bcd, RED]")}, result(`"-abcd-"`),
			"modify a b", `{"redactions":[{"path":"/outputs/0/value","replacement":"-[REDACTED]-"}]}`,
		},
		"a member's name": {
			[]string{redact("a", `'T\d'`)}, result(`{"A": "T0", "T1": 1, "T2": 2}`), "modify a",
			`{"redactions":[{"path":"/outputs/0/value","replacement":"{\"A\":\"[REDACTED]\",\"[REDACTED]\":1,\"[REDACTED] 2\":2}"}]}`,
		},
		"the smallest object around a name": {
			[]string{redact("a", `'T\d'`)}, result(`{"a": [{"T1": {"T2": 1}, "[REDACTED]": 2}], "b": "T3"}`), "modify a",
			`{"redactions":[{"path":"/outputs/0/value/a/0","replacement":"{\"[REDACTED] 2\":{\"[REDACTED]\":1},\"[REDACTED]\":2}"},` +
				`{"path":"/outputs/0/value/b","replacement":"[REDACTED]"}]}`,
		},
		"an argument stays an object": {
			[]string{redact("a", "T1")}, call("t", `{"o": {"T1": 1}}`), "modify a", `{"parameter_overrides":{"o":{"[REDACTED]":1}}}`,
		},
		"an argument's name": {[]string{redact("a", "T1")}, call("t", `{"T1": 1, "s": "T1"}`), "deny modify_conflict", ""},
		"a name in an MCP result": {
			[]string{redact("a", "T1")}, mcpResult(`{"content": [], "structuredContent": {"by": {"T1": 1}}}`), "modify a",
			`{"redactions":[{"path":"/result/structuredContent/by","replacement":"{\"[REDACTED]\":1}"}]}`,
		},
		"a name at the top of an MCP result": {
			[]string{redact("a", "T1")}, mcpResult(`{"T1": 1, "content": ["T1"]}`), "modify a",
			`{"redactions":[{"path":"/result","replacement":"{\"[REDACTED]\":1,\"content\":[\"[REDACTED]\"]}"}]}`,
		},
		"a state that only the server reads": {[]string{redact("a", "T1")}, mcpResult(`{"requestState": "T1"}`), "allow", `{}`},
		"lines keep their numbers": {
			[]string{redact("a", `'(?s)<.*>'`)}, result(`"a <b\r\n\nc> d"`), "modify a",
			`{"redactions":[{"path":"/outputs/0/value","replacement":"a [REDACTED]\r\n\n[REDACTED] d"}]}`,
		},
		"a long integer is a number": {
			[]string{redact("a", `'\d+'`)}, result(acs.BigNumber("1234567890123456789").String()), "allow", `{}`,
		},
		"a call gets overrides": {
			[]string{redact("a", "T1"), set("b", "n: 1")}, call("t", `{"s": ["T1"], "u": "fine"}`),
			"modify a b", `{"parameter_overrides":{"n":1,"s":["[REDACTED]"]}}`,
		},
		"set and redact on one argument": {[]string{redact("a", "T1"), set("b", "s: args.s")}, call("t", `{"s": "T1"}`), "deny modify_conflict", ""},
		"outside the arguments":          {[]string{redact("a", "T1")}, step(acs.ToolCallRequest, rawOnly), "deny modify_conflict", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := want(t, load(t, rules(tt.rules...)), tt.in, tt.want)
			got := must(acs.Marshal(acs.Modifications{Overrides: v.Edits.Overrides, Redactions: v.Edits.Redactions}))
			if v.Decision != acs.Deny && got.String() != tt.edits {
				t.Errorf("got %s", got)
			}
		})
	}
}
