package acs_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

// A reply is how a stand-in Guardian answers a request that it has verified.
type reply func(w http.ResponseWriter, req *acs.Request)

func serve(reply reply) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req := must(acs.ParseRequest(must(acs.Parse(must(io.ReadAll(r.Body))))))
		if key.Verify(req.Envelope, req.SessionID) == nil && r.Header.Get("Content-Type") == "application/json" {
			reply(w, req)
		}
	}))
}

func write(w http.ResponseWriter, body string) {
	_, _ = io.WriteString(w, body) // the client may have hung up
}

// good returns the unsigned answer that lets req through.
func good(req *acs.Request) acs.Value {
	if req.Method != acs.MethodHello {
		return must(acs.Respond(req.ID, req.Result(acs.Allow)))
	}
	return must(acs.Respond(req.ID, acs.ServerHello{
		Version: acs.Version, Transport: "http", OnDecisionFailure: "proceed",
		Timeout: acs.TimeoutConfig{DefaultMS: 60_000, PerMethodMS: map[string]int64{"steps/turnEnd": 1}},
	}))
}

func signed(req *acs.Request) string { return must(key.Sign(good(req), req.SessionID)).String() }

// edited signs the good answer after changes, given as pairs of pointer and JSON.
func edited(changes ...string) reply {
	return func(w http.ResponseWriter, req *acs.Request) {
		answer := good(req)
		for change := range slices.Chunk(changes, 2) {
			answer = set(answer, change[0], value(change[1]))
		}
		write(w, must(key.Sign(answer, req.SessionID)).String())
	}
}

func deciding(decision acs.Decision, member, details string) reply {
	return edited("/result/decision", acs.Quote(string(decision)).String(), "/result/reasoning", `"why"`, "/result/"+member, details)
}

func modifying(modifications string) reply {
	return deciding(acs.Modify, "modifications", modifications)
}

func newClient(t *testing.T, reply reply) *acs.Client {
	server := serve(reply)
	t.Cleanup(server.Close)
	return &acs.Client{URL: server.URL, Key: key, AgentID: "coder"}
}

// open returns a session whose steps get the reply.
func open(t *testing.T, reply reply) *acs.Session {
	client := newClient(t, func(w http.ResponseWriter, req *acs.Request) {
		if req.Method == acs.MethodHello {
			write(w, signed(req))
		} else {
			reply(w, req)
		}
	})
	return must(client.Open(t.Context(), sessionID, acs.ClientHello{}))
}

var listing = acs.ToolCall("Bash", map[string]any{"command": "ls"})

const (
	askDetails   = `{"approver":{"type":"human","id":"ada"},"question":"Run it?","timeout_seconds":60,"timeout_disposition":"deny"}`
	deferDetails = `{"reason":"low_confidence","resolution_method":"timeout","resolution_timeout_ms":0,"timeout_decision":"deny"}`
)

