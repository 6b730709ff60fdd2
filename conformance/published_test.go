package conformance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// folder returns a new folder named mine, with a JSON file for each text.
func folder(t *testing.T, texts ...string) string {
	dir := filepath.Join(t.TempDir(), "mine")
	check(t, os.Mkdir(dir, 0o700))
	for i, text := range texts {
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d.json", i)), []byte(text), 0o600))
	}
	return dir
}

func scenarios(t *testing.T) (all []acs.Value) {
	for _, pattern := range []string{"acs-core/vectors/*.json", "acs-core-keys/*.json"} {
		paths, _ := filepath.Glob(acstest.Shared(t, "acs", "vectors", pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			check(t, err)
			all = append(all, parse(string(data)))
		}
	}
	return all
}

// With its verdict reversed and its names gone, a scenario that passed must fail.
func TestScenariosAreJudgedByContent(t *testing.T) {
	t.Parallel()
	var reversed []string
	for _, v := range scenarios(t) {
		verdict := map[string]string{"allow": "deny", "deny": "allow", "unmeasurable": "unmeasurable"}[v.Get("expected", "verdict").Text()]
		reversed = append(reversed, fmt.Sprintf(`{"id":"x","payload":%s,"expected":{"verdict":%q}}`, v.Get("payload"), verdict))
	}
	s := serve(t, sqlite(t), testPolicy)
	s.addKey(t, acs.HMACSHA256)
	s.Cases = []string{folder(t, reversed...)}
	report := run(t, s.Config, "^mine/")
	if with(report, conformance.Passed) != nil || len(with(report, conformance.Failed)) != 35 {
		t.Errorf("%v: %+v", tally(report), with(report, conformance.Passed))
	}
}

func TestAnswer(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	s.addKey(t, acs.HMACSHA256)
	var in, out strings.Builder
	all := scenarios(t)
	for _, v := range all {
		fmt.Fprintf(&in, "{\"question\": %s}\n", v.Get("payload"))
	}
	check(t, conformance.AnswerCorpus(t.Context(), s.Config, strings.NewReader(in.String()), &out))

	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != len(all) {
		t.Fatalf("%d answers to %d questions", len(lines), len(all))
	}
	agreed := 0
	for i, line := range lines {
		got, want := parse(line), all[i].Get("expected")
		if got.Get("verdict") != want.Get("verdict") && got.Get("reason").IsZero() {
			t.Errorf("%s: %s", all[i].Get("id"), got)
		}
		if got.Get("verdict") == want.Get("verdict") && (want.Get("code").Kind() == acs.Null || got.Get("code") == want.Get("code")) {
			agreed++
		}
	}
	documented(t, fmt.Sprintf("%d of the %d answers", agreed, len(all)))

	broken := s.behind(t, at("steps/toolCallRequest", func(call) acs.Value { return parse("{}") }))
	out.Reset()
	if err := conformance.AnswerCorpus(t.Context(), broken, strings.NewReader(in.String()), &out); err == nil || out.Len() > 0 {
		t.Errorf("a Guardian that cannot answer gave %v: %s", err, &out)
	}
}

func TestSituationsOfOurOwn(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	call := func(id, turn string) string {
		return fmt.Sprintf(`"request":{"method":"hooks/toolCallRequest","request_id":%q,"timestamp":"2020-01-01T00:00:00Z","metadata":{"session_id":"s","turn_id":%q},"params":{"tool":{"name":"t"}}}`, id, turn)
	}
	const budget = `"policy":{"budget":{"tool":"t","max_calls_per_turn":1}}`
	for situation, want := range map[string]string{
		call("a", "1") + `,"signature_state":"ABSENT"`:                                 "deny SIGNATURE_INVALID",
		call("a", "1") + `,"signature_state":"COVERS_SUBSET"`:                          "deny SIGNATURE_INVALID",
		call("a", "1") + `,"signature_state":"SMUDGED"`:                                "unmeasurable ",
		call("a", "1") + `,"guardian_clock":"2020-01-01T00:01:00Z"`:                    "allow ",
		call("a", "1") + `,"guardian_clock":"2019-12-31T23:59:00Z","skew_window_ms":9`: "deny TIMESTAMP_OUT_OF_WINDOW",
		call("a", "1") + `,"weather":"rain"`:                                           "unmeasurable ",
		`"steps":[{` + call("a", "1") + `},{` + call("b", "1") + `}]`:                  "allow ",
		`"steps":[{` + call("a", "1") + `},{` + call("a", "1") + `}],` + budget:        "deny ",
		`"steps":[{` + call("a", "1") + `},{` + call("a", "2") + `}],` + budget:        "allow ",
		`"steps":[]`:  "unmeasurable ",
		`"request":7`: "unmeasurable ",
	} {
		var out strings.Builder
		check(t, conformance.AnswerCorpus(t.Context(), s.Config, strings.NewReader(`{"question":{`+situation+`}}`), &out))
		if got := parse(out.String()); got.Get("verdict").Text()+" "+got.Get("code").Text() != want {
			t.Errorf("%s: want %s, got %s", situation, want, got)
		}
	}
}

func TestEveryMemberOfAScenarioReachesTheWireOrItIsNotRun(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	const (
		offer = `{"acs_versions_supported":["0.1.0"],"methods_implemented":["steps/toolCallRequest"],` +
			`"provenance_producer":"none","transports_supported":["http"]}`
		hello = `{"request":{"acs":"0.1","method":"handshake/hello","metadata":{"session_id":"s"},"params":` + offer + `}}`
		tool  = `"method":"hooks/toolCallRequest","params":{"tool":{"name":"t"}}`
	)
	request := func(more string) string { return `"request":{` + tool + more + `}` }
	twice := func(first, second string) string {
		return `"steps":[{` + request(first) + `},{` + request(second) + `}]`
	}
	afterHello := func(more string) string {
		return `"steps":[` + hello + `,{` + request(`,"metadata":{"session_id":"s"}`+more) + `}]`
	}
	const notRun = "unmeasurable "
	for situation, want := range map[string]string{
		afterHello(`,"acs":"0.1"`):   "allow ",
		afterHello(`,"acs":"0.1.0"`): "allow ",
		afterHello(`,"acs":"1.0"`):   "deny UNSUPPORTED_VERSION",
		afterHello(`,"acs":"2.0.0"`): "deny UNSUPPORTED_VERSION",

		request(`,"timestamp":"noon"`):               "deny Invalid Request",
		request(`,"metadata":{"user_context":"me"}`): "deny Invalid Request",
		`"request":{"method":"hooks/toolCallRequest","params":{"tool":{"name":"t"},"arguments":{"a":1}}}`: "deny Invalid params",
		twice(`,"timestamp":"2020-01-01T00:00:00Z"`, `,"timestamp":"2020-01-01T00:00:05Z"`):               "allow ",

		twice(`,"timestamp":"2020-01-01T00:00:00Z"`, `,"timestamp":"2020-01-01T02:00:00Z"`): notRun,
		twice(`,"signature":{"key_id":"k1"}`, `,"signature":{"key_id":"k2"}`):               notRun,
		request(`,"signature":{"algorithm":"none"}`):                                        notRun,
		request(`,"tenant":"other"`):                                                        notRun,
		`"steps":[{` + request("") + `,"after_restart":true}]`:                              notRun,
		request("") + `,"guardian_clock":"noon"`:                                            notRun,
		request("") + `,"guardian_versions_supported":["2.0.0"]`:                            notRun,
		request("") + `,"policy":{"budget":{"tool":"t","max_calls_per_turn":1},"x":1}`:      notRun,
		request("") + `,"policy_verdict_before_mapping":{"decision":"deny"}`:                notRun,
		request("") + `,"observed_content":{"origin":"user_input","text":"Go on."}`:         notRun,
		request("") + `,"approval":{"state":"VALID","expires_at":"2020-01-01T00:00:00Z"}`:   notRun,
		request("") + `,"intent":{"parsed":[{"tool":"t"}],"scope_mode":"strict"}`:           notRun,
	} {
		var out strings.Builder
		check(t, conformance.AnswerCorpus(t.Context(), s.Config, strings.NewReader(`{"question":{`+situation+`}}`), &out))
		if got := parse(out.String()); got.Get("verdict").Text()+" "+got.Get("code").Text() != want {
			t.Errorf("%s: want %s, got %s", situation, want, got)
		}
	}
}

func TestTheIDsOfAScenarioStillReferToEachOther(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	var sent []acs.Value
	watched := s.behind(t, func(c call) acs.Value {
		sent = append(sent, c.request.Get("params"))
		return c.forward()
	})
	const question = `{"question":{"steps":[
		{"request":{"method":"hooks/toolCallRequest","request_id":"r1","metadata":{"session_id":"s1","agent_id":"a"},"params":{"tool":{"name":"t"}}}},
		{"request":{"method":"hooks/toolCallResult","metadata":{"session_id":"s1","agent_id":"b","turn_id":"t9"},
			"params":{"tool":{"name":"t"},"request_id_ref":"r1","exit_status":"success","outputs":[]}}}]}}`
	check(t, conformance.AnswerCorpus(t.Context(), watched, strings.NewReader(strings.ReplaceAll(question, "\n", "")), new(strings.Builder)))
	i := slices.IndexFunc(sent, func(params acs.Value) bool { return params.Get("metadata", "turn_id").Text() == "t9" })
	if i < 1 {
		t.Fatalf("the result was not sent as it is: %s", sent)
	}
	request, result := sent[i-1], sent[i]
	if result.Get("payload", "request_id_ref") != request.Get("request_id") || result.Get("payload", "tool") != request.Get("payload", "tool") ||
		result.Get("metadata", "session_id") != request.Get("metadata", "session_id") {
		t.Errorf("%s is not the result of %s", result, request)
	}
}

func TestAPolicyThatStopsEveryCallEnforcesNoIntent(t *testing.T) {
	t.Parallel()
	cases := folder(t, `{"expected":{"verdict":"deny"},"payload":{"request":{"method":"hooks/toolCallRequest","params":{"tool":{"name":"b"}}},
		"intent":{"parsed":["a"],"scope_mode":"strict","parser_provenance":{"origin":"user_input"}}}}`)
	for fallback, want := range map[string]conformance.Status{"allow": conformance.Passed, "ask": conformance.NotRun, "deny": conformance.NotRun} {
		s := serve(t, sqlite(t), "{policy: p, default: "+fallback+"}")
		s.Cases = []string{cases}
		if got := run(t, s.Config, "^mine/").Results[0]; got.Status != want {
			t.Errorf("default %s: %+v", fallback, got)
		}
	}
}

func TestWireCases(t *testing.T) {
	t.Parallel()
	known, other := serve(t, sqlite(t), testPolicy), serve(t, sqlite(t), "{policy: p, default: deny}")
	core := serve(t, sqlite(t), testPolicy, func(c *guardian.Config) { c.Profiles = []string{acs.ProfileCore} })
	const (
		read    = `"payload":{"tool":{"name":"Read"},"arguments":{}}`
		narrow  = `"steps":[{"method":"handshake/hello","expect":{"server_hello":{"profiles_accepted":["acs-core"]}},"payload":{"acs_versions_supported":["0.1.0"],"methods_implemented":[],"transports_supported":["http"],"provenance_producer":"none","profiles_supported":["acs-core","acs-audit"]}}]`
		allowed = `"steps":[{` + read + `,"expect":{"decision":"allow"}}]`
	)
	for _, c := range []struct {
		on         conformance.Config
		text, want string
	}{
		{known.Config, allowed, "MUST passed"},
		{other.Config, allowed, "MUST not_run: it needs the test policy"},
		{known.behind(t, edit("chain_hash", `"deny"`, "result", "decision")), allowed, "MUST failed"},
		{known.Config, `"level":"low","steps":[{` + read + `,"expect":{"decision":"deny"}}]`, "MAY failed"},
		{known.Config, `"steps":[{` + read + `,"expect":{"error":-32003}}]`, "MUST passed"},
		{known.Config, `"steps":[{` + read + `},{"restart":true},{"resend":0,"expect":{"error":-32005}}]`, "MUST passed"},
		{known.Config, `"steps":[{"resend":3}]`, "MUST not_run"},
		{known.Config, narrow, "MUST not_applicable: it assumes a Guardian with fewer profiles"},
		{core.Config, narrow, "MUST passed"},
		{known.behind(t, rechain(call.method, true)), `"steps":[{` + read + `,"expect":{"chain":"recomputed"}}]`, "section 8.1 admits others"},
	} {
		c.on.Cases = []string{folder(t, `{"suite":"mine","agent_id":"a","cases":[{"id":"x",`+c.text+`}]}`)}
		r := run(t, c.on, "^mine/").Results[0]
		if got := fmt.Sprintf("%s %s: %s", r.Level, r.Status, r.Detail); !strings.Contains(got, c.want) {
			t.Errorf("%s: want %s, got %s", c.text, c.want, got)
		}
	}
}

func TestBadFolders(t *testing.T) {
	t.Parallel()
	for want, dir := range map[string]string{
		"is empty":           folder(t),
		"no such file":       filepath.Join(t.TempDir(), "absent"),
		"000.json":           folder(t, `{"suite":`),
		"no steps":           folder(t, `{"suite":"s","cases":[{"id":"x"}]}`),
		"sparkles":           folder(t, `{"suite":"s","cases":[{"steps":[{"expect":{"sparkles":true}}]}]}`),
		"start with a slash": folder(t, `{"suite":"s","cases":[{"steps":[{"expect":{"has":[""]}}]}]}`),
		"expected.verdict":   folder(t, `{"payload":{},"expected":{"verdict":"maybe"}}`),
	} {
		_, err := conformance.Run(t.Context(), conformance.Config{URL: "http://127.0.0.1:0", Keys: anyKey, Cases: []string{dir}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestEverySubfolderIsTaken(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), "builtin:default")
	check(t, filepath.WalkDir(acstest.Shared(t, "acs", "vectors"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() != "vectors" {
			s.Cases = []string{path}
			if report := run(t, s.Config, "^[^b]"); with(report, conformance.Failed) != nil {
				t.Errorf("%s: %+v", path, with(report, conformance.Failed))
			}
		}
		return err
	}))
}
