package acs_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestParseRequest(t *testing.T) {
	envelope := value(fullEnvelope)
	got := must(acs.ParseRequest(envelope))
	got.Time = got.Time.UTC()
	want := acs.Request{
		Envelope: envelope, Params: envelope.Get("params"), Metadata: envelope.Get("params", "metadata"), Payload: value("{}"),
		ID: value("1"), Method: "steps/sessionStart", Version: "0.1.0", RequestID: requestID, Nonce: "0123456789abcdef",
		Timestamp: "2026-03-01T12:00:00.5+01:00", Time: time.Date(2026, 3, 1, 11, 0, 0, 5e8, time.UTC),
		AgentID: "coder", SessionID: sessionID, KeyID: "k1",
	}
	if *got != want {
		t.Errorf("got %+v\nwant %+v", *got, want)
	}
}

func TestParseRequestRefuses(t *testing.T) {
	for _, tt := range []struct{ pointer, to, want string }{
		{"", `[]`, "envelope must be an object"},
		{"/id", ``, "envelope/id is required"},
		{"/id", `null`, "envelope/id must be a string or a number"},
		{"/jsonrpc", `"hunter2"`, "envelope/jsonrpc must be 2.0"},
		{"/method", `"hunter2"`, "envelope/method must be a name in an ACS namespace"},
		{"/Method", `"hunter2"`, "envelope/Method is not one of"},
		{"/result", `{}`, "envelope/result is not one of"},
		{"/" + strings.Repeat("é", 999), `1`, "envelope/" + strings.Repeat("é", 80) + " is not one of"},
		{"/params/request_id", `"hunter2"`, "envelope/params/request_id must be a UUID"},
		{"/params/timestamp", `"2026-03-01T12:00:00"`, "envelope/params/timestamp must be an RFC 3339 time"},
		{"/params/metadata", `{"agent_id":"a","Session_ID":"hunter2"}`, "envelope/params/metadata/session_id is required"},
		{"/params/metadata/session_id", `"hunter2\u0000"`, "session_id must be 1 to 256 bytes of printable text"},
		{"/params/metadata/session_id", `"` + strings.Repeat("é", 129) + `"`, "session_id must be 1 to 256 bytes"},
		{"/params/metadata/user_context/roles", `["a",{"hunter2":1}]`, "user_context/roles/1 must be a string"},
	} {
		_, err := acs.ParseRequest(set(value(fullEnvelope), tt.pointer, value(tt.to)))
		wantRefusal(t, err, acs.CodeInvalidRequest, tt.want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v quotes a value", err)
		}
	}
}

func TestHello(t *testing.T) {
	got, err := request(acs.MethodHello, value(fullHello)).Hello()
	want := acs.ClientHello{
		Versions: []string{"0.1.0"}, Methods: []string{"steps/toolCallRequest"}, Transports: []string{"http"}, ProvenanceProducer: "none",
		WrappedProtocols: []acs.WrappedProtocol{{Protocol: "MCP", Version: "2025-06-18"}}, Profiles: []string{acs.ProfileCore},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = request(acs.MethodHello, value("{}")).Hello()
	wantRefusal(t, err, acs.CodeInvalidRequest, "ClientHello/acs_versions_supported is required")
}

func TestCompatible(t *testing.T) {
	for version, want := range map[string]bool{"0.1.0": true, "0.1.15": true, "0.1": false, "0.1.": false, "0.1.x": false, "0.10.0": false, "1.1.0": false} {
		if acs.Compatible(version) != want {
			t.Errorf("%s: want %v", version, want)
		}
	}
}

func TestPing(t *testing.T) {
	now := time.Date(2026, 3, 1, 13, 0, 0, 0, time.FixedZone("", 3600))
	for _, payload := range []acs.Value{value(`{}`), value(`{"echo":"hi"}`)} {
		req := request(acs.MethodPing, payload)
		answer := must(key.Sign(must(acs.Respond(req.ID, must(req.Ping(now)))), sessionID))
		acstest.CheckAnswer(t, answer.Bytes())
		want := value(`{"type":"final","acs_version":"0.1.0","request_id":"`+requestID+`","decision":"allow"}`).
			With("payload", value(`{"status":"ok","server_timestamp":"2026-03-01T12:00:00.000Z"}`).With("echo", payload.Get("echo")))
		if got := answer.Get("result").With("signature", acs.Value{}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	_, err := request(acs.MethodPing, value(`{"echo":1}`)).Ping(now)
	wantRefusal(t, err, acs.CodeInvalidParams, "payload/echo")
}

func TestRespondWithARefusal(t *testing.T) {
	for id, wantID := range map[string]string{`"a"`: `"a"`, `1.5`: `1.5`, ``: `null`, `{}`: `null`, `true`: `null`} {
		got := must(acs.Respond(value(id), acs.Errorf(acs.CodeReplayDetected, "replay_detected", "sent %d times", 2)))
		acstest.CheckAnswer(t, got.Bytes())
		want := value(`{"jsonrpc":"2.0","id":` + wantID + `,
			"error":{"code":-32005,"message":"REPLAY_DETECTED","data":{"reason":"replay_detected","message":"sent 2 times"}}}`)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAResultIsWrittenAsItsTagsSay(t *testing.T) {
	results := rapid.MakeCustom[acs.Result](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[acs.Value](): rapid.Map(anyModel, fromModel).AsAny(),
		reflect.TypeFor[int64]():     rapid.Int64Range(-1, 1<<40).AsAny(),
	}})
	rapid.Check(t, func(t *rapid.T) {
		result := results.Draw(t, "result")
		if rapid.Bool().Draw(t, "bare") {
			result.Payload, result.PolicyData = acs.Value{}, acs.Value{}
		}
		if got, want := must(acs.Respond(value("1"), result)).Get("result"), must(acs.Marshal(result)); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
	if _, err := acs.Respond(value("1"), acs.Result{Reasoning: "\xff"}); err == nil {
		t.Error("text that is not UTF-8 was written")
	}
}
