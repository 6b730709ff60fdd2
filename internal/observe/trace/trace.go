// Package trace reports steps and their decisions as the acs-trace profile says:
// as OpenTelemetry spans, and as OCSF events.
//
// Reports say what kind of step it was and what was decided. They hold none of
// its content, and every string in them is masked. Each sink works from a
// bounded queue of its own, so one that is slow or dead only loses reports.
package trace

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/pkg/acs"
)

// A Config says where reports go.
type Config struct {
	// Getenv reads the OTEL_* variables that say whether and how to send spans.
	// OpenTelemetry reads the rest from the process's environment.
	Getenv   func(string) string
	OCSFFile string // It is "" for none.
	Log      *slog.Logger
	// Dropped counts reports that a sink has lost. It is called with 0 at the start.
	Dropped func(sink string, n int)
}

// Sinks are the places that reports go to. There may be none.
type Sinks struct {
	spans  *spanSink
	file   *fileSink
	queues []*queue
	// Anyone can cause a refusal, and must not crowd steps out of the queues.
	refusals *rate.Limiter
}

// Open starts the sinks that config names. The caller closes them.
func Open(ctx context.Context, config Config) (*Sinks, error) {
	s := &Sinks{refusals: rate.NewLimiter(20, 200)}
	protocol, err := otlpProtocol(config.Getenv)
	if err != nil {
		return nil, err
	}
	if config.OCSFFile != "" {
		s.file = &fileSink{path: config.OCSFFile}
		if err := s.file.reopen(); err != nil {
			return nil, err
		}
		s.queues = append(s.queues, startQueue(s.file, newDropCounter("ocsf", config)))
	}
	if protocol != "" {
		drops := newDropCounter("otlp", config)
		s.spans, err = openSpans(ctx, protocol, config, drops)
		if err != nil {
			s.Close(ctx)
			return nil, err
		}
		s.queues = append(s.queues, startQueue(s.spans, drops))
	}
	return s, nil
}

// Emission says which sinks there are. It leaves out the collector's address,
// which agents have no need of.
func (s *Sinks) Emission() acs.TraceEmission {
	return acs.TraceEmission{OTel: s.spans != nil, OCSF: s.file != nil}
}

// Observe is an [observe.Observer].
func (s *Sinks) Observe(e *observe.Event) {
	if len(s.queues) == 0 {
		return
	}
	code, _ := e.Refusal()
	if code == 0 && e.Decision() == "" {
		return // It is a hello, a ping, or a record that answers no request.
	}
	admitted := code == 0 || e.Receipt != nil || s.refusals.Allow()
	for _, q := range s.queues {
		if admitted {
			q.put(e)
		} else {
			q.drops.add(1, errFlood)
		}
	}
}

var errFlood = errors.New("there are too many refusals to report each")

// Reopen opens the OCSF file anew, after it has been rotated. If that fails, the
// old one stays.
func (s *Sinks) Reopen() error {
	if s.file == nil {
		return nil
	}
	return s.file.reopen()
}

// Close sends what is queued, for as long as ctx lasts.
func (s *Sinks) Close(ctx context.Context) {
	var closing sync.WaitGroup
	for _, q := range s.queues {
		closing.Go(func() { q.close(ctx) })
	}
	closing.Wait()
}
