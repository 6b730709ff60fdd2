package transport_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/acstest"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/guardiantest"
	"github.com/guardian/guardian/internal/transport"
	"github.com/guardian/guardian/pkg/acs"
)

const maxBytes = 256 << 10

func newGuardian(t testing.TB) *guardiantest.Guardian {
	return guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) { c.MaxBytes = maxBytes })
}

// newServer returns one that is not started yet.
func newServer(t *testing.T) (*guardiantest.Guardian, *httptest.Server) {
	t.Parallel()
	g, server := newGuardian(t), httptest.NewUnstartedServer(nil)
	server.Config = transport.NewServer(transport.Routes(g.Guardian), slog.New(slog.DiscardHandler))
	t.Cleanup(server.Close)
	return g, server
}

func do(t *testing.T, server *httptest.Server, method, path string, body io.Reader) (status int, answer []byte) {
	t.Helper()
	request, err := http.NewRequest(method, server.URL+path, body)
	if err != nil {
		t.Fatal(err)
	}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, answer
}

func TestStepsTravelOverEachScheme(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			g, server := newServer(t)
			if scheme == "https" {
				server.StartTLS()
			} else {
				server.Start()
			}
			for _, path := range []string{"/", "/acs", "/acs/"} {
				s := g.Session().Via(guardiantest.Post(t, server.Client(), server.URL+path))
				if got := s.Hello().Hello.Transport; got != scheme {
					t.Errorf("the transport is %q", got)
				}
				s.Call("forbidden", `{"text": "`+strings.Repeat("x ", maxBytes/4)+`"}`).Want(acs.Deny, "forbidden")
			}
		})
	}
}

func TestStatuses(t *testing.T) {
	g, server := newServer(t)
	server.Start()
	want := func(method, path string, want int) {
		t.Helper()
		if status, _ := do(t, server, method, path, strings.NewReader("not JSON")); status != want {
			t.Errorf("%s %s: got %d, want %d", method, path, status, want)
		}
	}
	want("POST", "/acs", 200)
	want("GET", "/acs", 405)
	want("POST", "/other", 404)
	want("GET", "/readyz", 200)
	if err := g.Store.Close(); err != nil {
		t.Fatal(err)
	}
	want("GET", "/readyz", 503)
	want("GET", "/healthz", 200)
}

func TestSizeLimitIsExact(t *testing.T) {
	g, server := newServer(t)
	server.Start()
	s := g.Open()
	// Room that was not given back would be missed before the rounds end.
	for round := range 10 {
		for _, size := range []int{64 << 10, maxBytes, maxBytes + 1, 8 * maxBytes} {
			envelope := s.CallEnvelope("read", "{}")
			var body io.Reader = bytes.NewReader(append(envelope.Bytes(), bytes.Repeat([]byte(" "), size-len(envelope.Bytes()))...))
			if round > 0 {
				body = io.MultiReader(body) // of unknown length, so it is sent in chunks
			}
			status, answer := do(t, server, "POST", "/acs", body)
			acstest.CheckAnswer(t, answer)
			if a := s.Read(envelope, answer); size <= maxBytes {
				a.Want(acs.Allow)
			} else if a.WantRefusal(acs.CodeInvalidRequest, "too_large"); status != http.StatusRequestEntityTooLarge {
				t.Errorf("%d bytes: HTTP %d", size, status)
			}
		}
	}
}

// stall sends the start of a request and no more.
func stall(t *testing.T, server *httptest.Server, start string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // only a broken server makes it matter
	if _, err := io.WriteString(conn, "POST /acs HTTP/1.1\r\nHost: guardian\r\n"+start); err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantRefusalOn(t *testing.T, s *guardiantest.Session, conn net.Conn, reason string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	acstest.CheckAnswer(t, answer)
	s.Read(acs.Value{}, answer).WantRefusal(acs.CodeInvalidRequest, reason)
}

func TestSlowClientsAreCutOffAndDelayNoSmallStep(t *testing.T) {
	g, server := newServer(t)
	server.Start()
	inHeader := stall(t, server, "Content-Le")
	huge := stall(t, server, "Content-Length: 99999999999\r\n\r\n")
	slow := []net.Conn{stall(t, server, "Content-Length: 100\r\n\r\n{")}
	for range 12 {
		slow = append(slow, stall(t, server, fmt.Sprintf("Content-Length: %d\r\n\r\n%s", maxBytes, strings.Repeat(" ", 65<<10))))
	}

	s := g.Session().Via(guardiantest.Post(t, server.Client(), server.URL))
	s.Open().Call("read", "{}").Want(acs.Allow)
	wantRefusalOn(t, s, huge, "too_large")
	for _, conn := range slow {
		wantRefusalOn(t, s, conn, "body_incomplete")
	}
	if _, err := io.ReadAll(inHeader); err != nil {
		t.Errorf("the server did not hang up: %v", err)
	}
	s.Call("read", `{"text": "`+strings.Repeat("x ", maxBytes/4)+`"}`).Want(acs.Allow)
}
