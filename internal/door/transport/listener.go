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
	// grace is how long a connection is safe from eviction after it last made progress.
	grace = 500 * time.Millisecond
	// headerBytesPerSlot is how many bytes of unfinished headers count as one more
	// connection. Once parsed, they can take as much memory as one.
	headerBytesPerSlot = 1 << 10
	// maxSlots is the most connections that one counts as.
	maxSlots = 16
)

// Limit returns a Listener that keeps at most n connections, and calls evicted for each
// that it closes.
func Limit(l *net.TCPListener, n int, evicted func()) *Listener {
	return &Listener{TCPListener: l, limit: n, evicted: evicted}
}

// A Listener frees a slot for a new connection by evicting the one that has kept it waiting
// longest. With netutil.LimitListener, idle connections would lock everyone else out.
type Listener struct {
	*net.TCPListener
	limit   int
	evicted func()
	// crowded is set while a new connection waits behind connections that are in use.
	crowded atomic.Bool

	mu sync.Mutex
	// Connections that have had no answer yet are kept apart from those that have, so that
	// a flood of one kind evicts only its own kind.
	fresh, served queue
}

// A queue holds connections, the longest wait first.
type queue struct {
	list.List
	slots int
}

// A conn is a connection that counts against the limit of a Listener.
type conn struct {
	*net.TCPConn
	listener    *Listener
	ctx         context.Context // It ends when the connection is closed.
	cancel      context.CancelFunc
	headerBytes atomic.Int64 // It counts towards the next request, and is -1 during one.

	// listener.mu guards these.
	slots     int
	protected bool
	since     time.Time
	queue     *queue // It is nil once the connection is closed.
	element   *list.Element
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	// By default the system would keep megabytes of answers for a client that reads none.
	_ = tcp.SetWriteBuffer(64 << 10) // fails only if the client has gone
	c := &conn{TCPConn: tcp, listener: l}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	c.moveTo(&l.fresh)
	l.mu.Unlock()
	c.acquire(1)
	l.crowded.Store(false)
	return c, nil
}

// acquire returns once c has so many slots, or is closed.
func (c *conn) acquire(slots int) {
	for {
		victim, ok := c.listener.tryAcquire(c, slots)
		switch {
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

// tryAcquire gives c its slots, or else picks a connection to evict, if one is due.
func (l *Listener) tryAcquire(c *conn, slots int) (victim *conn, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.queue == nil {
		return nil, true
	}
	if l.fresh.slots+l.served.slots+slots-c.slots <= l.limit {
		c.setSlots(slots)
		return nil, true
	}
	if c.slots == 0 {
		l.crowded.Store(l.served.slots >= l.fresh.slots)
	}
	larger, smaller := &l.fresh, &l.served
	if larger.slots < smaller.slots {
		larger, smaller = smaller, larger
	}
	for _, q := range []*queue{larger, smaller} {
		for e := q.Front(); e != nil; e = e.Next() {
			victim = e.Value.(*conn)
			if victim == c || victim.protected {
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

// closeUnused closes the connections that have not sent their first request. A server that
// shuts down would wait for them, although it would no longer answer them.
func (l *Listener) closeUnused() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.fresh.Front(); e != nil; e = e.Next() {
		if c := e.Value.(*conn); c.headerBytes.Load() >= 0 {
			_ = c.TCPConn.Close() // The server then calls c.Close.
		}
	}
}

// setSlots, moveTo and dequeue need listener.mu.

func (c *conn) setSlots(slots int) {
	c.queue.slots += slots - c.slots
	c.slots = slots
}

// moveTo puts c at the back of q with the slots that it has, and starts its wait anew.
func (c *conn) moveTo(q *queue) {
	slots := c.slots
	c.dequeue()
	c.queue, c.element, c.since = q, q.PushBack(c), time.Now()
	c.setSlots(slots)
}

func (c *conn) dequeue() {
	if c.queue != nil {
		c.queue.Remove(c.element)
		c.setSlots(0)
		c.queue = nil
	}
}

func (c *conn) Read(p []byte) (int, error) {
	read := c.headerBytes.Load()
	if read >= headerBytesPerSlot {
		c.acquire(min(1+int(read/headerBytesPerSlot), maxSlots, c.listener.limit))
	}
	n, err := c.TCPConn.Read(p)
	if read >= 0 {
		c.headerBytes.Add(int64(n))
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

// protect keeps c from eviction while Guardian decides its request. After release, the
// answer has the whole grace period to leave in.
func (c *conn) protect() (release func()) {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.protected = true
	return func() {
		c.listener.mu.Lock()
		defer c.listener.mu.Unlock()
		c.protected = false
		if c.queue != nil {
			c.moveTo(c.queue)
		}
	}
}

// trackState is the server's ConnState. It starts a connection's wait anew when a request's
// headers are in, and when its answer is out.
func trackState(nc net.Conn, state http.ConnState) {
	c := unwrap(nc)
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	switch {
	case c.queue == nil:
	case state == http.StateActive:
		c.headerBytes.Store(-1)
		c.setSlots(1)
		c.moveTo(c.queue)
	case state == http.StateIdle:
		c.headerBytes.Store(0)
		c.moveTo(&c.listener.served)
	}
}

// unwrap returns the conn beneath a connection that came from a Listener.
func unwrap(nc net.Conn) *conn {
	if secure, ok := nc.(*tls.Conn); ok {
		nc = secure.NetConn()
	}
	return nc.(*conn)
}

type connKey struct{}

// connContext is the server's ConnContext. It ends a request whose connection is evicted.
func connContext(_ context.Context, nc net.Conn) context.Context {
	c := unwrap(nc)
	return context.WithValue(c.ctx, connKey{}, c)
}

// connOf returns the connection of r, or nil if r came through no Listener.
func connOf(r *http.Request) *conn {
	c, _ := r.Context().Value(connKey{}).(*conn)
	return c
}

// closeWhenCrowded closes connections after their answers while new ones wait. A client that
// never pauses would otherwise keep its slot for good.
func closeWhenCrowded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if connOf(r).listener.crowded.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
