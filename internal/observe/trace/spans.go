package trace

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// A spanSink makes a span of each report.
type spanSink struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

func openSpans(ctx context.Context, protocol string, config Config, drops *dropCounter) (*spanSink, error) {
	exporter, err := newExporter(ctx, protocol, drops)
	if err != nil {
		return nil, err
	}
	// It fails only for a variable that is partly wrong, and the provider logs that.
	service, _ := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "guardian")), resource.WithFromEnv())
	options := []sdk.TracerProviderOption{
		sdk.WithResource(service),
		// Waiting here fills our own queue, where drops are counted.
		sdk.WithBatcher(exporter, sdk.WithBlocking()),
	}
	if config.Getenv("OTEL_TRACES_SAMPLER") == "" {
		// By the usual default, an agent could hide a step by calling it unsampled.
		options = append(options, sdk.WithSampler(sdk.AlwaysSample()))
	}
	provider := sdk.NewTracerProvider(options...)
	return &spanSink{provider, provider.Tracer("github.com/guardian/guardian")}, nil
}

func (s *spanSink) write(r *report) error {
	name, end := "guardian.rejected_request", trace.WithTimestamp(r.Start.Add(r.Took))
	if r.step != nil {
		name = mappings[r.step.Hook].span
	} else if r.byOperator() {
		name = "guardian.operator_action"
	}
	_, span := s.tracer.Start(r.parent(), name,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(r.Start), r.facts().attributes())
	if r.step != nil {
		span.AddEvent("acs.decision", end, r.decision().attributes())
	}
	failure := r.failure()
	if failure != nil {
		span.AddEvent("acs.decision.failure", end, failure.attributes())
	}
	// A denial is a normal answer, so it is no error.
	if failure != nil || r.step == nil && !r.byOperator() {
		span.SetStatus(codes.Error, "")
	}
	span.End(end)
	return nil
}

func (s *spanSink) close(ctx context.Context) error { return s.provider.Shutdown(ctx) }

// parent returns the trace that a request continues: that of the first valid
// traceparent, from the nearest to the step outwards. Only an authentic request
// may add to a trace. The tracestate is left behind, since it may hold anything.
func (r *report) parent() context.Context {
	ctx := context.Background()
	if !r.identified {
		return ctx
	}
	payload := r.Request.Payload
	for _, traceparent := range []string{
		payload.Get("params", "_meta", "traceparent").Text(),
		payload.Get("result", "_meta", "traceparent").Text(),
		r.Request.Metadata.Get("traceparent").Text(),
		r.Traceparent,
	} {
		found := propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent})
		if trace.SpanContextFromContext(found).IsValid() {
			return found
		}
	}
	return ctx
}

func (f facts) attributes() trace.SpanStartEventOption {
	attributes := make([]attribute.KeyValue, 0, len(f))
	for _, name := range slices.Sorted(maps.Keys(f)) {
		switch v := f[name].(type) {
		case string:
			attributes = append(attributes, attribute.String(name, v))
		case []string:
			attributes = append(attributes, attribute.StringSlice(name, v))
		case int64:
			attributes = append(attributes, attribute.Int64(name, v))
		case bool:
			attributes = append(attributes, attribute.Bool(name, v))
		}
	}
	return trace.WithAttributes(attributes...)
}
