// Package transport carries messages between agents and a Guardian, over HTTP,
// HTTPS or standard input and output. It never looks inside them.
package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

const (
	// smallBody is how much of any body is read at once. The rest must wait for
	// room, so large bodies can delay only each other.
	smallBody = 64 << 10
	// largeBodies is how many bodies of the largest size there is room for.
	largeBodies = 8
)

// NewServer returns an HTTP server with limits that no slow client can outlast.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler,
		// By then the agent has stopped waiting for its answer.
		ReadTimeout:    guardian.Timeout,
		WriteTimeout:   3 * guardian.Timeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		HTTP2:          &http.HTTP2Config{MaxReceiveBufferPerConnection: 256 << 10},
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
}

// Routes returns the routes of the ACS listener.
func Routes(g *guardian.Guardian) *http.ServeMux {
	steps := &stepHandler{g, semaphore.NewWeighted(largeBodies * int64(g.MaxBytes()))}
	mux := http.NewServeMux()
	mux.Handle("POST /{$}", steps)
	mux.Handle("POST /acs", steps)
	mux.Handle("POST /acs/{$}", steps)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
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

type stepHandler struct {
	guardian *guardian.Guardian
	room     *semaphore.Weighted // for large bodies, until they are answered
}

func (h *stepHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A client that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), guardian.Deadline)
	defer cancel()

	body, release, err := h.read(ctx, w, r)
	defer release()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		writeJSON(w, http.StatusRequestEntityTooLarge, h.guardian.Refuse(h.guardian.TooLarge()))
		return
	} else if err != nil {
		writeJSON(w, http.StatusOK, h.guardian.Refuse(acs.Errorf(acs.CodeInvalidRequest, "body_incomplete",
			"the body was not read in time: it came too slowly, or too many large ones came at once; send it again")))
		return
	}
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	ctx = guardian.Traced(ctx, r.Header.Get("Traceparent"))
	answer := h.guardian.Handle(guardian.Via(ctx, scheme), body)
	writeJSON(w, http.StatusOK, answer)
}

// read holds no more memory than the client has sent or has been given room for.
func (h *stepHandler) read(ctx context.Context, w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	release = func() {}
	size := int64(h.guardian.MaxBytes())
	if r.ContentLength > size {
		discard(w, r)
		return nil, release, &http.MaxBytesError{Limit: size}
	}
	source := http.MaxBytesReader(w, r.Body, size)
	if r.ContentLength >= 0 {
		size = r.ContentLength
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(size, 4<<10)+bytes.MinRead))
	if n, err := buffer.ReadFrom(io.LimitReader(source, smallBody)); err != nil || n < smallBody {
		return buffer.Bytes(), release, err
	}
	if err := h.room.Acquire(ctx, size); err != nil {
		return nil, release, err
	}
	buffer.Grow(int(size) + bytes.MinRead - buffer.Len())
	if _, err = buffer.ReadFrom(source); err != nil {
		discard(w, r)
	}
	return buffer.Bytes(), func() { h.room.Release(size) }, err
}

// discard reads for a moment what a client is still sending. Most clients read
// no answer until they have sent everything.
func discard(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Expect") == "" && http.NewResponseController(w).SetReadDeadline(time.Now().Add(500*time.Millisecond)) == nil {
		_, _ = io.CopyN(io.Discard, r.Body, 64<<20)
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client may have gone
}
