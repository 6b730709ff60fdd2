package transport

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A client is one connection to a server that keeps only a few.
type client struct {
	net.Conn
	t *testing.T
}

func serveFew(t *testing.T, connections int, handler http.HandlerFunc) (dial func(start string) client) {
	t.Parallel()
	server := httptest.NewUnstartedServer(nil)
	server.Listener = Limit(server.Listener.(*net.TCPListener), connections, func() {})
	server.Config = newServer(handler, slog.New(slog.DiscardHandler))
	server.Config.ReadTimeout = 0 // only the limit may close a connection
	server.Start()
	t.Cleanup(server.Close)
	return func(start string) client {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute)) // only a broken server makes it matter
		return client{conn, t}.send(start)
	}
}

const get = "GET / HTTP/1.1\r\nHost: guardian\r\n"

func (c client) send(text string) client {
	_, _ = io.WriteString(c, text) // a failure shows in the next read
	return c
}

func (c client) want(status int) client {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != status {
		c.t.Errorf("got HTTP %d, want %d", response.StatusCode, status)
	}
	return c
}

func (c client) wantClosed() {
	c.t.Helper()
	_, err := io.ReadAll(c)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		c.t.Error("the connection is still open")
	}
}

func TestSilentConnectionsDisplaceOnlyEachOther(t *testing.T) {
	dial := serveFew(t, 5, func(http.ResponseWriter, *http.Request) {})
	// The second answer shows that the server has noted the first.
	honest := dial(get + "\r\n").want(200).send(get + "\r\n").want(200)
	first := dial("")
	for range 6 {
		dial("")
	}
	dial(get + "\r\n").want(200)
	first.wantClosed()
	honest.send(get + "\r\n").want(200)
}

func TestConnectionStaysWhileItsRequestIsDecided(t *testing.T) {
	entered, leave := make(chan struct{}), make(chan struct{})
	dial := serveFew(t, 2, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Slow") != "" {
			defer connOf(r).protect()()
			close(entered)
			<-leave
		}
	})
	busy := dial(get + "Slow: yes\r\n\r\n")
	<-entered
	dial("")
	dial(get + "\r\n").want(200)
	close(leave)
	busy.want(200)
}

func TestASlowDecisionLeavesItsAnswerTheWholeGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := Limit(nil, 1, nil)
		join := func() *conn {
			c := &conn{listener: l}
			c.moveTo(&l.fresh)
			return c
		}
		busy := join()
		busy.acquire(1)
		release := busy.protect()
		time.Sleep(4 * grace)
		release()
		newcomer := join()
		for _, want := range []*conn{nil, busy} {
			if victim, _ := l.tryAcquire(newcomer, 1); victim != want {
				t.Errorf("after %v, closed %p, want %p", time.Since(busy.since), victim, want)
			}
			time.Sleep(grace)
		}
	})
}

func TestBusyConnectionsTakeTurnsWithNewcomers(t *testing.T) {
	dial := serveFew(t, 1, func(http.ResponseWriter, *http.Request) {})
	busy := dial(get + "\r\n").want(200)
	newcomer := dial(get + "\r\n")
	// It ends when it is told to close, or if the machine stalls it for long enough.
	for answers := bufio.NewReader(busy); ; {
		busy.send(get + "\r\n")
		response, err := http.ReadResponse(answers, nil)
		if err != nil || response.Body.Close() != nil || response.Close {
			break
		}
	}
	newcomer.want(200)
}

func TestHeadersAreBounded(t *testing.T) {
	dial := serveFew(t, 8, func(http.ResponseWriter, *http.Request) {})
	idle := dial("")
	heavy := dial(get + "Long: " + strings.Repeat("x", 8*headerBytesPerSlot))
	idle.wantClosed()
	heavy.send("\r\n\r\n").want(200)
	dial(get + strings.Repeat("A: b\r\n", maxHeaders) + "\r\n").want(200)
	dial(get + strings.Repeat("A: b\r\n", maxHeaders) + "Content-Length: 9\r\n\r\n").want(431).wantClosed()
}

// An upload is a body that a test feeds, on a clock that it controls.
type upload struct {
	feed *io.PipeWriter
	done chan error
}

var errCut = errors.New("cut off")

func (u *upload) cut(time.Time) error { return u.feed.CloseWithError(errCut) }

// startUpload declares size bytes and sends some. Its memory is given back at once.
func startUpload(budget *budget, size, n int) *upload {
	sent, feed := io.Pipe()
	u := &upload{feed: feed, done: make(chan error, 1)}
	go func() { _, _ = feed.Write(make([]byte, n)) }() // fails if it is cut off
	go func() {
		_, held, err := (&body{Reader: sent, setDeadline: u.cut}).read(context.Background(), size, budget)
		budget.release(held)
		u.done <- errors.Join(err, sent.Close())
	}()
	synctest.Wait()
	return u
}

func (u *upload) want(t *testing.T, want error) {
	t.Helper()
	if err := <-u.done; !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestMemoryGoesToThoseWhoSend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		budgets := newBudgets(0, size)
		budget := budgets.of(size)

		var stalled []*upload
		for range 8 {
			stalled = append(stalled, startUpload(budget, size, 10<<10))
		}
		startUpload(budget, size, size).want(t, nil)
		stalled = append(stalled, startUpload(budget, size, size-1))
		if time.Sleep(time.Second); len(stalled[0].done) > 0 {
			t.Error("a slow client was cut off while nobody waited")
		}
		startUpload(budget, size, size).want(t, nil)
		time.Sleep(slowTransfer)
		cut := 0 // which of them it takes to free memory is chance
		for _, u := range stalled {
			_ = u.feed.Close() // if it was spared
			if errors.Is(<-u.done, errCut) {
				cut++
			}
		}
		if cut == 0 {
			t.Error("no slow client was cut off for the one that waited")
		}

		synctest.Wait()
		if used := budget.used.Swap(budget.size); used != 0 {
			t.Errorf("%d bytes were not given back", used)
		}
		startUpload(budget, size, size).want(t, errNoMemory)
		startUpload(budgets.of(size/4), size/4, size/4).want(t, nil)
	})
}
