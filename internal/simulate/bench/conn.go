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

// A Conn is an [http.RoundTripper] for one session: one keep-alive connection,
// used by one goroutine. An [http.Transport] would take twice the processor
// time, from a server that often runs on the same machine.
type Conn struct {
	tls     *tls.Config                                                          // nil for the default
	connect func(ctx context.Context, network, address string) (net.Conn, error) // nil for the default
	conn    net.Conn
	io      bufio.ReadWriter
}

// RoundTrip implements [http.RoundTripper]. Of the request's context it heeds
// only the deadline. After a failure the next call connects again.
func (c *Conn) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.exchange(req)
	if err != nil || resp.Close {
		c.Close()
	}
	return resp, err
}

func (c *Conn) exchange(req *http.Request) (*http.Response, error) {
	if c.conn == nil {
		if err := c.dial(req.Context(), req.URL); err != nil {
			return nil, err
		}
	}
	deadline, _ := req.Context().Deadline()
	if err := cmp.Or(c.conn.SetDeadline(deadline), req.Write(c.io), c.io.Flush()); err != nil {
		return nil, err
	}
	resp, err := http.ReadResponse(c.io.Reader, req)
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

func (c *Conn) dial(ctx context.Context, to *url.URL) error {
	if c.connect == nil {
		c.connect = new(net.Dialer).DialContext
	}
	conn, err := c.connect(ctx, "tcp", net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), to.Scheme)))
	if err != nil {
		return err
	}
	if to.Scheme == "https" {
		config := cmp.Or(c.tls.Clone(), new(tls.Config))
		config.ServerName = cmp.Or(config.ServerName, to.Hostname())
		config.NextProtos = nil // a Conn speaks only HTTP/1.1
		conn = tls.Client(conn, config)
	}
	c.conn, c.io.Reader, c.io.Writer = conn, bufio.NewReader(conn), bufio.NewWriter(conn)
	return nil
}

// Close hangs up.
func (c *Conn) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // nothing is waiting to be sent
		c.conn = nil
	}
}
