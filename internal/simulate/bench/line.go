package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
)

const maxAnswer = 64 << 20

// A Line is an [http.RoundTripper] for one session: one keep-alive connection,
// used by one goroutine. An [http.Transport] would take twice the processor
// time, from a server that often runs on the same machine.
type Line struct {
	tls  *tls.Config // nil for the default
	conn net.Conn
	io   bufio.ReadWriter
}

// RoundTrip implements [http.RoundTripper]. Of the request's context it heeds
// only the deadline. After a failure the next call connects again.
func (l *Line) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.exchange(req)
	if err != nil || resp.Close {
		l.Close()
	}
	return resp, err
}

func (l *Line) exchange(req *http.Request) (*http.Response, error) {
	if l.conn == nil {
		if err := l.dial(req.Context(), req.URL); err != nil {
			return nil, err
		}
	}
	deadline, _ := req.Context().Deadline()
	if err := cmp.Or(l.conn.SetDeadline(deadline), req.Write(l.io), l.io.Flush()); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(l.io.Reader, req)
	if err != nil {
		return nil, err
	}
	// Reading the body here leaves the connection either clean or closed.
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(resp.Body, maxAnswer)); err != nil {
		return nil, err
	}
	resp.Body, resp.Close = io.NopCloser(&body), resp.Close || body.Len() == maxAnswer
	return resp, nil
}

func (l *Line) dial(ctx context.Context, to *url.URL) error {
	dial := new(net.Dialer).DialContext
	if to.Scheme == "https" {
		dial = (&tls.Dialer{Config: l.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), to.Scheme)))
	if err == nil {
		l.conn, l.io.Reader, l.io.Writer = conn, bufio.NewReader(conn), bufio.NewWriter(conn)
	}
	return err
}

// Close hangs up.
func (l *Line) Close() {
	if l.conn != nil {
		_ = l.conn.Close() // nothing is waiting to be sent
		l.conn = nil
	}
}
