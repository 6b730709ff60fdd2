//go:build unix

package faulttest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy stands between replicas and Postgres. It reads enough of the protocol to know which message commits.
type proxy struct {
	url  string
	trap atomic.Pointer[trap]
	// partition is locked to hold up every message, with no connection closed.
	partition sync.RWMutex
	links     []*link // under partition
}

// A trap breaks the first connection that carries a request's id.
type trap struct {
	requestID string
	breakage  breakage
}

type breakage int

const (
	intact breakage = iota
	// cutBeforeCommit closes the connection instead of sending the message that commits.
	cutBeforeCommit
	// cutAfterCommit closes it instead of passing on that the commit has landed.
	cutAfterCommit
	// stallMidStatement stops in the middle of the insert, and never tells Postgres that its client has gone.
	stallMidStatement
)

// Types of message; see "Message Formats" in the manual of PostgreSQL.
const (
	msgQuery = 'Q'
	msgSync  = 'S' // ends a statement, and outside a transaction commits it
	msgReady = 'Z' // its last byte is 'I' outside a transaction
)

// newProxy returns a proxy to a database whose URL turns TLS off.
func newProxy(t *testing.T, databaseURL string) *proxy {
	address, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	target := address.Host
	address.Host = listener.Addr().String()
	p := &proxy{url: address.String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			l := &link{proxy: p, client: client, server: server}
			p.partition.Lock()
			p.links = append(p.links, l)
			p.partition.Unlock()
			go l.up()
			go l.down()
		}
	}()
	return p
}

// abandon ends each connection at the server, and tells its client nothing until reset is called.
func (p *proxy) abandon() (reset func()) {
	p.partition.Lock()
	defer p.partition.Unlock()
	old := p.links
	for _, l := range old {
		l.abandoned.Store(true)
		l.cut()
	}
	return func() {
		for _, l := range old {
			_ = l.client.Close()
		}
	}
}

// A link is one connection through a proxy.
type link struct {
	*proxy
	client, server net.Conn

	inTransaction, committing, abandoned atomic.Bool
}

func (l *link) up() {
	from, doom := bufio.NewReader(l.client), intact
	// The first message has no type.
	for message := read(from, 0); message != nil; message = read(from, 1) {
		t := l.trap.Load()
		if t != nil && bytes.Contains(message, []byte(t.requestID)) && l.trap.CompareAndSwap(t, nil) {
			doom = t.breakage
		}
		commits := message[0] == msgSync && !l.inTransaction.Load() ||
			message[0] == msgQuery && bytes.HasPrefix(bytes.ToLower(message[5:]), []byte("commit"))
		if doom == stallMidStatement && message[0] == msgSync {
			return
		}
		if doom == cutBeforeCommit && commits {
			break
		}
		l.committing.Store(doom == cutAfterCommit && commits)
		l.pass(l.server, message)
	}
	l.cut()
}

func (l *link) down() {
	defer l.cut()
	from := bufio.NewReader(l.server)
	for message := read(from, 1); message != nil; message = read(from, 1) {
		if message[0] == msgReady {
			l.inTransaction.Store(message[5] != 'I')
		}
		if !l.committing.Load() {
			l.pass(l.client, message)
		} else if message[0] == msgReady {
			return
		}
	}
}

func (l *link) pass(to net.Conn, message []byte) {
	l.partition.RLock()
	defer l.partition.RUnlock()
	_, _ = to.Write(message) // its reader finds out too
}

func (l *link) cut() {
	if _ = l.server.Close(); !l.abandoned.Load() {
		_ = l.client.Close()
	}
}

// read returns the next message, whose length is at an offset, or nil.
func read(from *bufio.Reader, offset int) []byte {
	header, err := from.Peek(offset + 4)
	if err != nil {
		return nil
	}
	message := make([]byte, offset+int(binary.BigEndian.Uint32(header[offset:])))
	if _, err := io.ReadFull(from, message); err != nil {
		return nil
	}
	return message
}
