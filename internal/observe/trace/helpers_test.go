//go:build unix

package trace_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// OpenTelemetry reads the process's environment, so these tests start from a
// clean one, and are not parallel.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A receiver is an OTLP collector, over HTTP or gRPC.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	mu      sync.Mutex
	spans   []*otlp.Span
	service string
	header  http.Header
}

func (r *receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		r.service = attributes(resource.Resource.Attributes)["service.name"]
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return new(collector.ExportTraceServiceResponse), nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var export collector.ExportTraceServiceRequest
	if request.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.header = request.Header
	_, _ = r.Export(request.Context(), &export)
}

func serveHTTP(t *testing.T, handler http.Handler) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
}

func serveGRPC(t *testing.T, r *receiver) {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
}

// attributes returns each as text, and a list as [a|b].
func attributes(list []*common.KeyValue) map[string]string {
	all := map[string]string{}
	for _, attribute := range list {
		switch v := attribute.Value.Value.(type) {
		case *common.AnyValue_ArrayValue:
			var texts []string
			for _, element := range v.ArrayValue.GetValues() {
				texts = append(texts, element.GetStringValue())
			}
			all[attribute.Key] = "[" + strings.Join(texts, "|") + "]"
		case *common.AnyValue_IntValue:
			all[attribute.Key] = fmt.Sprint(v.IntValue)
		case *common.AnyValue_BoolValue:
			all[attribute.Key] = fmt.Sprint(v.BoolValue)
		default:
			all[attribute.Key] = attribute.Value.GetStringValue()
		}
	}
	return all
}

// A rig is a Guardian that reports to an OCSF file, and to whatever collector
// the environment names.
type rig struct {
	*guardiantest.Guardian
	sinks   *trace.Sinks
	file    string
	dropped map[string]*atomic.Int64
}

func start(t *testing.T, policy string, changes ...func(*guardian.Config)) *rig {
	return startWith(t, filepath.Join(t.TempDir(), "ocsf.jsonl"), policy, changes...)
}

func startWith(t *testing.T, file, policy string, changes ...func(*guardian.Config)) *rig {
	r := &rig{file: file, dropped: map[string]*atomic.Int64{"otlp": {}, "ocsf": {}}}
	r.sinks = must(trace.Open(t.Context(), trace.Config{
		Getenv: os.Getenv, OCSFFile: file, Log: slog.New(slog.DiscardHandler),
		Dropped: func(sink string, n int) { r.dropped[sink].Add(int64(n)) },
	}))
	t.Cleanup(func() { r.sinks.Close(t.Context()) }) // which has ended, so it does not wait
	r.Guardian = guardiantest.Start(t, guardiantest.SQLite(t), policy, append(changes, func(c *guardian.Config) {
		c.Observers, c.Trace = append(c.Observers, r.sinks.Observe), r.sinks.Emission()
	})...)
	return r
}

// finish flushes the sinks, and returns the OCSF events.
func (r *rig) finish(t *testing.T) (events []acs.Value) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	r.sinks.Close(ctx)
	for line := range strings.Lines(string(must(os.ReadFile(r.file)))) {
		events = append(events, guardiantest.JSON(line))
		isComplete(t, events[len(events)-1])
	}
	return events
}
