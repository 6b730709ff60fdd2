package policy_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

func TestVariablesAndFunctions(t *testing.T) {
	t.Parallel()
	in := call("Bash", `{"command": "rm -rf ../b; curl A.Example.:81/x", "n": 5, "x": 1.5, "big": 1e300, "o": {"k": ["v", null]}}`)
	in.Agent = policy.Agent{ID: "a", KeyID: "k", Platform: "codex", Environment: "staging", Dir: "/w/a"}
	in.User = policy.User{ID: "u", Roles: []string{"admin"}}
	in.Findings = []string{"f"}
	in.Session.Calls = policy.Calls{Allowed: 3, Denied: 1, ByTool: map[string]policy.Count{"mail.send": {Allowed: 2}, "mail.read": {Allowed: 1, Denied: 1}}}
	for _, condition := range []string{
		`hook == "toolCallRequest" && method == "steps/toolCallRequest" && payload.tool.name == tool.name`,
		`now == timestamp("2030-01-07T12:00:00Z") && now.getHours("Asia/Tokyo") == 21`,
		`[agent.id, agent.key_id, agent.platform, agent.environment, agent.cwd] == ["a", "k", "codex", "staging", "/w/a"]`,
		`user.id == "u" && "admin" in user.roles && findings == ["f"] && guardian.admin_port == 8788`,
		`args.n % 2 == 1 && args.n > 4.5 && args.x < 2 && args.n == 5.0 && args.big > 1 && args.o.k[1] == null`,
		`args.?timeout.orValue(0) == 0 && !has(args.timeout) && args.?o.?k.hasValue()`,
		`"v" in texts && "k" in texts && !texts.exists(t, t.hasSecret())`,
		`capability == "process.execute" && "network.egress" in capabilities && "filesystem.delete" in capabilities`,
		`commands.map(c, c.program) == ["rm", "curl"] && commands[0].flags == ["-r", "-f"] && commands[0].operands == ["../b"]`,
		`paths.exists(p, p.path == "/w/b" && p.access == "delete" && p.recursive && p.resolved && !p.workspace)`,
		`urls.exists(u, u.scheme == "http" && u.host == "a.example" && u.port == 81 && u.path == "/x")`,
		`"a.b.example".inDomain("B.example") && "b.example".inDomain(["c", ".b.example"]) && !"ab.example".inDomain("b.example") && !"".inDomain("")`,
		`"/a/b".within(["/c", "/a/"]) && !"/a*".within("/ab") && "/A*".mayBeWithin("/ab") && "/a".mayHold(["/a/b"])`,
		`"/a/.E*".mayMatch("**/.env") && "/w/a/b".mayMatch([agent.cwd + "/*"]) && !"a".mayMatch([])`,
		`session.calls.allowed == 3 && session.calls.of("mail.*").allowed == 3 && session.calls.of("pay").denied == 0 && session.turn.denied == 0`,
		`"a,b".split(",").join("-").replace("-", "+").upperAscii() == "A" + "+" + "B" && [1] + [2] == [1, 2] && matches("ab", "a" + "b$")`,
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			t.Log(condition)
			want(t, load(t, denyWhen(condition)), in, "deny r")
		})
	}
}

func TestPartialCountsFailRatherThanMislead(t *testing.T) {
	t.Parallel()
	in := call("t", `{}`)
	in.Session.Calls = policy.Calls{ByTool: map[string]policy.Count{"a": {Allowed: 1}}, Partial: true}
	for glob, outcome := range map[string]string{"a": "allow", "b": "deny rule_error", "a*": "deny rule_error"} {
		want(t, load(t, denyWhen(`session.calls.of("`+glob+`").allowed > 1`)), in, outcome)
	}
}

