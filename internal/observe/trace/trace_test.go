//go:build unix

package trace_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestProfileNeedsASink(t *testing.T) {
	serveHTTP(t, new(receiver))
	endpoint := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	for _, c := range []struct{ variable, value, file, want string }{
		{"OTEL_SERVICE_NAME", "any", "", "{true false}"},
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "", "", "{false false}"},
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "", filepath.Join(t.TempDir(), "ocsf"), "{false true}"},
		{"OTEL_SDK_DISABLED", "TRUE", "", "{false false}"},
		{"OTEL_TRACES_EXPORTER", "none", "", "{false false}"},
		{"OTEL_TRACES_EXPORTER", "console, otlp", "", "{true false}"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			hello := startWith(t, c.file, guardiantest.AllowAll).Session().Hello(func(h *acs.ClientHello) { h.Profiles = []string{acs.ProfileTrace} })
			equal(t, "trace_emission", fmt.Sprint(hello.Hello.Trace), c.want)
			equal(t, "accepted", slices.Contains(hello.Hello.Profiles, acs.ProfileTrace), strings.Contains(c.want, "true"))
			equal(t, "the collector is named", strings.Contains(hello.Envelope.String(), endpoint), false)
		})
	}
}

func TestBadSettingsAreNamedButNotQuoted(t *testing.T) {
	serveHTTP(t, new(receiver))
	for variable, value := range map[string]string{
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "ada:FAKE@127.0.0.1:4318",
		"OTEL_EXPORTER_OTLP_PROTOCOL":        "FAKE",
		"OTEL_EXPORTER_OTLP_HEADERS":         "Bearer FAKE",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, value)
			var said bytes.Buffer
			sinks, err := trace.Open(t.Context(), trace.Config{Getenv: os.Getenv, Log: slog.New(slog.NewTextHandler(&said, nil)), Dropped: func(string, int) {}})
			if fmt.Fprint(&said, err); !strings.Contains(said.String(), "OTEL_") || strings.Contains(said.String(), "FAKE") {
				t.Errorf("got %s", &said)
			}
			if err == nil {
				sinks.Close(t.Context())
			}
		})
	}
}

func TestSpansGoAsTheEnvironmentSays(t *testing.T) {
	t.Setenv("OTEL_SERVICE_NAME", "gate")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=red")
	overHTTP, overGRPC := new(receiver), new(receiver)
	for _, serve := range []func(){func() { serveHTTP(t, overHTTP) }, func() { serveGRPC(t, overGRPC) }} {
		serve()
		g := start(t, guardiantest.AllowAll)
		g.Open().Call("read", "{}")
		g.finish(t)
	}
	equal(t, "over HTTP", fmt.Sprintln(len(overHTTP.spans), overHTTP.service, overHTTP.header.Get("x-team")), "1 gate red\n")
	equal(t, "over gRPC", fmt.Sprintln(len(overGRPC.spans), overGRPC.service), "1 gate\n")
}

type withHeader string

func (traceparent withHeader) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("traceparent", string(traceparent))
	return http.DefaultTransport.RoundTrip(r)
}

func TestSpansContinueATrace(t *testing.T) {
	collector := new(receiver)
	serveHTTP(t, collector)
	g := start(t, guardiantest.AllowAll)
	server := httptest.NewServer(transport.Routes(g.Guardian.Guardian))
	defer server.Close()
	// None is sampled, which must not hide its step.
	parent := func(digit string) string {
		return "00-" + strings.Repeat(digit, 32) + "-" + strings.Repeat(digit, 16) + "-00"
	}
	s := g.Open().Via(guardiantest.Post(t, &http.Client{Transport: withHeader(parent("1"))}, server.URL))

	s.Metadata["traceparent"] = "garbage"
	s.Call("read", "{}")
	s.Metadata["traceparent"] = parent("2")
	s.Call("read", "{}")
	call := s.Method("protocols/MCP/tools/call", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "find", "_meta": {"traceparent": "`+parent("3")+`"}}}`)
	s.Method("protocols/MCP/tools/call", `{"jsonrpc": "2.0", "id": 1, "result": {"isError": true, "_meta": {"traceparent": "`+parent("4")+`"}}}`)
	s.Send(guardiantest.Set(s.CallEnvelope("read", "{}"), acs.Value{}, "params", "signature"))
	g.finish(t)

	var got []string
	for _, span := range collector.spans {
		got = append(got, fmt.Sprintf("%s %.1x", span.Name, span.ParentSpanId))
		if len(span.ParentSpanId) > 0 && span.TraceId[0] != span.ParentSpanId[0] {
			t.Errorf("%s is in the trace %x", span.Name, span.TraceId)
		}
	}
	equal(t, "parents", strings.Join(got, ", "), "gen_ai.tool.call 11, gen_ai.tool.call 22, gen_ai.tool.call 33, gen_ai.tool.result 44, guardian.rejected_request ")
	hasAll(t, attributes(collector.spans[3].Attributes), "gen_ai.tool.name=find acs.exit_status=failure acs.request_id_ref="+call.RequestID)
}

func TestFailuresAndRejections(t *testing.T) {
	collector := new(receiver)
	serveHTTP(t, collector)
	late := false
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) {
		c.Observers = []observe.Observer{func(e *observe.Event) {
			if late {
				e.Took += guardian.Timeout
			}
		}}
	})
	s := g.Open()
	call := s.CallEnvelope("read", "{}")
	s.Send(call)

	// These must not be reported under their ids.
	s.Send(call).WantRefusal(acs.CodeReplayDetected, "")
	s.Send(guardiantest.Set(call, acs.Quote("1"), "id")).WantRefusal(acs.CodeSignatureInvalid, "")
	s.Send(s.Sign(guardiantest.Set(call, acs.Quote("2020-01-01T00:00:00Z"), "params", "timestamp"))).WantRefusal(acs.CodeTimestampOutOfWindow, "")
	s.Step(acs.ToolCallRequest, "{}").WantRefusal(acs.CodeInvalidParams, "")
	g.Raw([]byte("{"))

	s.Step(acs.AgBOMSnapshot, "{}").WantRefusal(acs.CodeCapabilityNotNegotiated, "")
	late = true
	s.Call("read", "{}")
	late, _ = false, g.Store.Close()
	s.Call("read", "{}").Want(acs.Deny, "not_recorded")
	events := g.finish(t)

	var got []string
	for _, span := range collector.spans {
		line := fmt.Sprint(span.Name, " ", attributes(span.Attributes)["guardian.refusal.code"], " ", strings.Contains(span.String(), s.ID))
		for _, event := range span.Events {
			a := attributes(event.Attributes)
			line += " " + event.Name + ":" + a["acs.decision"] + a["acs.failure.class"]
		}
		got = append(got, line)
	}
	equal(t, "spans", strings.Join(got[1:], "\n"), `guardian.rejected_request -32005 false
