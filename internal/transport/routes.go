// Package transport carries messages between agents and a Guardian, over HTTP,
// HTTPS or standard input and output. It never looks inside them.
package transport

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

// maxHeaders is the most header lines that a request may have.
const maxHeaders = 100

// NewServer returns an HTTP server with limits that no slow client can outlast.
// It speaks HTTP/1.1 only, so a limit on connections is one on requests too.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:   takeTurns(fewHeaders(handler)),
		Protocols: &protocols,
		// By then the agent has stopped waiting for its answer.
		ReadTimeout:    guardian.Timeout,
		WriteTimeout:   3 * guardian.Timeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ConnState:      track,
		ConnContext:    withConn,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
}

// fewHeaders refuses a mass of tiny headers, which take many times their bytes.
func fewHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lines := 0
		for _, values := range r.Header {
			lines += len(values)
		}
		if lines <= maxHeaders {
			next.ServeHTTP(w, r)
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // or the server would wait for the body
		w.Header().Set("Connection", "close")
		http.Error(w, "send at most "+strconv.Itoa(maxHeaders)+" headers", http.StatusRequestHeaderFieldsTooLarge)
	})
}

// Routes returns the routes of the ACS listener.
func Routes(g *guardian.Guardian) *http.ServeMux {
	steps := &stepHandler{g, newRooms(g.MaxMemory(), g.MaxBytes())}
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

type stepHandler struct {
	guardian *guardian.Guardian
	rooms    *rooms
}

func (h *stepHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, answer := h.answer(w, r)
	if len(answer) <= smallBody {
		writeJSON(w, status, answer)
		return
	}
	// The answer exists already, so it takes its room even if there is none.
	room := h.rooms.of(len(answer))
	room.used.Add(int64(len(answer)))
	defer room.used.Add(-int64(len(answer)))
	room.hurry(http.NewResponseController(w).SetWriteDeadline, func() { writeJSON(w, status, answer) })
}

func (h *stepHandler) answer(w http.ResponseWriter, r *http.Request) (status int, answer []byte) {
	// A client that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), guardian.Deadline)
	defer cancel()

	if r.ContentLength > int64(h.guardian.MaxBytes()) {
		return h.refuse(w, r, errTooLarge)
	}
	size := int(r.ContentLength)
	if size < 0 {
		size = h.guardian.MaxBytes() + 1 // enough to see that it is too large
	}
	room := h.rooms.of(size)
	body, held, err := read(w, r, size, room)
	if err == nil && len(body) > h.guardian.MaxBytes() {
		err = errTooLarge
	}
	if err != nil {
		room.used.Add(-held)
		return h.refuse(w, r, err)
	}
	if held > 0 {
		defer room.used.Add(-held)
	}

	setDeciding(r, true)
	defer setDeciding(r, false)
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	ctx = guardian.Traced(ctx, r.Header.Get("Traceparent"))
	return http.StatusOK, h.guardian.Handle(guardian.Via(ctx, scheme), body)
}

var errTooLarge = errors.New("too large")

// refuse answers a request whose body was not read.
func (h *stepHandler) refuse(w http.ResponseWriter, r *http.Request, cause error) (status int, answer []byte) {
	switch {
	case errors.Is(cause, errTooLarge):
		discard(w, r)
		return http.StatusRequestEntityTooLarge, h.guardian.Refuse(h.guardian.TooLarge())
	case errors.Is(cause, errNoRoom):
		discard(w, r)
		return http.StatusOK, h.guardian.Refuse(guardian.Overloaded())
	}
	return http.StatusOK, h.guardian.Refuse(acs.Errorf(acs.CodeInvalidRequest, "body_incomplete",
		"the body came too slowly, or was cut short; send it again"))
}

// read reads up to size bytes of a body, in portions that double. The caller
// gives back the room that is held, even after an error.
func read(w http.ResponseWriter, r *http.Request, size int, room *room) (body []byte, held int64, err error) {
	body, err = fill(make([]byte, 0, min(size, smallBody)), r.Body)
	if err == nil && len(body) < size {
		ctx, cancel := context.WithTimeout(r.Context(), roomWait)
		defer cancel()
		for err == nil && len(body) < size {
			next := min(size, max(2*len(body), 64<<10))
			if err = room.take(ctx, next-int(held), size-int(held), held == 0); err == nil {
				body, held = append(make([]byte, 0, next), body...), int64(next)
				room.hurry(http.NewResponseController(w).SetReadDeadline, func() { body, err = fill(body, r.Body) })
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return body, held, err
}

// fill reads into the spare capacity of buffer. Unlike io.ReadFull, it tells a
// body that ends from one that is cut short.
func fill(buffer []byte, from io.Reader) (_ []byte, err error) {
	for err == nil && len(buffer) < cap(buffer) {
		var n int
		n, err = from.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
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
