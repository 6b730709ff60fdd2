package trace

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/guardian/guardian/internal/redact"
)

// otlpProtocol returns how spans are to be sent, or "" if they are not.
func otlpProtocol(getenv func(string) string) (string, error) {
	setting := func(suffix string) (name, value string) {
		name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
		if strings.TrimSpace(getenv(name)) == "" {
			name = "OTEL_EXPORTER_OTLP_" + suffix
		}
		return name, strings.TrimSpace(getenv(name))
	}
	exporters := strings.Fields(strings.ToLower(strings.ReplaceAll(getenv("OTEL_TRACES_EXPORTER"), ",", " ")))
	unwanted := len(exporters) > 0 && !slices.Contains(exporters, "otlp")
	name, endpoint := setting("ENDPOINT")
	if endpoint == "" || unwanted || strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true") {
		return "", nil
	}
	// The exporter would ignore a bad endpoint, and send to an address of its own choice.
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("%s must be a URL that starts with http:// or https://, such as http://127.0.0.1:4318", name)
	}
	name, protocol := setting("PROTOCOL")
	protocol = cmp.Or(strings.ToLower(protocol), protocols[0])
	if !slices.Contains(protocols, protocol) {
		return "", fmt.Errorf("%s must be one of %s", name, strings.Join(protocols, ", "))
	}
	return protocol, nil
}

var protocols = []string{"http/protobuf", "http/json", "grpc"}

// An exporter counts the spans that the collector did not take.
type exporter struct {
	sdk.SpanExporter
	drops *dropCounter
}

func newExporter(ctx context.Context, protocol string, drops *dropCounter) (exporter, error) {
	log := drops.config.Log
	otel.SetLogger(logr.FromSlogHandler(log.Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		log.Warn("OpenTelemetry", "cause", redact.Long(err.Error()))
	}))

	if protocol == "grpc" {
		otlp, err := otlptracegrpc.New(ctx)
		return exporter{otlp, drops}, err
	}
	otlp, err := otlptracehttp.New(ctx)
	return exporter{otlp, drops}, err
}

func (e exporter) ExportSpans(ctx context.Context, batch []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, batch); err != nil {
		e.drops.add(len(batch), err)
	}
	return nil
}
