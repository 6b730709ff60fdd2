// Package transport carries messages between agents and a Guardian, over HTTP,
// HTTPS or standard input and output. It never looks inside them.
package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/guardian/guardian/internal/guardian"
)

// No slow client can outlast these limits.
const (
	readTimeout  = guardian.Timeout // by then the agent has stopped waiting for its answer
	writeTimeout = 3 * guardian.Timeout
	idleTimeout  = 2 * time.Minute

	// maxHeaders is the most header lines that a request may have.
	maxHeaders = 100
)

// An Endpoint is where HTTP is served. It speaks HTTP/1.1 only, so its limit on
// connections is one on requests too.
type Endpoint struct {
	Listener *Listener
	// Certificate makes it HTTPS, unless it is nil.
	Certificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)
	Log         *slog.Logger
}

// Serve serves handler until ctx ends. Requests that have begun by then are still answered.
func (e Endpoint) Serve(ctx context.Context, handler http.Handler) error {
	var listener net.Listener = e.Listener
	if e.Certificate != nil {
		config := &tls.Config{GetCertificate: e.Certificate, NextProtos: []string{"http/1.1"}}
		listener = tls.NewListener(listener, config)
	}
	server := newServer(handler, e.Log)
	server.RegisterOnShutdown(e.Listener.closeUnused)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), guardian.Timeout)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}

func newServer(handler http.Handler, log *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:        closeWhenCrowded(limitHeaders(handler)),
		Protocols:      &protocols,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: 16 << 10,
		ConnState:      trackState,
		ConnContext:    connContext,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
}

// limitHeaders refuses a mass of tiny headers, which take many times their size in memory.
func limitHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lines := 0
		for _, values := range r.Header {
			lines += len(values)
		}
		if lines <= maxHeaders {
			next.ServeHTTP(w, r)
			return
		}
		// Without a deadline, the server would wait for the body before it hangs up.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
		w.Header().Set("Connection", "close")
		remedy := fmt.Sprintf("send at most %d headers", maxHeaders)
		http.Error(w, remedy, http.StatusRequestHeaderFieldsTooLarge)
	})
}