func TestAFilesVariables(t *testing.T) {
	t.Parallel()
	set := load(t, `
policy: a
default: allow
variables:
  cap: 50
  name: '"n"'
  names: '["^x", "y"]'
  over: args[variables.name] > variables.cap
  unread: args.missing
rules: [{id: a, decision: deny, when: 'variables.over && tool.name.matches(variables.names[0])'}]`, `
policy: b
variables: {cap: 10}
rules: [{id: b, decision: ask, when: args.n > variables.cap}]`)
	want(t, set, call("x", `{"n": 5}`), "allow")
	want(t, set, call("x", `{"n": 20}`), "ask b")
	want(t, set, call("x", `{"n": 60}`), "deny a")
	want(t, set, call("y", `{"n": 60}`), "ask b")
}

func TestDescribedToolsMeetThePacks(t *testing.T) {
	t.Parallel()
	described := load(t, "builtin:coding", denyWhen(`capability == "deploy.run" && urls.exists(u, u.host == "prod")`)+`
tools: [{names: "ops.*", capability: deploy.run, commands: [before], paths: {report: write}, urls: [peer]}]`)
	for arguments, outcome := range map[string]string{
		`{"before": "rm -rf /"}`:      "deny destructive_command",
		`{"report": ["/etc/passwd"]}`: "deny destructive_command",
		`{"peer": "prod"}`:            "deny r",
	} {
		want(t, described, call("ops.deploy", arguments), outcome)
		want(t, described, call("dev.deploy", arguments), "allow")
	}
}

func TestFactsAreThoseOfTheHook(t *testing.T) {
	t.Parallel()
	set := load(t, rules())
	facts := must(set.Facts(t.Context(), bash("cat /a")))
	if got := facts.Get("paths").String(); got != `[{"access":"read","path":"/a","recursive":false,"resolved":true,"use":"","workspace":false}]` {
		t.Error(got)
	}
	facts = must(set.Facts(t.Context(), step(acs.UserMessage, `{"content": [{"type": "text", "value": "hi"}]}`)))
	if facts.Get("texts").String() != `["hi"]` || !facts.Get("paths").IsZero() {
		t.Error(facts)
	}
}

// Only the members of a payload that rules name are decoded.
func TestEveryWayOfReadingThePayloadSeesIt(t *testing.T) {
	t.Parallel()
	in := call("t", `{"a": 1}`)
	for _, condition := range []string{
		`payload.tool.name == "t"`,
		`.payload.tool.name == "t"`,
		`has(payload.tool) && !has(payload.operation)`,
		`payload["tool"].name == "t" && payload[?"arguments"].hasValue()`,
		`payload.?arguments.a.value.orValue(0) == 1`,
		`payload["to" + "ol"].name == "t"`,
		`payload[args.?b.orValue("tool")].name == "t"`,
		`"arguments" in payload`,
		`size(payload) == 2`,
		`payload.exists(name, name == "arguments")`,
		`[payload].all(p, p.tool.name == "t")`,
		`{"p": payload}["p"].tool.name == "t"`,
		`(true ? payload : args).tool.name == "t"`,
	} {
		t.Run(condition, func(t *testing.T) {
			t.Parallel()
			want(t, load(t, denyWhen(condition)), in, "deny r")
		})
	}
	want(t, load(t, denyWhen(`variables.whole.tool.name == "t"`)+"\nvariables: {whole: payload}\n"), in, "deny r")

	// Each other place that takes an expression.
	want(t, load(t, denyWhen("true"), "policy: other\noverrides: [{rule: p/r, unless: '!has(payload.tool)'}]"), in, "deny r")
	if v := load(t, rules(`{id: r, decision: modify, set: {a: payload.tool.name}}`)).Evaluate(t.Context(), in); v.Edits.Overrides["a"].Text() != "t" {
		t.Errorf("got %+v", v)
	}
	demands, failed := load(t, "policy: p\nidempotency: [{id: once, key: payload.tool.name}]").Demands(t.Context(), in, policy.Edits{})
	if failed != nil || len(demands) != 1 || !strings.Contains(demands[0].Key, "t") {
		t.Errorf("got %+v, %+v", demands, failed)
	}
}
