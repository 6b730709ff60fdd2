package transport

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

// Routes returns the routes of the ACS listener.
func Routes(g *guardian.Guardian) http.Handler {
	steps := newSteps(g)
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", steps)
	mux.Handle("POST /acs", steps)
	mux.Handle("POST /acs/{$}", steps)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*time.Second) // a cut statement costs its connection
		defer cancel()
		if g.Ready(ctx) != nil {
			writeJSON(w, http.StatusServiceUnavailable, []byte(`{"status":"the store cannot record decisions"}`))
			return
		}
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		keys, err := g.PublicKeys()
		var document acs.Value
		if err == nil {
			document, err = acs.Marshal(keys)
		}
		if err != nil {
			writeJSON(w, http.StatusServiceUnavailable, []byte(`{"status":"the signing keys cannot be read"}`))
			return
		}
		writeJSON(w, http.StatusOK, document.Bytes())
	})
	return mux
}

func (s *steps) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.serve(r.Context(), &post{
		conn: connOf(r), deadlines: http.NewResponseController(w), body: r.Body,
		length: r.ContentLength, traceparent: r.Header.Get("Traceparent"),
		secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}, func(status int, answer []byte) { writeJSON(w, status, answer) })
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have gone
}
