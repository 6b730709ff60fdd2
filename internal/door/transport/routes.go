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
	messages := &messageHandler{g, newBudgets(g.MaxMemory(), g.MaxBytes())}
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", messages)
	mux.Handle("POST /acs", messages)
	mux.Handle("POST /acs/{$}", messages)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		// A probe that hangs up must not cancel the statement, which would cost a connection.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), 2*time.Second)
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

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have gone
}
