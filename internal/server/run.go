package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/observe/webhook"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
)

const (
	// shutdownGrace is how long the last seal, and then the trace sinks, may hold up the end.
	shutdownGrace = 2 * time.Second
	// reportInterval is how often the acts of operators are passed on to the trace sinks.
	reportInterval = time.Second
)

// Run serves until ctx ends, or on stdio until stdin does. Requests that have
// begun by then are still answered.
func (s *Server) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	sealer := &audit.Sealer{Store: s.Store, Keys: s.keys, Folder: s.settings.CheckpointDir}
	report := func(ctx context.Context) error { return s.sinks.ReportOperators(ctx, s.Store, session.Operators) }

	var tasks sync.WaitGroup
	tasks.Go(func() { s.Guardian.Run(ctx) })
	tasks.Go(func() { s.reloader.run(ctx, s.Guardian) })
	tasks.Go(func() { tick(ctx, store.CheckInterval, func() { s.checkStore(ctx) }) })
	tasks.Go(func() { s.repeat(ctx, keyring.RefreshInterval, "refreshing_keys", s.keys.Refresh) })
	tasks.Go(func() { s.repeat(ctx, s.settings.CheckpointInterval, "sealing", sealer.Seal) })
	tasks.Go(func() { s.repeat(ctx, reportInterval, "reporting", report) })
	if s.webhook != nil {
		tasks.Go(func() { s.repeat(ctx, webhook.Interval, "announcing", s.webhook.Deliver) })
	}
	var adminErr error
	if s.adminListener != nil {
		tasks.Go(func() {
			adminErr = s.serveAdmin(ctx)
			stop()
		})
	}
	err := s.serveACS(ctx, stdin, stdout)
	stop()
	tasks.Wait()

	// No other replica may be left to seal and report the last records.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	s.checkStore(last)
	if err := sealer.Seal(last); err != nil {
		s.log.Warn("the last records are not sealed yet", "cause", err)
	}
	_ = report(last) // what stays unclaimed is reported after the next start
	return errors.Join(err, adminErr)
}

func (s *Server) serveACS(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	if s.listener == nil {
		return transport.Stdio(ctx, s.Guardian, stdin, stdout)
	}
	return s.endpoint(s.listener).Serve(ctx, transport.Routes(s.Guardian))
}

func (s *Server) serveAdmin(ctx context.Context) error {
	config := admin.Config{Guardian: s.Guardian, Store: s.Store, Log: s.log, URL: s.settings.AdminURL}
	config.Metrics = s.metrics.Handler()
	if own, err := url.Parse(s.settings.URL(s.settings.AdminListen)); err == nil {
		config.Hosts = []string{own.Hostname()}
	}
	return s.endpoint(s.adminListener).Serve(ctx, admin.Routes(config))
}

func (s *Server) endpoint(listener *transport.Listener) transport.Endpoint {
	e := transport.Endpoint{Listener: listener, Log: s.log}
	if s.settings.TLSCert != "" {
		e.Certificate = s.reloader.certificate
	}
	return e
}

// tick calls do at intervals until ctx ends.
func tick(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

// repeat runs a task at intervals until ctx ends, counts its failures, and logs each new one.
func (s *Server) repeat(ctx context.Context, interval time.Duration, task string, do func(context.Context) error) {
	countFailure, last := s.metrics.Failures(task), ""
	tick(ctx, interval, func() {
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		err := do(limited)
		if err != nil && ctx.Err() == nil && !store.Halted(err) { // checkStore logs a halt
			countFailure()
			if err.Error() != last {
				s.log.Error(strings.ReplaceAll(task, "_", " ")+" failed", "cause", err)
			}
		}
		last = fmt.Sprint(err)
	})
}
