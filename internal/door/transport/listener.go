package transport

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultMaxConnections is the default for [Limit].
const DefaultMaxConnections = 2048

const (
	// grace is how long a connection is safe from being closed for another.
	grace = 500 * time.Millisecond
	// headerPlace is how many bytes of unfinished headers count as a connection.
	// Parsed, they can take as much memory as one.
	headerPlace = 1 << 10
	// maxPlaces is the most connections that one counts as.
	maxPlaces = 16
)

// Limit returns a Listener that keeps at most n connections, and calls evicted for
// each that it closes.
func Limit(l *net.TCPListener, n int, evicted func()) *Listener {
	return &Listener{TCPListener: l, limit: n, evicted: evicted}
}

// A Listener makes a place for a connection by closing the one that has kept it
// waiting longest. So holding connections open locks nobody out.
type Listener struct {
	*net.TCPListener
	limit   int
	evicted func()
	// crowded is set while a newcomer waits behind connections that are in use.
	crowded atomic.Bool

	mu sync.Mutex
	// Connections that have had no answer yet, and those that have. A flood of
	// one kind displaces only its own kind.
	fresh, served queue
}

// A queue holds connections, the longest wait first.
type queue struct {
	list.List
	places int
}

type conn struct {
	*net.TCPConn
	listener *Listener
	closed   context.Context
	cancel   context.CancelFunc
	header   atomic.Int64 // bytes read towards the next request, or -1 during one
	deciding atomic.Bool  // Guardian is at work on its request, so it must stay

	// listener.mu guards these.
	places  int
	since   time.Time
	queue   *queue // nil once it is closed
	element *list.Element
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	// Or the system would keep megabytes of answers for a client that reads none.
	_ = tcp.SetWriteBuffer(64 << 10) // fails only if the client has gone
	c := &conn{TCPConn: tcp, listener: l, since: time.Now(), queue: &l.fresh}
	c.closed, c.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	c.element = l.fresh.PushBack(c)
	l.mu.Unlock()
	c.occupy(1)
	l.crowded.Store(false)
	return c, nil
}

// occupy returns once c has so many places, or is closed.
func (c *conn) occupy(places int) {
	for {
		switch victim, ok := c.listener.fit(c, places); {
		case ok:
			return
		case victim != nil:
			c.listener.evicted()
			_ = victim.Close()
		default:
			time.Sleep(grace / 20)
		}
	}
}

// fit gives c its places, or else picks a connection to close, if one is due.
func (l *Listener) fit(c *conn, places int) (victim *conn, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.queue == nil {
		return nil, true
	}
	if l.fresh.places+l.served.places+places-c.places <= l.limit {
		c.setPlaces(places)
		return nil, true
	}
	if c.places == 0 {
		l.crowded.Store(l.served.places >= l.fresh.places)
	}
	larger, smaller := &l.fresh, &l.served
	if larger.places < smaller.places {
		larger, smaller = smaller, larger
	}
	for _, q := range []*queue{larger, smaller} {
		for e := q.Front(); e != nil; e = e.Next() {
			if victim = e.Value.(*conn); victim == c || victim.deciding.Load() {
				continue
			}
			if time.Since(victim.since) < grace {
				return nil, false
			}
			victim.dequeue()
			return victim, false
		}
	}
	return nil, false
}

func (c *conn) setPlaces(places int) {
	c.queue.places += places - c.places
	c.places = places
}

func (c *conn) dequeue() {
	if c.queue != nil {
		c.queue.Remove(c.element)
		c.setPlaces(0)
		c.queue = nil
	}
}

func (c *conn) Read(p []byte) (int, error) {
	read := c.header.Load()
	if read >= headerPlace {
		c.occupy(min(1+int(read/headerPlace), maxPlaces, c.listener.limit))
	}
	n, err := c.TCPConn.Read(p)
	if read >= 0 {
		c.header.Add(int64(n))
	}
	return n, err
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	c.dequeue()
	c.listener.mu.Unlock()
	c.cancel()
	return c.TCPConn.Close()
}

// track starts a connection's wait anew when a request's headers are in, and when
// its answer is out.
func (c *conn) track(state http.ConnState) {
	if state != http.StateActive && state != http.StateIdle {
		return
	}
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.queue == nil {
		return
	}
	if state == http.StateActive {
		c.header.Store(-1)
	} else if c.header.Store(0); c.queue == &l.fresh {
		c.dequeue()
		c.queue, c.element = &l.served, l.served.PushBack(c)
	}
	c.setPlaces(1)
	c.since = time.Now()
	c.queue.MoveToBack(c.element)
}

// setDeciding says whether c must stay. It may be nil.
func (c *conn) setDeciding(deciding bool) {
	if c == nil {
		return
	}
	if !deciding { // its answer has the whole grace to leave in
		c.listener.mu.Lock()
		if c.since = time.Now(); c.queue != nil {
			c.queue.MoveToBack(c.element)
		}
		c.listener.mu.Unlock()
	}
	c.deciding.Store(deciding)
}

// limited returns the conn beneath one that came from a Listener.
func limited(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	return nc.(*conn)
}

type connKey struct{}

// withConn is the server's ConnContext. Its requests end when it is closed.
func withConn(_ context.Context, nc net.Conn) context.Context {
	c := limited(nc)
	return context.WithValue(c.closed, connKey{}, c)
}

func connOf(r *http.Request) *conn {
	c, _ := r.Context().Value(connKey{}).(*conn)
	return c
}

// takeTurns closes connections after their answers while newcomers wait. A client
// that never pauses would otherwise keep its place for good.
func takeTurns(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if connOf(r).listener.crowded.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