guardian.rejected_request -32004 false
guardian.rejected_request -32006 false
guardian.rejected_request -32602 false
guardian.rejected_request -32700 false
guardian.rejected_request -32003 true acs.decision.failure:guardian_error
gen_ai.tool.call  true acs.decision:allow acs.decision.failure:timeout
gen_ai.tool.call  true acs.decision:deny acs.decision.failure:guardian_error`)
	for _, event := range events[2:7] {
		equal(t, "a rejection", fmt.Sprintln(event.Get("status"), strings.Contains(event.String(), s.ID)), "\"Failure\" false\n")
	}
	equal(t, "a late allow", events[9].Get("finding_info", "types").String()+events[9].Get("unmapped", "acs", "failure", "class").Text(),
		`["late_decision_fail_closed"]timeout`)
}

func TestNothingSecretIsReported(t *testing.T) {
	collector := new(receiver)
	serveHTTP(t, collector)
	token := "ghp_" + strings.Repeat("FAKE1234", 5)[:36]
	for _, masks := range [][]redact.Mask{nil, {must(redact.ParseMask("to")), must(redact.ParseMask("/duration_ms"))}} {
		g := start(t, guardiantest.AllowAll, func(c *guardian.Config) { c.Retain, c.Mask = redact.RetainFull, masks })
		s := g.Session()
		s.ID, s.AgentID, s.Metadata = token, token, map[string]any{"turn_id": token, "user_context": map[string]any{"user_id": token}}
		s.Open().Call(token, `{"password": "FAKE", "note": "FAKE", "url": "https://ada:FAKE-1x9@a.example/FAKE"}`).Want(acs.Allow)
		s.Step(acs.UserMessage, `{"content": [{"type": "text", "value": "FAKE", "provenance": {"provenance_id": "p", "origin": "system", "source_id": "`+token+`"}}]}`)
		s.Method("steps/"+token, "{}")
		if masks != nil {
			s.Call("mail", `{"to": "FAKE@a.example"}`).Want(acs.Allow)
			s.Step(acs.ToolCallResult, `{"tool": {"name": "mail"}, "exit_status": "success", "outputs": [], "duration_ms": 7}`).Want(acs.Allow)
		}
		reported := fmt.Sprint(g.finish(t), collector.spans)
		if strings.Contains(strings.ToUpper(reported), "FAKE") || !strings.Contains(reported, "[REDACTED]") {
			t.Errorf("got %s", reported)
		}
	}
	last := collector.spans[len(collector.spans)-1]
	hasAll(t, attributes(last.Attributes), "gen_ai.tool.name=mail acs.exit_status=success acs.duration_ms=[REDACTED]")
}

func TestStuckSinksLoseReportsAndNothingElse(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "1")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")
	serveHTTP(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	defer must(os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)).Close() // and never read

	var last *observe.Event
	g := startWith(t, pipe, guardiantest.AllowAll, func(c *guardian.Config) { c.Observers = []observe.Observer{func(e *observe.Event) { last = e }} })
	s := g.Open()
	s.Call("read", "{}")
	const flood = 10_000 // more than a queue holds
	for range flood {
		g.sinks.Observe(last)
	}
	s.Call("read", "{}").Want(acs.Allow)
	s.Call("forbidden", "{}").Want(acs.Deny, "forbidden")
	for sink, dropped := range g.dropped {
		if n := dropped.Load(); n == 0 || n >= flood {
			t.Errorf("%s dropped %d", sink, n)
		}
	}
}

func TestSpansThatACollectorRefusesAreCounted(t *testing.T) {
	serveHTTP(t, http.NotFoundHandler())
	g := start(t, guardiantest.AllowAll)
	s := g.Open()
	s.Call("read", "{}").Want(acs.Allow)
	s.Call("read", "{}").Want(acs.Allow)
	equal(t, "events", len(g.finish(t)), 4)
	equal(t, "dropped", fmt.Sprint(g.dropped["otlp"].Load(), g.dropped["ocsf"].Load()), "2 0")
}

func TestRefusalsCannotCrowdOutSteps(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	began := time.Now()
	for g.dropped["ocsf"].Load() == 0 && time.Since(began) < time.Minute {
		g.Handle(t.Context(), []byte("{"))
	}
	g.Open().Call("read", "{}")
	events := g.finish(t)
	equal(t, "few refusals were reported", len(events) < 2000, true)
	equal(t, "the last event", events[len(events)-1].Get("unmapped", "acs", "decision").Text(), "allow")
}
