package policy_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// sources saves each text that is not builtin:NAME as a file: 0.yaml, 1.yaml and so on.
func sources(t testing.TB, texts ...string) (all []string) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		if !policy.IsBuiltin(text) {
			path := filepath.Join(dir, strconv.Itoa(i)+".yaml")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			text = path
		}
		all = append(all, text)
	}
	return all
}

func load(t testing.TB, texts ...string) *policy.Set {
	t.Helper()
	set, err := policy.Load(sources(t, texts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// rules returns the policy "p", which allows by default, with rules in YAML's flow style.
func rules(each ...string) string {
	return "policy: p\ndefault: allow\nrules: [" + strings.Join(each, ",\n  ") + "]\n"
}

// denyWhen returns a policy with one rule, "p/r".
func denyWhen(condition string) string {
	return rules("{id: r, decision: deny, when: " + strconv.Quote(condition) + "}")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// step returns a step whose payload is JSON in a string, or a value to marshal.
func step(hook acs.Hook, payload any) *policy.Input {
	request := acs.Request{Method: hook.Method()}
	if text, ok := payload.(string); ok {
		request.Payload = must(acs.Parse([]byte(text)))
	} else {
		request.Payload = must(acs.Marshal(payload))
	}
	return &policy.Input{
		Step: must(request.Step()), Method: request.Method, Now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC),
		Guardian: policy.Guardian{Private: []string{"/home/ada/.local/state/guardian", "~/.local/state/guardian"}, AdminPort: 8788},
	}
}

func callPayload(tool, arguments string) map[string]any {
	values := map[string]any{}
	for name, value := range must(acs.Parse([]byte(arguments))).Members() {
		values[name] = value
	}
	return acs.ToolCall(tool, values)
}

// call returns a tool call. The arguments are a JSON object of bare values.
func call(tool, arguments string) *policy.Input {
	return step(acs.ToolCallRequest, callPayload(tool, arguments))
}

func bash(line string) *policy.Input {
	return step(acs.ToolCallRequest, acs.ToolCall("Bash", map[string]any{"command": line}))
}

// result returns a tool's result with one output, given as JSON.
func result(output string) *policy.Input {
	return step(acs.ToolCallResult, `{"tool": {"name": "t"}, "exit_status": "success", "outputs": [{"value": `+output+`}]}`)
}

// want evaluates a step and checks the decision, with the reason codes of any but allow, as in "deny a b".
func want(t *testing.T, set *policy.Set, in *policy.Input, outcome string) policy.Verdict {
	t.Helper()
	v := set.Evaluate(t.Context(), in)
	if v.Decision == acs.Allow {
		v.ReasonCodes = nil
	}
	if got := strings.Join(append([]string{string(v.Decision)}, v.ReasonCodes...), " "); got != outcome {
		t.Errorf("%.200s: got %s, want %s\n%s", in.Step.Payload, got, outcome, v.Reasoning)
	}
	return v
}