func TestClientSendsValidRequests(t *testing.T) {
	requests := make(chan *acs.Request, 3)
	client := newClient(t, func(w http.ResponseWriter, req *acs.Request) {
		requests <- req
		write(w, signed(req))
	})
	client.Metadata = map[string]any{"platform": "cli", "turn_id": "t1"}
	client.Now = func() time.Time { return time.Unix(0, 0) }
	session := must(client.Open(t.Context(), "", acs.ClientHello{}))
	m := acs.Message{Method: "steps/toolCallRequest", Payload: listing, RequestID: requestID, Metadata: map[string]any{"turn_id": "t2", "session_id": "other"}}
	must(session.Send(t.Context(), m))
	must(session.Send(t.Context(), m))

	hello, step, again := <-requests, <-requests, <-requests
	if offer := must(hello.Hello()); len(offer.Methods) != len(acs.Hooks())-len([]acs.Hook{acs.AgBOMSnapshot, acs.AgBOMChanged}) || offer.Profiles[0] != acs.ProfileCore {
		t.Errorf("offered %+v", offer)
	}
	want := value(`{"agent_id":"coder","platform":"cli","turn_id":"t2","session_id":"` + session.ID + `"}`)
	if step.Metadata != want || step.RequestID != requestID || step.Timestamp != "1970-01-01T00:00:00.000Z" || step.ID == again.ID {
		t.Errorf("sent %s\nthen %s", step.Envelope, again.Envelope)
	}
	for schema, doc := range map[string]acs.Value{
		"request-envelope.json": step.Envelope, "hooks/tool-call-request.json": step.Payload, "handshake.json#/$defs/ClientHello": hello.Payload,
	} {
		t.Run(schema, func(t *testing.T) {
			if err := acstest.Validate(t, schema, doc.Bytes()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestClientReadsEachDecision(t *testing.T) {
	for _, tt := range []struct {
		decision              acs.Decision
		member, details, want string
	}{
		{acs.Allow, "chain_hash", hash, ""},
		{acs.Deny, "policy_references", `[{"policy_id":"p","policy_version":"1","rule_id":"r"}]`, ""},
		{acs.Ask, "ask_details", askDetails, ""},
		{acs.Defer, "defer_details", deferDetails, ""},
		{acs.Modify, "modifications", `{"modified_content":""}`, ""},
		{acs.Modify, "modifications", `{"parameter_overrides":{"a":null},"redactions":[{"path":"/arguments/ab","replacement":""}]}`, ""},
		{acs.Modify, "modifications", `{"redactions":[{"path":"/a~1b"}]}`, `{"redactions":[{"path":"/a~1b","replacement":"[REDACTED]"}]}`},
	} {
		result, err := open(t, deciding(tt.decision, tt.member, tt.details)).Step(t.Context(), acs.ToolCallRequest, listing)
		answer := must(acs.Respond(value("1"), result))
		if err != nil || result.Decision != tt.decision || answer.Get("result", tt.member) != value(cmp.Or(tt.want, tt.details)) {
			t.Errorf("%s: got %s, %v", tt.details, answer, err)
		}
		acstest.CheckAnswer(t, answer.Bytes())
	}
}

// wantDenial checks that a step failed closed, in words that are the client's own.
func wantDenial(t *testing.T, result acs.Result, err error, cause string) {
	t.Helper()
	want := acs.Result{Decision: acs.Deny, Reasoning: "The Guardian gave no usable decision.", ReasonCodes: []string{"decision_failure"}}
	if err == nil || !strings.Contains(err.Error(), cause) || !reflect.DeepEqual(result, want) {
		t.Errorf("got %+v, %v; want a denial for %q", result, err, cause)
	}
}

func TestClientFailsClosed(t *testing.T) {
	raw := func(body func(*acs.Request) string) reply {
		return func(w http.ResponseWriter, req *acs.Request) { write(w, body(req)) }
	}
	signedBy := func(id, secret, session string) reply {
		return raw(func(req *acs.Request) string {
			return must(must(acs.NewHMACKey(id, []byte(secret))).Sign(good(req), session)).String()
		})
	}
	status := func(code int) reply {
		elsewhere := newClient(t, func(http.ResponseWriter, *acs.Request) { t.Error("followed a redirect") })
		return func(w http.ResponseWriter, req *acs.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(code)
			write(w, signed(req))
		}
	}
	asking := func(pointer, to string) reply {
		return deciding(acs.Ask, "ask_details", set(value(askDetails), pointer, value(to)).String())
	}
	for name, tt := range map[string]struct {
		reply reply
		cause string
	}{
		"unsigned":        {raw(func(req *acs.Request) string { return good(req).String() }), "no signature"},
		"another secret":  {signedBy("k1", secret+"2", sessionID), "does not match"},
		"another key id":  {signedBy("k2", secret, sessionID), "must name the key"},
		"another session": {signedBy("k1", secret, requestID), "does not match"},
		"altered":         {raw(func(req *acs.Request) string { return strings.Replace(signed(req), "allow", "deny", 1) }), "does not match"},
		"reflected":       {raw(func(req *acs.Request) string { return req.Envelope.String() }), "not a JSON-RPC result"},

		"another id":         {edited("/id", `"other"`), "another request"},
		"no id":              {edited("/id", ``), "another request"},
		"another request_id": {edited("/result/request_id", `"`+requestID+`"`), "another request_id"},
		"old refusal":        {edited("", `{"jsonrpc":"2.0","id":"other","error":{"code":-32005,"message":""}}`), "another request"},

		"empty":           {raw(func(*acs.Request) string { return "" }), "not strict JSON"},
		"cut short":       {raw(func(req *acs.Request) string { return signed(req)[:99] }), "not strict JSON"},
		"repeated member": {raw(func(req *acs.Request) string { return `{"result":{},` + signed(req)[1:] }), "not strict JSON"},
		"a batch":         {raw(func(req *acs.Request) string { return "[" + signed(req) + "]" }), "no signature"},
		"oversized":       {raw(func(req *acs.Request) string { return signed(req) + strings.Repeat(" ", acs.MaxAnswer) }), "larger than"},
		"hung up":         {func(http.ResponseWriter, *acs.Request) { panic(http.ErrAbortHandler) }, "Post"},
		"redirected":      {status(http.StatusTemporaryRedirect), "HTTP 307"},
		"server error":    {status(http.StatusInternalServerError), "HTTP 500"},

		"JSON-RPC 1.0":     {edited("/jsonrpc", `"1.0"`), "unusable answer"},
		"extra member":     {edited("/method", `"x"`), "not a JSON-RPC result"},
		"wrong type":       {edited("/result/reason_codes", `"x"`), "unusable answer"},
		"not final":        {edited("/result/type", `"partial"`), "not a final result"},
		"another version":  {edited("/result/acs_version", `"0.2.0"`), "not a final result"},
		"unknown decision": {edited("/result/decision", `"ALLOW"`), "decision is unknown"},
		"no decision":      {edited("/result/decision", ``, "/result/Decision", `"allow"`), "decision is unknown"},

		"ask without details":   {asking("", ``), "ask_details is required"},
		"ask without approver":  {asking("/approver", ``), "approver is required"},
		"ask with odd timeout":  {asking("/timeout_disposition", `"proceed"`), "must be allow or deny"},
		"defer without details": {deciding(acs.Defer, "defer_details", `{}`), "is required"},
		"defer that would allow": {
			deciding(acs.Defer, "defer_details", strings.Replace(deferDetails, "deny", "allow", 1)), "must be deny or ask",
		},

		"no modifications":    {modifying(``), "modifications is required"},
		"empty modifications": {modifying(`{"redactions":[]}`), "either"},
		"content and edits":   {modifying(`{"modified_content":"","parameter_overrides":{"a":1}}`), "either"},
		"no path":             {modifying(`{"redactions":[{}]}`), "path is required"},
		"not a pointer":       {modifying(`{"redactions":[{"path":"command"}]}`), "must be a JSON pointer"},
		"same target":         {modifying(`{"parameter_overrides":{"a/b":1},"redactions":[{"path":"/a~1b"}]}`), "overlap"},
		"target inside":       {modifying(`{"parameter_overrides":{"a":1},"redactions":[{"path":"/arguments/a/value"}]}`), "overlap"},
		"target outside":      {modifying(`{"parameter_overrides":{"a":1},"redactions":[{"path":"/params"}]}`), "overlap"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := open(t, tt.reply).Step(t.Context(), acs.ToolCallRequest, listing)
			wantDenial(t, result, err, tt.cause)
			if _, ok := errors.AsType[*acs.Error](err); ok {
				t.Errorf("%v passes for a refusal", err)
			}
		})
	}
}

func TestClientStopsWaiting(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	session := open(t, func(w http.ResponseWriter, req *acs.Request) {
		select {
		case <-release:
		case <-time.After(10 * time.Second):
			write(w, signed(req))
		}
	})
	result, err := session.Step(t.Context(), acs.TurnEnd, map[string]any{})
	wantDenial(t, result, err, context.DeadlineExceeded.Error())

	session.Hello.Timeout.DefaultMS = 1
	result, err = session.Step(t.Context(), acs.ToolCallRequest, listing)
	wantDenial(t, result, err, context.DeadlineExceeded.Error())
}

func TestClientReturnsRefusals(t *testing.T) {
	want := acs.Errorf(acs.CodeTimestampOutOfWindow, "stale", "check the clock")
	want.Data.SkewWindowMS = 300_000
	for cause, status := range map[string]int{"TIMESTAMP": http.StatusOK, "unverified refusal": http.StatusBadRequest} {
		result, err := open(t, func(w http.ResponseWriter, req *acs.Request) {
			answer := must(acs.Respond(req.ID, want))
			if status == http.StatusOK {
				answer = must(key.Sign(answer, req.SessionID))
			}
			w.WriteHeader(status)
			write(w, answer.String())
		}).Step(t.Context(), acs.ToolCallRequest, listing)
		wantDenial(t, result, err, cause)
		if got, _ := errors.AsType[*acs.Error](err); !reflect.DeepEqual(got, want) || !strings.HasPrefix(err.Error(), cause) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestClientDeniesWhatItCannotSend(t *testing.T) {
	session := open(t, func(http.ResponseWriter, *acs.Request) { t.Error("it was sent") })
	for cause, payload := range map[string]any{"must be an object": nil, "does not fit a double": map[string]int64{"n": 1<<53 + 1}} {
		result, err := session.Step(t.Context(), acs.ToolCallRequest, payload)
		wantDenial(t, result, err, cause)
	}
}

func TestOpenFails(t *testing.T) {
	unsigned := func(w http.ResponseWriter, req *acs.Request) { write(w, good(req).String()) }
	for _, tt := range []struct {
		client *acs.Client
		cause  string
	}{
		{&acs.Client{URL: "guardian/acs", Key: key}, "must start with http"},
		{&acs.Client{URL: newClient(t, edited()).URL}, "no key"},
		{newClient(t, unsigned), "no signature"},
		{newClient(t, edited("/id", `1`)), "another request"},
		{newClient(t, edited("/result/methods_evaluated", `1`)), "handshake"},
		{newClient(t, edited("/result/negotiated_version", `"0.2.0"`)), "not a ServerHello"},
		{newClient(t, edited("/result/selected_transport", `"stdio"`)), "not a ServerHello"},
		{newClient(t, edited("/result/timeout_config", ``)), "not a ServerHello"},
	} {
		if session, err := tt.client.Open(t.Context(), "", acs.ClientHello{}); session != nil || err == nil || !strings.Contains(err.Error(), tt.cause) {
			t.Errorf("got %v, %v; want %q", session, err, tt.cause)
		}
	}
}

func TestSessionIsSafeForConcurrentUse(t *testing.T) {
	session := open(t, edited())
	var steps sync.WaitGroup
	for range 16 {
		steps.Go(func() {
			if result, err := session.Step(t.Context(), acs.ToolCallRequest, listing); result.Decision != acs.Allow {
				t.Error(err)
			}
		})
	}
	steps.Wait()
}
