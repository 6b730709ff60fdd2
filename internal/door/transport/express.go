package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/guardian"
)

// An express is a lane past net/http, which takes a sixth of a step's time to start
// a goroutine and to build and copy headers. It answers the plain posts on each
// connection itself (see plainHead). At the first other request it hands the
// connection over for good: to net/http, it is the listener.
type express struct {
	*Listener
	tls   *tls.Config // nil for HTTP
	steps *steps
	log   *slog.Logger

	handed  chan accepted
	running context.Context // until it is closed
	stop    context.CancelFunc
	serving sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func startExpress(ctx context.Context, e Endpoint, steps *steps) *express {
	x := &express{Listener: e.Listener, tls: e.tls(), steps: steps, log: e.Log, handed: make(chan accepted)}
	x.running, x.stop = context.WithCancel(context.WithoutCancel(ctx))
	x.serving.Go(func() {
		for x.running.Err() == nil {
			if nc, err := x.Listener.Accept(); err != nil {
				x.hand(nil, err) // net/http knows whether to wait or to stop
			} else {
				x.serving.Go(func() { x.serve(nc.(*conn)) })
			}
		}
	})
	return x
}

// hand gives net/http a connection or an error, and reports whether it took it.
func (x *express) hand(nc net.Conn, err error) bool {
	select {
	case x.handed <- accepted{nc, err}:
		return true
	case <-x.running.Done():
		return false
	}
}

// Accept implements [net.Listener].
func (x *express) Accept() (net.Conn, error) {
	select {
	case a := <-x.handed:
		return a.conn, a.err
	case <-x.running.Done():
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener]. Connections end once they owe no answer.
func (x *express) Close() error {
	x.stop()
	return x.Listener.Close()
}

// wait returns once all have ended, which is at most guardian.Timeout after Close.
func (x *express) wait() { x.serving.Wait() }

// A stream is a connection as a client reads and writes it, so inside any TLS.
type stream interface {
	net.Conn
	CloseWrite() error
}

func (x *express) serve(c *conn) {
	l := &lane{express: x, conn: c, stream: c}
	if x.tls != nil {
		secure := tls.Server(c, x.tls)
		if l.stream = secure; !l.handshake(secure) {
			return
		}
	}
	l.in = bufio.NewReader(l.stream)
	if !l.run() || !x.hand(l.rest(), nil) {
		_ = l.stream.Close()
	}
}

// A lane is one connection in the express.
type lane struct {
	*express
	conn   *conn
	stream stream
	in     *bufio.Reader
	out    []byte
	idle   atomic.Bool // whoever clears it has the connection
}

func (l *lane) handshake(secure *tls.Conn) (ok bool) {
	_ = secure.SetDeadline(time.Now().Add(readTimeout)) // as all deadlines, it fails only if reading will
	if secure.HandshakeContext(l.running) == nil {
		return true
	}
	// It gets the same error, logs it, and tells a client that spoke plain HTTP.
	if !l.hand(secure, nil) {
		_ = secure.Close()
	}
	return false
}

// run answers plain posts. It reports whether it has met another request.
func (l *lane) run() (other bool) {
	defer func() {
		if p := recover(); p != nil {
			l.log.Error("a connection was dropped after a panic", "cause", p, "stack", string(debug.Stack()))
		}
	}()
	defer context.AfterFunc(l.running, l.hangUp)()

	for first := true; l.await(first); first = false {
		data, _ := l.in.Peek(l.in.Buffered())
		h, size := plainHead(data)
		if size == 0 || h.length > int64(l.steps.guardian.MaxBytes()) {
			return true
		}
		_, _ = l.in.Discard(size) // it is buffered
		if !l.answer(h) {
			break
		}
	}
	return false
}

// await reports whether a request has begun.
func (l *lane) await(first bool) bool {
	wait, lineEnds := idleTimeout, 4 // some clients send one after a body (RFC 9112, 2.2)
	if first {
		wait, lineEnds = readTimeout, 0
	}
	_ = l.stream.SetReadDeadline(time.Now().Add(wait))
	if l.idle.Store(true); l.running.Err() != nil {
		return false
	}
	next, err := l.in.Peek(1)
	for ; err == nil && lineEnds > 0 && (next[0] == '\r' || next[0] == '\n'); lineEnds-- {
		_, _ = l.in.Discard(1) // it is buffered
		next, err = l.in.Peek(1)
	}
	return l.idle.Swap(false) && err == nil
}

func (l *lane) hangUp() {
	patience := guardian.Timeout
	if l.idle.Swap(false) {
		patience = 0
	}
	time.AfterFunc(patience, func() { _ = l.conn.Close() })
}

// answer reports whether the connection can take another request.
func (l *lane) answer(h head) (more bool) {
	l.conn.track(http.StateActive)
	defer l.conn.track(http.StateIdle)
	if h.length > int64(l.in.Buffered()) {
		_ = l.stream.SetReadDeadline(time.Now().Add(readTimeout))
	}
	body := &io.LimitedReader{R: l.in, N: h.length}
	p := &post{head: h, body: body, secure: l.tls != nil, conn: l.conn, deadlines: l.stream}
	_ = l.stream.SetWriteDeadline(time.Now().Add(writeTimeout))
	l.steps.serve(l.conn.closed, p, func(status int, answer []byte) {
		more = body.N == 0 && !l.crowded.Load() && l.running.Err() == nil
		more = l.write(status, answer, more) == nil && more
	})
	if p.secure {
		_ = l.stream.SetWriteDeadline(time.Time{}) // TLS may write while it waits for a request
	}
	if body.N > 0 {
		// Closing on unread data would reset the connection, and might lose the answer.
		_ = l.stream.CloseWrite()
		p.discard(new(excerpt))
	}
	return more
}

func (l *lane) write(status int, answer []byte, more bool) (err error) {
	out := strconv.AppendInt(append(l.out[:0], "HTTP/1.1 "...), int64(status), 10)
	out = append(append(out, ' '), http.StatusText(status)...)
	out = time.Now().UTC().AppendFormat(append(out, "\r\nDate: "...), http.TimeFormat)
	out = strconv.AppendInt(append(out, "\r\nContent-Type: application/json\r\nContent-Length: "...), int64(len(answer)), 10)
	if !more {
		out = append(out, "\r\nConnection: close"...)
	}
	if out = append(out, "\r\n\r\n"...); len(answer) <= smallBody {
		out, answer = append(out, answer...), nil
	}
	if _, err = l.stream.Write(out); err == nil && answer != nil {
		_, err = l.stream.Write(answer)
	}
	l.out = out
	return err
}

// rest returns the connection with what the lane has read and not answered.
func (l *lane) rest() net.Conn {
	unread, _ := l.in.Peek(l.in.Buffered())
	r := &resumed{l.stream, unread}
	if l.tls != nil {
		return resumedTLS{r}
	}
	return r
}

type resumed struct {
	stream
	unread []byte
}

func (r *resumed) NetConn() net.Conn { return r.stream }

func (r *resumed) Read(p []byte) (int, error) {
	if r.unread == nil {
		return r.stream.Read(p)
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		r.unread = nil // and with it the buffer
	}
	return n, nil
}

// A resumedTLS tells net/http that its requests are secure.
type resumedTLS struct{ *resumed }

func (r resumedTLS) ConnectionState() tls.ConnectionState {
	return r.stream.(*tls.Conn).ConnectionState()
}
