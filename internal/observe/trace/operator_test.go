//go:build unix

package trace_test

import (
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestAnActThatTheServerRecordsItselfIsReportedOnce(t *testing.T) {
	collector := new(receiver)
	serveHTTP(t, collector)
	g := start(t, guardiantest.AllowAll)
	sessions := session.New(session.Config{Store: g.Store, Observer: g.sinks.Observe})
	pin := auditchain.Receipt{Method: "pins/approve", Approver: "ann", Target: "notes", Tool: "read"}
	for _, err := range []error{
		sessions.Note(t.Context(), pin),
		g.sinks.ReportOperators(t.Context(), g.Store, session.Operators),
		g.sinks.ReportOperators(t.Context(), g.Store, session.Operators),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	events := g.finish(t)
	if len(events) != 1 || len(collector.spans) != 1 {
		t.Fatalf("got %d events and %d spans, want one of each", len(events), len(collector.spans))
	}
	equal(t, "actor", events[0].Get("actor", "user", "name").Text(), "ann")
	equal(t, "entity", events[0].Get("entity").String(), `{"name":"notes","type":"pins"}`)
	span := collector.spans[0]
	equal(t, "span", span.Name, "guardian.operator_action")
	equal(t, "status", span.Status.GetCode(), otlp.Status_STATUS_CODE_UNSET)
	hasAll(t, attributes(span.Attributes), "guardian.operator.action=pins/approve guardian.tool=read")
}
